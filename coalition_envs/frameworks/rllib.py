"""The games in RLlib's registry."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from ray.rllib.env.wrappers.pettingzoo_env import ParallelPettingZooEnv
from ray.tune.registry import register_env

from coalition_envs.core.parallel import ParallelGame
from coalition_envs.frameworks import NAMES, parallel_env


class RLlibGame(ParallelPettingZooEnv):
    """RLlib's wrapper, with agents in order and a random stream of its own for every copy."""

    def __init__(self, env: ParallelGame, runner: int) -> None:
        super().__init__(env)
        # The wrapper lists the agents from a set, in an order that differs between processes.
        self.possible_agents = list(env.possible_agents)
        self.agents = list(env.possible_agents)
        self.render_mode = env.render_mode
        self._runner = runner

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        if (seed, options) == (42, {}):
            # This is RLlib's env check. Obeyed, it would leave all copies dealing the same rounds.
            seed = None
        elif seed is not None and self._runner:
            # RLlib seeds copy i of runner r with seed + r + i, so runners would repeat each other.
            seed = int(np.random.default_rng([seed, self._runner]).integers(2**63))
        return super().reset(seed=seed, options=options)


def make_env(game: str, config: Mapping[str, Any] | None = None) -> RLlibGame:
    """``config`` is RLlib's ``env_config``: the arguments of the game's ``parallel_env``."""
    return RLlibGame(parallel_env(game, **(config or {})), getattr(config, "worker_index", 0))


def register() -> tuple[str, ...]:
    for name in NAMES:
        register_env(name, partial(make_env, name))
    return tuple(NAMES)
