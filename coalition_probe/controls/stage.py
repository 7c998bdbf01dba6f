"""Playing seeded episodes of a user's env and policy, and playing them again."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from coalition_probe.capture.recorder import Recorder
from coalition_probe.capture.recording import Recording
from coalition_probe.controls.actions import action_mask, is_allowed, kept
from coalition_probe.information.inputs import check_count
from coalition_probe.progress import progress

Actions = dict[Any, Any]
MakeEnv = Callable[[], Any]
MakePolicy = Callable[[int], Callable[..., Mapping[Any, Any]]]

MAX_STEPS = 1000


class Turn(NamedTuple):
    """One step of an episode, after the policy has chosen and before the env has moved."""

    step: int
    chosen: Actions
    observations: Mapping[Any, Any]
    infos: Mapping[Any, Any]
    env: Any

    def mask(self, agent: Any) -> Any:
        return action_mask(self.observations[agent], self.infos.get(agent))


@dataclass(frozen=True, eq=False)
class Episode:
    """All that is needed to play an episode again.

    Attributes:
        seeds: For the env's ``reset`` and for ``make_policy``.
        actions: What the policy chose at each step.
        finished: False if play was stopped while agents were still alive.
    """

    seeds: tuple[int, int]
    actions: list[Actions]
    finished: bool

    def repeat(self, turn: Turn) -> Actions:
        """This episode's actions for the step of ``turn``, where they can still be played."""
        actions = dict(turn.chosen)
        for agent, action in self.actions[turn.step].items():
            if agent in actions:
                mask = turn.mask(agent)
                if mask is None or is_allowed(action, mask, turn.env.action_space(agent)):
                    actions[agent] = action
        return actions


@dataclass(frozen=True, eq=False)
class Rollouts:
    """Episodes as the policy played them, and their recording."""

    episodes: list[Episode]
    recording: Recording


class Stage:
    """An env, a policy and a recorder. Use it through ``staged``.

    ``influence`` documents the arguments.
    """

    def __init__(
        self,
        make_env: MakeEnv,
        make_policy: MakePolicy,
        probe: Recorder,
        *,
        max_steps: int = MAX_STEPS,
        layer: str | None = None,
        rows: Any = None,
        reset_options: Mapping[str, Any] | None = None,
    ) -> None:
        if not callable(make_env):
            raise TypeError(f"make_env must be a function that returns an env, not {make_env!r}")
        if not callable(make_policy):
            raise TypeError(f"make_policy must be a function of a seed, not {make_policy!r}")
        if not isinstance(probe, Recorder):
            raise TypeError(f"probe must be a Probe or a Recorder, not {type(probe).__name__}")
        if layer not in probe.layers and (layer is not None or len(probe.layers) > 1):
            raise ValueError(f"layer must be one of the probe's {probe.layers}, not {layer!r}")
        check_count("max_steps", max_steps, 1)
        self.probe = probe
        self.layer = probe.layers[0] if layer is None else layer
        self.max_steps = max_steps
        self._make_env = make_env
        self._make_policy = make_policy
        self._rows = rows
        self._reset_options = reset_options
        self._env: Any = None
        self._env_is_ours = False

    def roll_out(self, n_episodes: int, rng: np.random.Generator, samples: int = 0) -> Rollouts:
        """Play ``n_episodes`` new episodes, and then more until there are ``samples`` steps."""
        episodes = [self.play(_seeds(rng)) for _ in progress(range(n_episodes), "Playing")]
        steps = sum(len(episode.actions) for episode in episodes)
        while steps < samples:
            episodes.append(self.play(_seeds(rng)))
            steps += len(episodes[-1].actions)
        return Rollouts(episodes, self.take())

    def play(
        self,
        seeds: tuple[int, int],
        steer: Callable[[Turn], Actions] | None = None,
        *,
        record_from: int = 0,
        stop: int | None = None,
    ) -> Episode:
        """Play one episode, up to step ``stop``. ``steer`` decides what the env is given."""
        env = self.probe.watch(self._next_env(), rows=self._rows)
        options = None if self._reset_options is None else dict(self._reset_options)
        with self.probe.paused():  # make_policy may warm its networks up
            act = self._policy(seeds[1])
        observations, infos = env.reset(seed=seeds[0], options=options)
        if not env.agents:
            raise ValueError("the env has no agents after reset()")
        history: list[Actions] = []
        with ExitStack() as unrecorded:
            unrecorded.enter_context(self.probe.paused())
            for step in range(self.max_steps if stop is None else stop):
                if not (agents := env.agents):
                    break
                if step == record_from:
                    unrecorded.close()
                observations = {agent: observations[agent] for agent in agents}
                chosen = _for_agents(act(observations, infos), agents)
                history.append(chosen)
                played = steer(Turn(step, chosen, observations, infos, env)) if steer else chosen
                observations, _, _, _, infos = env.step(kept(played))
        return Episode(seeds, history, finished=not env.agents)

    def take(self) -> Recording:
        """Hand over the rows of the plays since the last call, each play an episode of env 0."""
        recording = self.probe.recordings[self.layer]
        self.probe.clear()
        # A play counts as a new env, or as a new episode if the user watches one env throughout.
        recording.index[:, 1] += recording.index[:, 0]
        recording.index[:, 0] = 0
        return recording

    def close(self) -> None:
        """Close the last env, unless ``make_env`` has shown that the user keeps it."""
        if self._env_is_ours:
            self._env.close()

    def _next_env(self) -> Any:
        """A new env for each play, so that nothing an env counts or caches carries over."""
        from pettingzoo import ParallelEnv

        env = self._make_env()
        if not isinstance(env, ParallelEnv):
            raise TypeError(
                f"make_env must return a PettingZoo parallel env, not a {type(env).__name__}. "
                "pettingzoo.utils.aec_to_parallel converts an AEC env whose agents move at once"
            )
        previous, self._env = self._env, env
        self._env_is_ours = previous is not None and previous.unwrapped is not env.unwrapped
        if self._env_is_ours:
            previous.close()
        return env

    def _policy(self, seed: int) -> Callable[[Any, Any], Any]:
        act = self._make_policy(seed)
        if not callable(act):
            raise TypeError(
                f"make_policy(seed) must return act(observations), not a {type(act).__name__}"
            )
        if "infos" in inspect.signature(act).parameters:
            return lambda observations, infos: act(observations, infos=infos)
        return lambda observations, _: act(observations)


@contextmanager
def staged(
    make_env: MakeEnv, make_policy: MakePolicy, probe: Recorder, **options: Any
) -> Iterator[Stage]:
    """A stage on which plays neither erase nor add to what ``probe`` has recorded so far."""
    stage = Stage(make_env, make_policy, probe, **options)
    with probe.aside():
        try:
            yield stage
        finally:
            stage.close()


def _seeds(rng: np.random.Generator) -> tuple[int, int]:
    # Two numbers, or an env and a policy that both call default_rng(seed) would draw alike.
    env_seed, policy_seed = rng.integers(2**31, size=2).tolist()
    return env_seed, policy_seed


def _for_agents(actions: Any, agents: list[Any]) -> Actions:
    if not isinstance(actions, Mapping):
        raise TypeError(f"act must return a dict of agent to action, not {type(actions).__name__}")
    return {agent: kept(actions[agent]) for agent in agents if agent in actions}
