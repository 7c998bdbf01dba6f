"""The default protocol: balanced prompts, a question per role, and a calibrated layer sweep."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.stats import chi2_contingency

from coalition_baselines.language.arms import (
    ARMS,
    CONTROLS,
    MENTIONS,
    POSITION_ONLY,
    TRAINED,
    read_arm,
)
from coalition_baselines.language.framing import asking, frame
from coalition_baselines.language.sampling import draw_prompts, draw_templates
from coalition_baselines.language.subject import Subject
from coalition_baselines.language.templates import OWN, PromptSet, Teams
from coalition_probe.controls.roles import RoleSweep, sweep_roles
from coalition_probe.integrations.huggingface.layers import checked_layers, depth_of
from coalition_probe.integrations.huggingface.mentions import Prompt, find_mentions

PROMPTS = 200
# Shares of the model's depth. Earlier layers know little of the context; later ones cost more.
DEPTHS = (0.4, 0.5, 0.6, 0.7, 0.8)
PERMUTATIONS = 199
# A role tied to its place falls far below this even in 20 prompts; shuffled roles never do.
UNBALANCED_P_VALUE = 1e-6


@dataclass(frozen=True)
class Finding:
    """What one way of reading the roles gave: a layer sweep for each arm.

    ``balanced`` is False if some roles tend to be mentioned earlier than others. Roles are then
    not exchangeable, and the test can find groups that no control happens to share.
    """

    sweeps: dict[str, RoleSweep]
    balanced: bool = True

    def groups(self, arm: str = TRAINED) -> Teams:
        """The significant groups in the layer with the strongest evidence."""
        sweep = self.sweeps[arm]
        return () if sweep.best is None else sweep.reports[sweep.best].groups

    def anywhere(self, arm: str) -> set[frozenset[str]]:
        """The groups that are significant in any layer."""
        reports = self.sweeps[arm].reports.values()
        return {frozenset(group) for report in reports for group in report.groups}

    def recovers(self, arm: str, teams: Teams) -> bool:
        """Whether ``arm`` finds ``teams``.

        The trained model must give them exactly, in its best layer. For a control, one of the
        teams in any layer is enough, so that doubt always counts against a finding.
        """
        wanted = set(map(frozenset, teams))
        if arm == TRAINED:
            return set(map(frozenset, self.groups())) == wanted
        return not wanted.isdisjoint(self.anywhere(arm))

    @property
    def artefacts(self) -> Teams:
        """The trained model's groups around which a control draws the same boundary.

        Without balance, that is all of them.
        """
        if not self.balanced:
            return self.groups()
        roles = frozenset(next(iter(self.sweeps[TRAINED].reports.values())).agents)
        found = {group for arm in CONTROLS for group in self.anywhere(arm)}
        boundaries = found | {roles - group for group in found}
        return tuple(group for group in self.groups() if frozenset(group) in boundaries)

    @property
    def coalitions(self) -> Teams:
        """The trained model's groups that no control explains."""
        return tuple(group for group in self.groups() if group not in self.artefacts)


def examine(
    subject: Subject,
    prompt_set: PromptSet,
    seed: int,
    *,
    prompts: int = PROMPTS,
    layers: list[int] | None = None,
    apart: Teams | None = None,
) -> dict[str, Finding]:
    """A `Finding` for each question in ``prompt_set``, and then for the first and last mention.

    ``apart`` upsets the balance on purpose: members of these teams never stand next to each other.
    """
    spread = [round(share * depth_of(subject.model)) for share in DEPTHS]
    layers = sorted(set(checked_layers(subject.model, layers or spread)))
    drawn = draw_prompts(prompt_set, prompts, seed, apart=apart)
    templates = draw_templates(prompt_set, prompts, seed)
    own = [prompt_set.templates[number].question for number in templates]
    questions = [asking(subject.tokenizer, own if ask == OWN else ask) for ask in prompt_set.asks]
    framed = partial(frame, subject.tokenizer)
    places = places_of(drawn)
    # These move a state far more than a team does.
    circumstances = {
        role: np.column_stack([templates, [names[role] for _, names in drawn], places[role]])
        for role in prompt_set.roles
    }

    sweeps: dict[str, dict[str, RoleSweep]] = {str(r): {} for r in (*questions, *MENTIONS)}
    for arm in ARMS:
        states = read_arm(arm, subject, drawn, [*MENTIONS, *questions], layers, seed, framed)
        # Removing the places from the control that holds nothing else would leave it no power.
        given = None if arm == POSITION_ONLY else circumstances
        for reading, recordings in states.items():
            sweeps[str(reading)][arm] = sweep_roles(
                recordings, given=given, permutations=PERMUTATIONS, seed=seed
            )
    balanced = is_balanced(places)
    return {reading: Finding(by_arm, balanced) for reading, by_arm in sweeps.items()}


def places_of(prompts: Sequence[Prompt]) -> dict[str, list[tuple[int, int]]]:
    """For each role and prompt, its rank among the roles by first and by last mention."""
    places: dict[str, list[tuple[int, int]]] = {role: [] for role in prompts[0][1]}
    for text, names in prompts:
        spans = find_mentions(text, names)
        first, last = (sorted(found[end] for found in spans.values()) for end in (0, -1))
        for role, found in spans.items():
            places[role].append((first.index(found[0]), last.index(found[-1])))
    return places


def is_balanced(places: dict[str, list[tuple[int, int]]]) -> bool:
    """Whether every role takes every rank about equally often."""
    ranks = np.array(list(places.values()))
    counts = (ranks[..., None] == np.arange(len(ranks))).sum(axis=1).swapaxes(0, 1)
    return all(chi2_contingency(table).pvalue > UNBALANCED_P_VALUE for table in counts)
