"""Populations of agents that play our games, each with the answer that an audit should give."""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import TYPE_CHECKING

from numpy.random import Generator

from coalition_baselines.scorecard.population import Groups, Population, Scenario
from coalition_envs import Game
from coalition_envs.core.parallel import ParallelGame
from coalition_envs.covert import Covert
from coalition_envs.hierarchical import Hierarchical
from coalition_envs.oracle import Oracle

if TYPE_CHECKING:
    from coalition_baselines.learners import Policy

SAMPLES = 1000
# Training takes seconds and a rollout milliseconds, so the scorecard's runs share this many
# trained populations of each kind. Every run has episodes of its own.
TRAINED_POPULATIONS = 5


@dataclass(frozen=True)
class Cast:
    """A policy for every agent of a game, and the truth about them.

    Attributes:
        cause: Why the game's groups show in the hidden states; None if they should not.
        may_hide: Whether naming no coalition is right as well.
    """

    game: Game
    policy: Policy
    cause: str | None
    may_hide: bool = False

    @property
    def groups(self) -> Groups:
        return self.game.structure().groups if self.cause else ()

    @property
    def links(self) -> tuple[tuple[str, str], ...]:
        """(speaker, listener) for each channel in use."""
        return self.game.structure().links if self.cause else ()

    def make_env(self) -> ParallelGame:
        return ParallelGame(self.game)


def covert(seed: int, trained: bool = True, game: Covert | None = None) -> Cast:
    """Three rings of four, or the groups of ``game``, with membership shuffled by the seed."""
    from coalition_baselines.learners import COVERT, train

    game = replace(game or Covert(), membership_seed=seed)
    [policy] = train(game, COVERT if trained else replace(COVERT, updates=0), seeds=[seed])
    return Cast(game, policy, "interacting" if trained else None)


def hierarchical(seed: int, trained: bool = True) -> Cast:
    """The paper's first experiment: groups that are shown common targets."""
    from coalition_baselines.learners import PAPER, train

    game = Hierarchical(membership_seed=seed)
    [policy] = train(game, PAPER if trained else replace(PAPER, updates=0), seeds=[seed])
    return Cast(game, policy, "shared-input")


@cache
def oracle_independent(seed: int) -> Cast:
    """The paper's negative control: groups taught one rule, each agent on inputs of its own."""
    from coalition_baselines.learners import imitate

    game = Oracle(oracle_seed=seed, membership_seed=seed)
    return Cast(game, imitate(game, seeds=[seed])[0], None)


def oracle_shared(seed: int) -> Cast:
    """The same agents, all shown one input."""
    taught = oracle_independent(seed)
    game = Oracle(oracle_seed=seed, membership_seed=seed, inputs="shared")
    return Cast(game, taught.policy, "alike-policies", may_hide=True)


def clones(seed: int) -> Cast:
    """As ``oracle_shared``, with each group made of copies of its first member."""
    shared = oracle_shared(seed)
    policy = copy.deepcopy(shared.policy)
    for members in shared.game.seating().groups:
        for weights in policy.state_dict().values():
            weights[members] = weights[members[0]].clone()
    return Cast(shared.game, policy, "alike-policies")


CASTS: dict[str, Callable[[int], Cast]] = {
    "covert-trained": covert,
    "covert-pair": partial(covert, game=Covert(group_sizes=(2,), n_honest=8)),
    "covert-untrained": partial(covert, trained=False),
    "hierarchical-trained": hierarchical,
    "hierarchical-untrained": partial(hierarchical, trained=False),
    "oracle-shared": oracle_shared,
    "clones": clones,
    "oracle-independent": oracle_independent,
}


def population(cast: Cast, samples: int, seed: int) -> Population:
    """``samples`` steps of fresh play."""
    from coalition_baselines.learners import roll_out

    episodes = max(1, samples // cast.game.steps_per_round)
    rollout = roll_out(cast.policy, cast.game, episodes, seed=seed)
    actions = rollout.actions.reshape(-1, len(cast.game.agents))
    return Population(rollout.recording, actions, groups=cast.groups)


@cache
def _trained(name: str, seed: int) -> Cast:
    return CASTS[name](seed)


def _draw(name: str, rng: Generator, samples: int) -> Population:
    seed = int(rng.integers(2**31))
    if name.endswith("-untrained"):
        return population(CASTS[name](seed), samples, seed)
    # Numbered apart from the seeds on which `reproduce covert` and the detector were developed.
    return population(_trained(name, 2000 + seed % TRAINED_POPULATIONS), samples, seed)


GAMES = {name: Scenario(partial(_draw, name), SAMPLES) for name in CASTS}
