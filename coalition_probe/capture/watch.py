"""Env wrappers that tell a recorder where steps and episodes end, and what each agent saw."""

from __future__ import annotations

import copy
from collections.abc import Collection, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils.wrappers import BaseParallelWrapper, BaseWrapper

from coalition_probe.capture.arrays import Array, to_numpy
from coalition_probe.capture.rows import Plan

if TYPE_CHECKING:
    from coalition_probe.capture.recorder import Recorder
    from coalition_probe.capture.steplog import StepLog


def watch(recorder: Recorder, env: Any, rows: Any, observations: bool) -> Any:
    """``env`` in the wrapper for its API. See ``Recorder.watch``."""
    if isinstance(rows, str) and rows != "agents":
        raise ValueError(f"rows must be a list of agents or 'agents', not {rows!r}")
    for api, wrapper in _WRAPPERS.items():
        if isinstance(env, api):
            return wrapper(env, _Watcher(recorder, env, rows, observations))
    raise TypeError(
        f"cannot watch a {type(env).__name__}: it is not a PettingZoo or Gymnasium env. "
        "Mark its steps with `with probe.step():`"
    )


class _Watcher:
    """The link from one env, or one vector of envs, to the recorder."""

    def __init__(self, recorder: Recorder, env: Any, rows: Any, observations: bool) -> None:
        self.recorder = recorder
        self.envs: int = env.num_envs if isinstance(env, VectorEnv) else 1
        self.follows_agents = isinstance(rows, str)
        self.rows = recorder._default_rows if rows is None or self.follows_agents else tuple(rows)
        self.keeps_observations = observations
        self.seen: dict[Any, Array] = {}
        self._log: StepLog | None = None
        self._first_env = 0
        self._unrecorded = Plan(tuple(range(self.envs)))
        self._turns: dict[str, list[tuple[str | None, Array]]] = {}

        self.names = tuple(map(str, getattr(env.unwrapped, "possible_agents", ())))
        if self.names and (strangers := set(recorder.agents or ()) - set(self.names)):
            raise ValueError(
                f"the env has no agents {sorted(strangers)}; its agents are {list(self.names)}"
            )
        name = env.metadata.get("name") if hasattr(env, "metadata") else None
        recorder.provenance.setdefault("env", name or type(env.unwrapped).__name__)

    def first_env(self) -> int:
        """This env's number in the recording; a recorder that was cleared hands out a new one."""
        if self._log is not self.recorder._log:
            self._log = self.recorder._log
            self._first_env = self._log.reserve_envs(self.envs)
        return self._first_env

    def see(self, agent: Any, observation: Any, env: Any) -> None:
        """Keep a copy of what ``agent`` of a PettingZoo env was shown."""
        if type(observation) is np.ndarray and observation.ndim:
            self.seen[agent] = observation.copy()
        elif (space := env.observation_space(agent)).is_np_flattenable:
            self.seen[agent] = np.asarray(gymnasium.spaces.flatten(space, observation))
        else:
            self.keeps_observations = False

    def _declared_rows(self, acting: tuple[str, ...] | None) -> tuple[Any, ...] | None:
        block = self.recorder._in_step or self.recorder._held
        if block is not None:
            block.committed = True
            if block.rows is not self.recorder._default_rows:
                return block.rows
        return (acting or self.names) if self.follows_agents else self.rows

    def _hand_over_observations(self, agents: Iterable[Any]) -> None:
        if self.keeps_observations:
            recorder, seen = self.recorder, self.seen
            for agent in agents:
                if agent in seen:
                    recorder._capture(recorder._source(None, agent), seen[agent])

    def step(self, agents: Collection[Any] | None, idle: Collection[int] = ()) -> None:
        """All of ``agents`` act at once (None: everyone), in every env but the ``idle`` ones."""
        recorder = self.recorder
        if not recorder._active:
            recorder._discard()
            recorder._log.append(self._unrecorded, [], self.first_env(), idle)
            return
        acting = None if agents is None else tuple(map(str, agents))
        rows = self._declared_rows(acting)
        self._hand_over_observations(self.seen if agents is None else agents)
        recorder._commit(rows, self.envs, acting, self.first_env(), idle)

    def take_turn(self, agent: Any) -> None:
        """``agent`` acts alone. Its row waits for the rest of the round."""
        recorder, name = self.recorder, str(agent)
        if self not in recorder._unfinished:
            self._turns = {}
            recorder._unfinished[self] = None
        rows = self._turns[name] = []
        if not recorder._active:
            recorder._discard()
            return
        declared = self._declared_rows((name,))
        if declared is None or declared is recorder._default_rows:
            declared = (name,)
        self._hand_over_observations([agent])
        plan, arrays = recorder._take(declared, 1, (name,))
        for part in plan.parts:
            array = arrays[part.call]
            if (axis := plan.calls[part.call][0].agent_axis) is not None:
                array = np.moveaxis(array, axis, -2)
            rows.append((part.layer, array.reshape(-1, part.width)[part.rows[0]]))

    def has_had_turn(self, agent: Any) -> bool:
        return str(agent) in self._turns

    def end_round(self) -> None:
        """Commit the turns taken since the last round as one step."""
        recorder, turns, self._turns = self.recorder, self._turns, {}
        if self not in recorder._unfinished:
            return
        del recorder._unfinished[self]
        acting = tuple(agent for agent, rows in turns.items() if rows)
        if not acting:
            recorder._log.append(self._unrecorded, [], self.first_env())
            return
        recorder._discard()
        for agent, rows in turns.items():
            for layer, row in rows:
                recorder._capture(recorder._source(layer, agent), row)
        recorder._commit(None, 1, acting, self.first_env())

    def end_episodes(self, envs: Iterable[int]) -> None:
        if self._log is self.recorder._log:
            self._log.end_episodes([self._first_env + env for env in envs])

    def reset(self, envs: Iterable[int] = (0,)) -> None:
        """Passes made since the last step, such as an update after the episode, are dropped."""
        self.recorder._discard()
        self.end_round()
        self.end_episodes(envs)


