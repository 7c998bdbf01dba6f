"""Env wrappers that tell a recorder where steps and episodes end, and what each agent saw."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils.wrappers import BaseParallelWrapper, BaseWrapper

from coalition_probe.capture.arrays import to_numpy
from coalition_probe.capture.watcher import Watcher

if TYPE_CHECKING:
    from coalition_probe.capture.recorder import Recorder


def watch(recorder: Recorder, env: Any, rows: Any, observations: bool) -> Any:
    """``env`` in the wrapper for its API. See ``Recorder.watch``."""
    if isinstance(rows, str) and rows != "agents":
        raise ValueError(f"rows must be a list of agents or 'agents', not {rows!r}")
    if not _is_watched_by(recorder, env):
        wrapper = next((cls for api, cls in _WRAPPERS.items() if isinstance(env, api)), None)
        if wrapper is None:
            raise TypeError(
                f"cannot watch a {type(env).__name__}: it is not a PettingZoo or Gymnasium env. "
                "Mark its steps with `with probe.step():`"
            )
        envs = env.num_envs if isinstance(env, VectorEnv) else 1
        env = wrapper(env, Watcher(recorder, env, envs, rows, observations))
    recorder.ledger.watching = True
    recorder.ledger.update_listening()
    return env


def _is_watched_by(recorder: Recorder, env: Any) -> bool:
    while env is not None:
        if isinstance(env, _Watched) and env._watcher.recorder is recorder:
            return True
        env = getattr(env, "__dict__", {}).get("env")
    return False


class _Watched:
    """What the wrappers share. A copy or pickle of one is the plain env, and records nothing."""

    env: Any

    def __init__(self, env: Any, watcher: Watcher) -> None:
        super().__init__(env)  # type: ignore[call-arg]
        self._watcher = watcher

    def __reduce_ex__(self, protocol: Any) -> Any:
        return copy.copy, (self.env,)

    def __deepcopy__(self, memo: Any) -> Any:
        return copy.deepcopy(self.env, memo)


class _WatchedParallel(_Watched, BaseParallelWrapper):
    @property
    def agents(self) -> Any:
        # Loops read this often, and the wrapper's fallback to __getattr__ is slow.
        return self.env.agents

    @agents.setter
    def agents(self, agents: Any) -> None:
        self.env.agents = agents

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
        if self._watcher.keeps_observations:
            self._watcher.see_all(self.env.agents, observations, self.env)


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
            watcher.recorder.ledger.discard()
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
        watcher.was_shown = True
        if not watcher.keeps_observations:
            return
        if isinstance(observation, Mapping):
            agents = watcher.names or watcher.recorder.agents or ()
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
    def __init__(self, env: Any, watcher: Watcher) -> None:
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
