"""The round loop: many copies of a game, played in lockstep on arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from coalition_envs.core.arguments import whole_number
from coalition_envs.core.game import Actions, Deal, Game, Observations, Rewards
from coalition_envs.core.membership import Seating, Structure


@dataclass(slots=True)
class Round:
    """One round as far as it has been played."""

    number: int
    seating: Seating
    deal: Deal
    played: list[Actions]
    rewards: Rewards | None = None


class Simulator:
    """Plays copies of a game at once. Every interface, and the learner, is built on this.

    >>> from coalition_envs.hierarchical import Hierarchical
    >>> simulator = Simulator(Hierarchical())
    >>> simulator.reset([np.random.default_rng(0)], copies=150).shape
    (150, 12, 20)
    >>> observations, rewards, done = simulator.step(np.zeros((150, 12), int))

    Attributes:
        round: Completed rounds. Resets do not rewind it, and it counts for one copy, not for all.
        frozen: While True, ``round`` stands still.
        max_cycles: Rounds per episode.
        deal_ahead: How many rounds are drawn at a time. More is faster with many small streams.
    """

    def __init__(self, game: Game, max_cycles: int = 1, deal_ahead: int = 1) -> None:
        self.game = game
        self.max_cycles = whole_number("max_cycles", max_cycles, 1)
        self.deal_ahead = whole_number("deal_ahead", deal_ahead, 1)
        self.round = 0
        self.frozen = False
        self.running = False
        self.streams: Sequence[np.random.Generator] = ()
        self._copies = 0
        self._deals: list[Deal] = []
        self._latest: Round | None = None

    @property
    def structure(self) -> Structure:
        return self.game.structure(self.round)

    @property
    def latest(self) -> Round:
        """The round of the last step, or the first round if the episode has had no step."""
        if self._latest is None:
            raise RuntimeError("call reset() first: no episode has started")
        return self._latest

    @property
    def observations(self) -> Observations:
        """What the agents see now."""
        this = self.current
        seen = this.played if self.running else this.played[:-1]
        return self.game.observe(this.deal, this.seating, seen)

    @property
    def current(self) -> Round:
        """The round that the agents' observations belong to."""
        return self._current if self.running else self.latest

    def reset(
        self,
        streams: Sequence[np.random.Generator],
        copies: int = 1,
        options: Mapping[str, Any] | None = None,
    ) -> Observations:
        """Start an episode in ``copies`` copies for each random stream, stream by stream.

        ``options`` may set ``"round"`` and ``"frozen"``; both last until they are set again.
        """
        if options:
            self.round = whole_number("round", options.get("round", self.round), 0)
            self.frozen = bool(options.get("frozen", self.frozen))
        if (tuple(streams), copies) != (self.streams, self._copies):
            self.streams, self._copies, self._deals = tuple(streams), copies, []
        self._cycles = 0
        self.running = True
        self._start_round()
        self._latest = self._current
        return self.observations

    def step(self, actions: Actions) -> tuple[Observations, Rewards, bool]:
        """Play valid ``(copies, agents)`` actions. The last step repeats its observations."""
        rewards = self.play(actions)
        return self.observations, rewards, not self.running

    def play(self, actions: Actions) -> Rewards:
        """``step`` without building the observations."""
        if not self.running:
            raise RuntimeError("call reset() before step(): no episode is running")
        this = self._latest = self._current
        this.played.append(actions)
        this.rewards = self.game.reward(this.deal, this.seating, this.played)
        if len(this.played) == self.game.steps_per_round:
            self.round += not self.frozen
            self._cycles += 1
            self.running = self._cycles < self.max_cycles
            if self.running:
                self._start_round()
        return this.rewards

    def _start_round(self) -> None:
        if not self._deals:
            self._deals = self._draw()
        self._current = Round(self.round, self.game.seating(self.round), self._deals.pop(), [])

    def _draw(self) -> list[Deal]:
        """The next ``deal_ahead`` rounds, last first."""
        drawn = [self.game.deal(rng, self.deal_ahead * self._copies) for rng in self.streams]
        if len(drawn) == self.deal_ahead == 1:
            return drawn
        by_round = [deal.reshape(self.deal_ahead, -1, *deal.shape[1:]) for deal in drawn]
        return list(np.concatenate(by_round, axis=1)[::-1])