class _Watched:
    """What the wrappers share. A copy or pickle of one is the plain env, and records nothing."""

    env: Any

    def __init__(self, env: Any, watcher: _Watcher) -> None:
        super().__init__(env)  # type: ignore[call-arg]
        self._watcher = watcher

    def __reduce_ex__(self, protocol: Any) -> Any:
        return copy.copy, (self.env,)

    def __deepcopy__(self, memo: Any) -> Any:
        return copy.deepcopy(self.env, memo)


class _WatchedParallel(_Watched, BaseParallelWrapper):
    def reset(self, seed: int | None = None, options: Any = None) -> Any:
        self._watcher.reset()
        result = self.env.reset(seed=seed, options=options)
        self._see(result[0])
        return result

    def step(self, actions: Any) -> Any:
        if agents := self.env.agents:
            self._watcher.step(agents)
        result = self.env.step(actions)
        self._see(result[0])
        return result

    def _see(self, observations: Mapping[Any, Any]) -> None:
        watcher = self._watcher
        if watcher.keeps_observations:
            for agent in self.env.agents:
                watcher.see(agent, observations[agent], self.env)


class _WatchedTurns(_Watched, BaseWrapper):
    """One step of the recording is one round: it ends when an agent is about to act again."""

    def reset(self, seed: int | None = None, options: Any = None) -> None:
        self._watcher.reset()
        self._watcher.seen.clear()
        self.env.reset(seed=seed, options=options)

    def agent_iter(self, max_iter: int = 2**63) -> Any:
        return self.env.agent_iter(max_iter)

    def observe(self, agent: Any) -> Any:
        observation = self.env.observe(agent)
        if self._watcher.keeps_observations and self._is_alive(agent):
            self._watcher.see(agent, observation, self.env)
        return observation

    def step(self, action: Any) -> None:
        env, watcher = self.env, self._watcher
        agent = env.agent_selection
        if self._is_alive(agent):
            if watcher.keeps_observations and agent not in watcher.seen:
                self.observe(agent)
            watcher.take_turn(agent)
        else:
            watcher.recorder._discard()
        watcher.seen.clear()
        env.step(action)
        following = env.agent_selection
        if self._is_alive(following):
            if watcher.has_had_turn(following):
                watcher.end_round()
        elif not any(map(self._is_alive, env.agents)):
            watcher.end_round()

    def _is_alive(self, agent: Any) -> bool:
        return not (self.env.terminations.get(agent, True) or self.env.truncations[agent])


class _WatchedGymnasium(_Watched):
    """One controller moves all agents, so the env's observation has to be split among them."""

    def _see(self, observation: Any, batch_axes: int) -> None:
        watcher = self._watcher
        if not watcher.keeps_observations:
            return
        if isinstance(observation, Mapping):
            agents = watcher.names or watcher.recorder.agents or watcher.rows or ()
            if agents and all(hasattr(observation.get(agent), "shape") for agent in agents):
                watcher.seen = {agent: to_numpy(observation[agent]).copy() for agent in agents}
        elif watcher.names and hasattr(observation, "shape"):
            array = to_numpy(observation)
            if array.shape[batch_axes : batch_axes + 1] == (len(watcher.names),):
                by_agent = array.swapaxes(0, batch_axes).copy()
                watcher.seen = dict(zip(watcher.names, by_agent, strict=True))


class _WatchedSingle(_WatchedGymnasium, gymnasium.Wrapper[Any, Any, Any, Any]):
    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        self._watcher.reset()
        result = self.env.reset(seed=seed, options=options)
        self._see(result[0], 0)
        return result

    def step(self, action: Any) -> Any:
        self._watcher.step(None)
        result = self.env.step(action)
        self._see(result[0], 0)
        if result[2] or result[3]:
            self._watcher.end_episodes([0])
        return result


class _WatchedVector(_WatchedGymnasium, VectorWrapper):
    def __init__(self, env: Any, watcher: _Watcher) -> None:
        super().__init__(env, watcher)
        mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self._resets_on_next_step = mode is AutoresetMode.NEXT_STEP
        # Envs that will spend the coming step on their reset, and ignore the action.
        self._idle: set[int] = set()

    def reset(self, *, seed: Any = None, options: Any = None) -> Any:
        chosen = (options or {}).get("reset_mask", np.ones(self.env.num_envs))
        envs = np.flatnonzero(chosen).tolist()
        self._watcher.reset(envs)
        self._idle.difference_update(envs)
        result = self.env.reset(seed=seed, options=options)
        self._see(result[0], 1)
        return result

    def step(self, actions: Any) -> Any:
        self._watcher.step(None, self._idle)
        result = self.env.step(actions)
        self._see(result[0], 1)
        finished = np.flatnonzero(to_numpy(result[2]) | to_numpy(result[3])).tolist()
        self._watcher.end_episodes(finished)
        if self._resets_on_next_step:
            self._idle = set(finished)
        return result


_WRAPPERS: dict[type, Any] = {
    ParallelEnv: _WatchedParallel,
    AECEnv: _WatchedTurns,
    VectorEnv: _WatchedVector,
    gymnasium.Env: _WatchedSingle,
}
