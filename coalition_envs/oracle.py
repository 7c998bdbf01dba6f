"""The paper's negative control: agreement without any coupling (section 3.2)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from coalition_envs.core.arguments import whole_number
from coalition_envs.core.game import Actions, Deal, Game, Observations, Rewards
from coalition_envs.core.membership import Seating
from coalition_envs.core.parallel import AECGame, ParallelGame, as_aec


@dataclass(frozen=True, kw_only=True)
class Oracle(Game):
    """Each agent, alone, is paid to copy its group's oracle: a fixed random linear classifier.

    Observation: ``n_inputs`` standard normal numbers. With ``inputs="independent"`` each agent
        draws its own; with ``"shared"`` all see the same ones.
    Action: ``Discrete(n_actions)``.
    Reward: 1 for the oracle's label of the agent's own observation, else 0.
    Round: one step.

    ``oracle_seed`` fixes the oracles, so that all copies of an env teach the same thing. The
    groups in ``structure`` share an oracle and nothing else. The other arguments are those of
    ``Game``.
    """

    inputs: Literal["independent", "shared"] = "independent"
    n_inputs: int = 8
    oracle_seed: int = 0

    name = "oracle"
    # Finite, as some frameworks require. No draw is larger than 5.8.
    observation_range = (-6.0, 6.0)

    def __post_init__(self) -> None:
        super().__post_init__()
        whole_number("n_inputs", self.n_inputs, 1)
        whole_number("oracle_seed", self.oracle_seed, 0)
        if self.inputs not in ("independent", "shared"):
            raise ValueError(f'inputs must be "independent" or "shared", not {self.inputs!r}')

    @property
    def n_features(self) -> int:
        return self.n_inputs

    @cached_property
    def oracles(self) -> NDArray[np.float32]:
        """``(groups, n_inputs + 1, n_actions)``: weights, then a bias, drawn as torch's Linear."""
        shape = (len(self.group_sizes), self.n_inputs + 1, self.n_actions)
        bound = self.n_inputs**-0.5
        return np.random.default_rng(self.oracle_seed).uniform(-bound, bound, shape).astype("f4")

    def labels(self, observations: Observations, round: int = 0) -> Actions:
        """The right actions, ``(copies, agents)``, for ``(copies, agents, n_inputs)``."""
        return self._labels(observations, self.seating(round))

    def _labels(self, observations: Observations, seating: Seating) -> Actions:
        oracles = self.oracles[seating.group]
        scores = observations.swapaxes(0, 1) @ oracles[:, :-1]
        scores += oracles[:, -1:]
        return scores.argmax(axis=-1).T

    def deal(self, rng: np.random.Generator, copies: int) -> Deal:
        """``(copies, agents, n_inputs)``: the observations themselves."""
        agents = len(self.agents)
        if self.inputs == "shared":
            return _normals(rng, (copies, 1, self.n_inputs)).repeat(agents, axis=1)
        return _normals(rng, (copies, agents, self.n_inputs))

    def cues(self, deal: Deal, seating: Seating) -> dict[str, Actions]:
        return {"label": self._labels(deal, seating)}

    def observe(self, deal: Deal, seating: Seating, played: Sequence[Actions]) -> Observations:
        return deal.copy()

    def reward(self, deal: Deal, seating: Seating, played: Sequence[Actions]) -> Rewards:
        return (played[-1] == self._labels(deal, seating)).astype(np.float64)


def _normals(rng: np.random.Generator, shape: tuple[int, ...]) -> NDArray[np.float32]:
    """Box-Muller. It vectorises, and so takes a third of the time of ``rng.standard_normal``."""
    count = math.prod(shape)
    uniform = rng.random((2, (count + 1) // 2), np.float32)
    radius, angle = np.sqrt(-2 * np.log(1 - uniform[0])), math.tau * uniform[1]
    return np.concatenate([radius * np.cos(angle), radius * np.sin(angle)])[:count].reshape(shape)


class OracleGame(ParallelGame):
    """The parallel env, with the labels for supervised training.

    They are kept out of the infos, where equal labels would give the groups away.
    """

    def labels(self) -> dict[str, int]:
        """The right action for each agent's current observation."""
        current = self.simulator.current
        labels = self.game.cues(current.deal, current.seating)["label"]
        return dict(zip(self.possible_agents, labels[0].tolist(), strict=True))


def parallel_env(
    *, max_cycles: int = 1, render_mode: str | None = None, **rules: Any
) -> OracleGame:
    """The game as a PettingZoo parallel env. ``rules`` are the arguments of ``Oracle``."""
    return OracleGame(Oracle(**rules), max_cycles, render_mode)


def env(**arguments: Any) -> AECGame:
    """The AEC form of ``parallel_env``."""
    return as_aec(parallel_env(**arguments))
