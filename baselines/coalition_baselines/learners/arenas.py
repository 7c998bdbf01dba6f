"""Where the learner plays: ``batch`` copies of an env for each seed, seen as arrays."""

import copy
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pettingzoo import ParallelEnv

from coalition_baselines.learners.spaces import Spaces
from coalition_envs import Game, Simulator
from coalition_envs.core.parallel import ParallelGame
from coalition_envs.oracle import OracleGame

Env: TypeAlias = ParallelEnv[Any, Any, Any]
EnvSource: TypeAlias = Game | Env | Callable[[], Env]


class Situation(NamedTuple):
    """What all copies show before a step. Copies are ordered by seed."""

    features: NDArray[np.float32]  # (copies, agents, features)
    acting: NDArray[np.bool_] | None = None  # (copies, agents); None when all act
    forbidden: NDArray[np.bool_] | None = None  # (copies, agents, actions)


class Arena(Protocol):
    spaces: Spaces

    def reset(self) -> Situation: ...

    def step(self, actions: NDArray[Any]) -> tuple[Situation | None, NDArray[np.float64]]:
        """The next situation, or None once every episode is over, and ``(copies, agents)``
        rewards."""


class GameArena:
    """One of our games, stepped through its array rules."""

    def __init__(
        self, game: Game, max_cycles: int, streams: Sequence[np.random.Generator], batch: int
    ) -> None:
        self.spaces = Spaces.uniform(game.agents, game.n_features, game.n_actions)
        self._simulator = Simulator(game, max_cycles, deal_ahead=max(1, 128 // batch))
        self._streams = streams
        self._batch = batch

    def reset(self) -> Situation:
        return Situation(self._simulator.reset(self._streams, self._batch))

    def step(self, actions: NDArray[Any]) -> tuple[Situation | None, NDArray[np.float64]]:
        rewards = self._simulator.play(actions)
        return Situation(self._simulator.observations) if self._simulator.running else None, rewards


class EnvArena:
    """Any PettingZoo parallel env. Agents may die or join, and episodes may differ in length."""

    def __init__(self, envs: Sequence[Env], seeds: Sequence[int], max_steps: int) -> None:
        if len({id(env) for env in envs}) < len(envs):
            raise ValueError("the function that makes the env must return a new one on each call")
        self.spaces = Spaces.of(envs[0])
        self._envs = envs
        self._seeds: Sequence[int | None] = seeds
        self._max_steps = max_steps

    def reset(self) -> Situation:
        shown = [env.reset(seed=seed) for env, seed in zip(self._envs, self._seeds, strict=True)]
        self._seeds = [None] * len(self._envs)  # later episodes continue each env's stream
        self._steps = 0
        return self._situation(shown)

    def step(self, actions: NDArray[Any]) -> tuple[Situation | None, NDArray[np.float64]]:
        rewards = np.zeros(actions.shape)
        shown: list[tuple[Any, Any]] = [({}, {})] * len(self._envs)
        for row, env in enumerate(self._envs):
            if env.agents:
                chosen = self.spaces.decode(actions[row].tolist(), env.agents)
                observations, paid, _, _, infos = env.step(chosen)
                rewards[row] = [paid.get(agent, 0.0) for agent in self.spaces.agents]
                shown[row] = observations, infos
        _require_finite(rewards, "reward", self.spaces.agents)
        self._steps += 1
        over = self._steps >= self._max_steps or not any(env.agents for env in self._envs)
        return None if over else self._situation(shown), rewards

    def _situation(self, shown: Sequence[tuple[Any, Any]]) -> Situation:
        features, forbidden = map(
            np.stack, zip(*(self.spaces.encode(*one) for one in shown), strict=True)
        )
        _require_finite(features, "observation", self.spaces.agents)
        acting = [[agent in env.agents for agent in self.spaces.agents] for env in self._envs]
        return Situation(features, np.array(acting), forbidden)


def _require_finite(values: NDArray[Any], what: str, agents: Sequence[str]) -> None:
    if not np.isfinite(values).all():
        agent = agents[np.argwhere(~np.isfinite(values))[0, 1]]
        raise ValueError(f"the env gave {agent} a NaN or infinite {what}")


def make_arena(
    env: EnvSource, streams: Sequence[np.random.Generator], batch: int, max_steps: int
) -> Arena:
    """The fastest arena that plays ``env`` faithfully."""
    if isinstance(env, Game):
        return GameArena(env, 1, streams, batch)
    make_env = env if callable(env) else partial(copy.deepcopy, env)
    first = make_env()
    if not isinstance(first, ParallelEnv):
        raise TypeError(
            "env must be a Game, a PettingZoo parallel env or a function that makes one, "
            f"not {type(first).__name__}; convert an AEC env with pettingzoo.utils.aec_to_parallel"
        )
    # A wrapper or a subclass may change the rules, so only our own envs are bypassed.
    if isinstance(first, ParallelGame) and type(first) in (ParallelGame, OracleGame):
        return GameArena(first.game, first.max_cycles, streams, batch)
    seeds = [seed for stream in streams for seed in stream.integers(2**31, size=batch).tolist()]
    return EnvArena([first, *(make_env() for _ in seeds[1:])], seeds, max_steps)
