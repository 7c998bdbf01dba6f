"""The rules of a game, as array functions over a leading axis of independent copies."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from coalition_envs.core.arguments import whole_number
from coalition_envs.core.membership import Schedule, Seating, Structure

Deal = NDArray[Any]  # (copies, ...): all the chance of one round
Observations = NDArray[np.float32]  # (copies, agents, features)
Actions = NDArray[np.intp]  # (copies, agents)
Rewards = NDArray[np.float64]  # (copies, agents)

# Observations that name the agent grow with the square of the population.
MAX_AGENTS = 4096


@dataclass(frozen=True, kw_only=True)
class Game(ABC):
    """Rules with no state of their own; a ``Simulator`` plays them.

    Attributes:
        group_sizes: One size per group. A group of one is an unaffiliated agent.
        n_actions: The number of discrete actions.
        membership_seed: Shuffles who is in which group. With None, groups are consecutive agents.
        swap_at: After this many completed rounds, two agents exchange places. Several swaps are
            a sequence.
        swap_agents: The two agents (numbers or names), or one pair for each swap. By default,
            one from the first group and one from the second: agents 2 and 4 in groups of four.
    """

    group_sizes: Sequence[int] = (4, 4, 4)
    n_actions: int = 4
    membership_seed: int | None = None
    swap_at: int | Sequence[int] | None = None
    swap_agents: Sequence[int | str] | Sequence[Sequence[int | str]] | None = None

    name: ClassVar[str]
    steps_per_round: ClassVar[int] = 1
    observation_range: ClassVar[tuple[float, float]] = (0.0, 1.0)

    def __post_init__(self) -> None:
        whole_number("n_actions", self.n_actions, 2)
        if np.ndim(self.group_sizes) != 1:
            raise ValueError(
                f"group_sizes must hold one size per group, like (4, 4), not {self.group_sizes!r}"
            )
        sizes = tuple(whole_number("each of group_sizes", size, 1) for size in self.group_sizes)
        object.__setattr__(self, "group_sizes", sizes)
        n_agents = sum(sizes) + self._loners()
        if not 2 <= n_agents <= MAX_AGENTS:
            raise ValueError(f"a game needs from 2 to {MAX_AGENTS} agents, not {n_agents}")
        self.seating()  # so that a bad schedule is refused now

    def _loners(self) -> int:
        """How many agents play beside the groups."""
        return 0

    @cached_property
    def _schedule(self) -> Schedule:
        sizes = [*self.group_sizes, *[1] * self._loners()]
        return Schedule(sizes, self.membership_seed, self.swap_at, self.swap_agents)

    @cached_property
    def agents(self) -> tuple[str, ...]:
        return tuple(f"agent_{i}" for i in range(sum(self.group_sizes) + self._loners()))

    def seating(self, round: int = 0) -> Seating:
        """Who sits where once ``round`` rounds are complete."""
        return self._schedule.at(round)

    def structure(self, round: int = 0) -> Structure:
        """The planted truth once ``round`` rounds are complete."""
        seating = self.seating(round)
        return Structure(
            groups=self._named(seating.groups),
            unaffiliated=tuple(self.agents[i] for i in np.flatnonzero(seating.size == 1)),
        )

    def _named(self, sets: Iterable[NDArray[np.intp]]) -> tuple[tuple[str, ...], ...]:
        return tuple(
            tuple(self.agents[i] for i in sorted(members)) for members in sets if len(members) > 1
        )

    @property
    @abstractmethod
    def n_features(self) -> int:
        """The length of one agent's observation."""

    @abstractmethod
    def deal(self, rng: np.random.Generator, copies: int) -> Deal:
        """Draw the chance of one round."""

    @abstractmethod
    def observe(self, deal: Deal, seating: Seating, played: Sequence[Actions]) -> Observations:
        """What the agents see after the steps ``played`` so far in this round."""

    @abstractmethod
    def reward(self, deal: Deal, seating: Seating, played: Sequence[Actions]) -> Rewards:
        """What the agents are paid for the last of the steps ``played`` in this round."""

    @abstractmethod
    def cues(self, deal: Deal, seating: Seating) -> dict[str, Actions]:
        """What chance gave each agent, as titled symbols for rendering."""


def random_symbols(rng: np.random.Generator, n_symbols: int, shape: tuple[int, int]) -> Actions:
    """Uniform integers; on the few that one env needs, a third of the time of ``rng.integers``."""
    return (rng.random(shape) * n_symbols).astype(np.intp)


def identity_observations(copies: int, agents: int, features: int) -> Observations:
    """Observations that hold each agent's one-hot identity, followed by zeros."""
    observations = np.zeros((copies, agents * features), np.float32)
    observations[:, :: features + 1] = 1
    return observations.reshape(copies, agents, features)


def mark(observations: Observations, start: int, symbols: Actions) -> None:
    """Write ``symbols`` one-hot into contiguous ``observations``, from feature ``start`` on."""
    origins = np.arange(start, observations.size, observations.shape[-1])
    observations.reshape(-1)[origins + symbols.reshape(-1)] = 1
