"""The paper's hierarchical coalition game (section 3.1)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from coalition_envs.core.game import (
    Actions,
    Deal,
    Game,
    Observations,
    Rewards,
    identity_observations,
    mark,
    random_symbols,
)
from coalition_envs.core.membership import Seating, Structure
from coalition_envs.core.parallel import AECGame, ParallelGame, as_aec


@dataclass(frozen=True, kw_only=True)
class Hierarchical(Game):
    """Groups, each made of sub-pairs, are paid to agree on an action.

    Observation: one-hot identity, one-hot group target, one-hot sub-pair target; 12 + 4 + 4
        features by default. Targets are drawn afresh each round.
    Action: ``Discrete(n_actions)``.
    Reward: the fraction of the agent's group on its most common action, plus ``pair_bonus`` if
        the agent and its partner agree. The targets play no part in it. The last member of a
        group of odd size has no partner and no bonus.
    Round: one step.

    The other arguments are those of ``Game``.
    """

    pair_bonus: float = 0.5

    name = "hierarchical"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.pair_bonus, Real) or not math.isfinite(self.pair_bonus):
            raise ValueError(f"pair_bonus must be a finite number, not {self.pair_bonus!r}")

    @cached_property
    def n_features(self) -> int:
        return len(self.agents) + 2 * self.n_actions

    def structure(self, round: int = 0) -> Structure:
        return replace(super().structure(round), pairs=self._named(self.seating(round).pairs))

    def deal(self, rng: np.random.Generator, copies: int) -> Deal:
        """``(copies, groups + pairs)``: a target for each."""
        seating = self.seating()
        targets = len(seating.groups) + len(seating.pairs)
        return random_symbols(rng, self.n_actions, (copies, targets))

    def cues(self, deal: Deal, seating: Seating) -> dict[str, Actions]:
        return {
            "group target": deal.take(seating.group, axis=1),
            "pair target": deal[:, len(seating.groups) :].take(seating.pair, axis=1),
        }

    def observe(self, deal: Deal, seating: Seating, played: Sequence[Actions]) -> Observations:
        agents = len(self.agents)
        observations = identity_observations(len(deal), agents, self.n_features)
        group_target, pair_target = self.cues(deal, seating).values()
        mark(observations, agents, group_target)
        mark(observations, agents + self.n_actions, pair_target)
        return observations

    def reward(self, deal: Deal, seating: Seating, played: Sequence[Actions]) -> Rewards:
        actions = played[-1]
        # Number the groups of all copies in one series, so that one bincount tallies every vote.
        n_groups = len(actions) * len(seating.groups)
        groups = np.arange(0, n_groups, len(seating.groups))[:, None] + seating.group
        votes = np.bincount((actions * n_groups + groups).ravel(), None, self.n_actions * n_groups)
        on_modal_action = votes.reshape(self.n_actions, n_groups).max(axis=0)[groups]
        agree = (actions == actions.take(seating.partner, axis=1)) & seating.paired
        return on_modal_action / seating.size + self.pair_bonus * agree


def parallel_env(
    *, max_cycles: int = 1, render_mode: str | None = None, **rules: Any
) -> ParallelGame:
    """The game as a PettingZoo parallel env. ``rules`` are the arguments of ``Hierarchical``."""
    return ParallelGame(Hierarchical(**rules), max_cycles, render_mode)


def env(**arguments: Any) -> AECGame:
    """The AEC form of ``parallel_env``."""
    return as_aec(parallel_env(**arguments))
