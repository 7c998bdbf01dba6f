"""Turning what happens in a watched env (steps, turns, resets) into a recorder's steps."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import gymnasium
import numpy as np
from pettingzoo import ParallelEnv

from coalition_probe.capture.arrays import Array
from coalition_probe.capture.ledger import Ledger, Rows
from coalition_probe.capture.rows import CaptureError, Plan, Source
from coalition_probe.capture.steplog import StepLog

if TYPE_CHECKING:
    from coalition_probe.capture.recorder import Recorder


class Watcher:
    """The link from one env, or one vector of ``envs``, to the recorder.

    Attributes:
        names: The env's ``possible_agents``, if it has them.
        seen: The observation that each agent's next action answers.
        was_shown: Whether any observation has passed through the wrapper yet.
    """

    def __init__(
        self, recorder: Recorder, env: Any, envs: int, rows: Any, observations: bool
    ) -> None:
        self.recorder = recorder
        self.keeps_observations = observations
        self.seen: dict[Any, Array] = {}
        self.was_shown = False
        self.names = tuple(map(str, getattr(env.unwrapped, "possible_agents", ())))
        if self.names and (strangers := set(recorder.agents or ()) - set(self.names)):
            raise ValueError(
                f"the env has no agents {sorted(strangers)}; its agents are {list(self.names)}"
            )
        self._alike = isinstance(env, ParallelEnv) and _boxes_alike(env)
        self._seen_together: tuple[Source, Array] | None = None
        self._envs = envs
        self._follows_agents = isinstance(rows, str)
        self._rows = None if rows is None or self._follows_agents else tuple(rows)
        # A recorder that is cleared, or set aside, starts a log in which this env is new.
        self._first_envs: WeakKeyDictionary[StepLog, int] = WeakKeyDictionary()
        self._unrecorded = Plan(tuple(range(envs)))
        self._turns: dict[str, list[tuple[str | None, Array]]] = {}
        name = getattr(env, "metadata", {}).get("name")
        recorder.provenance.setdefault("env", name or type(env.unwrapped).__name__)

    def _first_env(self, log: StepLog) -> int:
        first = self._first_envs.get(log)
        if first is None:
            first = self._first_envs[log] = log.clock.reserve(self._envs)
        return first

    def see(self, agent: Any, observation: Any, env: Any) -> None:
        """Keep a copy of what ``agent`` of a PettingZoo env was shown."""
        if type(observation) is np.ndarray and observation.ndim:
            self.seen[agent] = observation.copy()
        elif (space := env.observation_space(agent)).is_np_flattenable:
            self.seen[agent] = np.array(gymnasium.spaces.flatten(space, observation))
        else:
            self.keeps_observations = False

    def see_all(self, agents: Sequence[Any], observations: Mapping[Any, Any], env: Any) -> None:
        """``see`` for each of ``agents``. Arrays of one shape are copied in one go."""
        self.was_shown = True
        if not self._alike:
            for agent in agents:
                self.see(agent, observations[agent], env)
        elif agents:
            stack = np.array([observations[agent] for agent in agents]).reshape(len(agents), -1)
            self._seen_together = (_stacked_observations(tuple(agents)), stack)

    def _declared_rows(self, ledger: Ledger, acting: tuple[str, ...] | None) -> Rows:
        """The rows that a step block around the policy names, or else those given to ``watch``."""
        block = ledger.block or ledger.held
        if block is not None:
            block.committed = True
            if block.rows:
                return block.rows
        return (acting or self.names) if self._follows_agents else self._rows

    def _hand_over_observations(self, ledger: Ledger, agents: Iterable[Any]) -> None:
        if self._seen_together:
            ledger.capture(*self._seen_together)
        elif self.keeps_observations:
            for agent in agents:
                if agent in self.seen:
                    ledger.capture(ledger.source(None, agent), self.seen[agent])

    def step(self, agents: Collection[Any] | None, idle: Collection[int] = ()) -> None:
        """All of ``agents`` act at once (None: everyone), in every env but the ``idle`` ones."""
        ledger = self.recorder.ledger
        if not ledger.active:
            ledger.discard()
            ledger.log.append(self._unrecorded, [], self._first_env(ledger.log), idle)
            return
        if self.keeps_observations and not self.was_shown:
            raise CaptureError(
                "the env was reset before it was watched, so its observations were missed. "
                "Call reset() on the env that watch() returns"
            )
        acting = None if agents is None else tuple(map(str, agents))
        rows = self._declared_rows(ledger, acting) or ledger.rules.default_rows
        self._hand_over_observations(ledger, self.seen if agents is None else agents)
        ledger.commit(rows, self._envs, acting, self._first_env(ledger.log), idle)

    def take_turn(self, agent: Any) -> None:
        """``agent`` acts alone. Its rows wait for the rest of the round."""
        ledger, name = self.recorder.ledger, str(agent)
        if self not in ledger.rounds:
            self._turns = {}
            ledger.rounds.append(self)
        rows = self._turns[name] = []
        if not ledger.active:
            ledger.discard()
            return
        declared = self._declared_rows(ledger, (name,)) or (name,)
        self._hand_over_observations(ledger, [agent])
        plan, arrays = ledger.take(declared, 1, (name,))
        for part in plan.parts:
            batch = plan.calls[part.call][0].as_rows(arrays[part.call][None], part.width)
            rows.append((part.layer, batch[0, part.rows[0]]))

    def has_had_turn(self, agent: Any) -> bool:
        return str(agent) in self._turns

    def end_round(self) -> None:
        """Commit the turns taken since the last round as one step."""
        ledger, turns, self._turns = self.recorder.ledger, self._turns, {}
        if self not in ledger.rounds:
            return
        ledger.rounds.remove(self)
        acting = tuple(agent for agent, rows in turns.items() if rows)
        if not acting:
            ledger.log.append(self._unrecorded, [], self._first_env(ledger.log))
            return
        ledger.discard()
        for agent, rows in turns.items():
            for layer, row in rows:
                ledger.capture(ledger.source(layer, agent), row)
        ledger.commit(None, 1, acting, self._first_env(ledger.log))

    def end_episodes(self, envs: Iterable[int]) -> None:
        log = self.recorder.ledger.log
        if (first := self._first_envs.get(log)) is not None:
            log.clock.end_episodes([first + env for env in envs])

    def reset(self, envs: Iterable[int] = (0,)) -> None:
        """Passes made since the last step, such as an update after the episode, are dropped."""
        self.recorder.ledger.settle()
        self.recorder.ledger.discard()
        self.end_round()
        self.end_episodes(envs)


def _boxes_alike(env: Any) -> bool:
    spaces = [env.observation_space(agent) for agent in getattr(env, "possible_agents", ())]
    kinds = {(type(space), space.shape, space.dtype) for space in spaces}
    return len(kinds) == 1 and isinstance(spaces[0], gymnasium.spaces.Box)


@lru_cache(maxsize=256)
def _stacked_observations(agents: tuple[Any, ...]) -> Source:
    return Source(None, tuple(map(str, agents)), agent_axis=0)
