"""The games as AgileRL vector envs."""

from functools import partial
from typing import Any

from agilerl.vector.pz_async_vec_env import AsyncPettingZooVecEnv

from coalition_envs.frameworks import parallel_env


def make_env(game: str, num_envs: int = 1, **arguments: Any) -> AsyncPettingZooVecEnv:
    """``num_envs`` copies of ``game``, each in a process of its own."""
    return AsyncPettingZooVecEnv([partial(parallel_env, game, **arguments)] * num_envs)
