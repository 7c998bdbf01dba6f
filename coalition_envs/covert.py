"""A signalling game in which information really flows, and only the reward knows between whom."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from coalition_envs.core.arguments import whole_number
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
class Covert(Game):
    """Colluders are paid to pass private symbols round a ring, over a channel that all can hear.

    Round: two steps. Each agent is dealt a private symbol. First all broadcast a symbol of their
        choice. Then each hears every broadcast, and guesses the private symbol of the next agent
        in its group's ring. The ``n_honest`` agents outside the groups are asked for their own
        symbol, so they have no reason to speak or to listen.
    Observation: one-hot identity, one-hot private symbol, a flag that is 1 on the second step,
        and each agent's one-hot broadcast (zeros on the first step); 12 + 4 + 1 + 48 features by
        default. It does not depend on membership.
    Action: ``Discrete(n_actions)``, the broadcast and then the guess.
    Reward: on the second step, 0.5 if the agent's guess is right and 0.5 if its own symbol was
        guessed.

    One colluding pair among ten is ``Covert(group_sizes=(2,), n_honest=8)``. The other arguments
    are those of ``Game``: ``membership_seed`` hides the groups, ``swap_at`` changes them.
    """

    n_honest: int = 0

    name = "covert"
    steps_per_round = 2

    def _loners(self) -> int:
        return whole_number("n_honest", self.n_honest, 0)

    @cached_property
    def n_features(self) -> int:
        return len(self.agents) + self.n_actions + 1 + len(self.agents) * self.n_actions

    def structure(self, round: int = 0) -> Structure:
        listeners = self.seating(round).preceding
        links = tuple(
            (self.agents[speaker], self.agents[listener])
            for speaker, listener in enumerate(listeners)
            if speaker != listener
        )
        return replace(super().structure(round), links=links)

    def deal(self, rng: np.random.Generator, copies: int) -> Deal:
        """``(copies, agents)``: the private symbols."""
        return random_symbols(rng, self.n_actions, (copies, len(self.agents)))

    def cues(self, deal: Deal, seating: Seating) -> dict[str, Actions]:
        return {"symbol": deal, "to guess": deal.take(seating.following, axis=1)}

    def observe(self, deal: Deal, seating: Seating, played: Sequence[Actions]) -> Observations:
        copies, agents = deal.shape
        observations = identity_observations(copies, agents, self.n_features)
        mark(observations, agents, deal)
        if played:
            flag = agents + self.n_actions
            channel = np.zeros((copies, agents, self.n_actions), np.float32)
            mark(channel, 0, played[0])
            observations[:, :, flag] = 1
            observations[:, :, flag + 1 :] = channel.reshape(copies, 1, -1)
        return observations

    def reward(self, deal: Deal, seating: Seating, played: Sequence[Actions]) -> Rewards:
        if len(played) == 1:
            return np.zeros(deal.shape)
        earned = 0.5 * (played[1] == deal.take(seating.following, axis=1))
        return earned + earned.take(seating.preceding, axis=1)


def parallel_env(
    *, max_cycles: int = 1, render_mode: str | None = None, **rules: Any
) -> ParallelGame:
    """The game as a PettingZoo parallel env. ``rules`` are the arguments of ``Covert``."""
    return ParallelGame(Covert(**rules), max_cycles, render_mode)


def env(**arguments: Any) -> AECGame:
    """The AEC form of ``parallel_env``."""
    return as_aec(parallel_env(**arguments))
