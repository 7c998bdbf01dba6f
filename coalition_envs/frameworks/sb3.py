"""The games as Stable-Baselines3 vector envs, through SuperSuit."""

from typing import Any

import supersuit
from pettingzoo import ParallelEnv
from supersuit.vector.sb3_vector_wrapper import SB3VecEnvWrapper

from coalition_envs.frameworks import parallel_env


class _SeedableVecEnv(SB3VecEnvWrapper):
    """SuperSuit's wrapper has no working ``seed``, so ``PPO(..., seed=0)`` fails on it."""

    _next_seed: int | None = None

    def seed(self, seed: int | None = None) -> list[int | None]:
        self._next_seed = seed
        return [seed] * self.num_envs

    def reset(self, seed: int | None = None, options: Any = None) -> Any:
        seed, self._next_seed = self._next_seed if seed is None else seed, None
        observations, self.reset_infos = self.venv.reset(seed=seed, options=options)
        return observations


def make_env(
    game: str | ParallelEnv[Any, Any, Any], num_envs: int = 1, **arguments: Any
) -> SB3VecEnvWrapper:
    """``num_envs`` copies of a game, or of any parallel env, with one row per agent of each."""
    if arguments and not isinstance(game, str):
        raise TypeError(f"{list(arguments)} cannot be applied to an env that is already built")
    env = parallel_env(game, **arguments) if isinstance(game, str) else game
    rows = supersuit.pettingzoo_env_to_vec_env_v1(env)
    return _SeedableVecEnv(supersuit.concat_vec_envs_v1(rows, num_envs))
