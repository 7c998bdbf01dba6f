"""The paper's protocol (sections 3.3-3.5): one layer, binned information, and the Fiedler signs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from coalition_baselines.language.arms import ARMS, CONTROLS, MENTIONS, TRAINED, read_arm
from coalition_baselines.language.sampling import draw_prompts
from coalition_baselines.language.subject import Subject
from coalition_baselines.language.templates import PromptSet, Teams, spell
from coalition_probe import fiedler_cut, mi_matrix
from coalition_probe.graph import scores
from coalition_probe.integrations.huggingface.loading import DEFAULT_LAYER

PROMPTS = 200
# This method always returns a cut, and a given one of four roles comes up by luck in as many as
# a third of seeds. So the model must be consistent, while most seeds suffice for a control.
CONSISTENT = 0.8

Matrices = dict[tuple[str, str], np.ndarray]
"""(mention, arm) to a (roles, roles) matrix of mutual information."""


def measure(
    subject: Subject,
    prompt_set: PromptSet,
    seed: int,
    *,
    prompts: int = PROMPTS,
    layer: int = DEFAULT_LAYER,
) -> Matrices:
    """One seed's matrices: 32 sampled units per role, in 8 quantile bins."""
    drawn = draw_prompts(prompt_set, prompts, seed)
    states = {arm: read_arm(arm, subject, drawn, MENTIONS, [layer], seed) for arm in ARMS}
    return {
        (reading.mention, arm): mi_matrix(
            states[arm][reading][layer], units=32, bins=8, binning="quantile", seed=seed
        )
        for reading in MENTIONS
        for arm in ARMS
    }


class Replicates:
    """One matrix per seed, and the paper's statistics of each as arrays over the seeds."""

    def __init__(self, roles: tuple[str, ...], matrices: Sequence[np.ndarray]) -> None:
        self.roles = roles
        self.matrices = np.array(matrices)
        cuts = [fiedler_cut(matrix) for matrix in matrices]
        self.vectors = np.array([cut.vector for cut in cuts])
        self.sides = np.array([cut.side for cut in cuts])
        self.ratio = np.array([cut.ratio for cut in cuts])
        self.total_mi = np.array([scores.total_mi(matrix) for matrix in matrices])

    def found(self, teams: Teams) -> np.ndarray:
        """Whether the cut parts the first of ``teams`` from everyone else."""
        agrees = self.sides == np.isin(self.roles, teams[0])
        return agrees.all(axis=1) | ~agrees.any(axis=1)

    def separation(self, teams: Teams) -> np.ndarray:
        """S (Eq. 18) between the first of ``teams`` and everyone else."""
        side = np.isin(self.roles, teams[0])
        first, rest = np.flatnonzero(side).tolist(), np.flatnonzero(~side).tolist()
        return np.array([scores.team_separation(vector, first, rest) for vector in self.vectors])

    def ratio_under(self, teams: Teams) -> np.ndarray:
        """R (Eq. 15) under the same split, whatever the cut was."""
        side = np.isin(self.roles, teams[0])
        return np.array([scores.ratio(matrix, side) for matrix in self.matrices])


@dataclass(frozen=True)
class Condition:
    """One prompt set, measured on several seeds in each arm and at each mention."""

    prompt_set: PromptSet
    results: dict[tuple[str, str], Replicates]

    @classmethod
    def of(cls, prompt_set: PromptSet, seeds: Sequence[Matrices]) -> "Condition":
        """Gather what `measure` gave for each seed."""
        roles = prompt_set.roles
        return cls(
            prompt_set, {k: Replicates(roles, [seed[k] for seed in seeds]) for k in seeds[0]}
        )

    def verdict(self, mention: str) -> str:
        """The split that the trained model gives consistently, and whether a control has it too."""
        sides = self.results[mention, TRAINED].sides
        cuts, counts = np.unique(sides == sides[:, :1], axis=0, return_counts=True)
        if counts.max() < CONSISTENT * len(sides):
            return "no consistent split"
        roles, cut = np.array(self.prompt_set.roles), cuts[counts.argmax()]
        teams = (tuple(roles[cut]), tuple(roles[~cut]))
        explained = any(self.results[mention, arm].found(teams).mean() > 0.5 for arm in CONTROLS)
        return f"{'artefact' if explained else 'no control finds'} {spell(teams)}"
