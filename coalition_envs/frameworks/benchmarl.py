"""The games as BenchMARL tasks."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from benchmarl.environments import PettingZooClass, Task, task_config_registry
from torchrl.envs import EnvBase

from coalition_envs.frameworks import parallel_env
from coalition_envs.frameworks.torchrl import make_env
from coalition_envs.registry import GAMES


class CoalitionClass(PettingZooClass):
    """One game with its arguments: the task's config is passed to the game's ``parallel_env``."""

    def get_env_fun(
        self, num_envs: int, continuous_actions: bool, seed: int | None, device: Any
    ) -> Callable[[], EnvBase]:
        arguments = {"render_mode": "rgb_array", **self.config}
        # BenchMARL builds every copy with this one function, so each takes the next seed.
        return partial(
            _seeded_copy,
            self.name.lower(),
            _Seeds(seed),
            return_state=True,
            device=device,
            **arguments,
        )

    def supports_continuous_actions(self) -> bool:
        return False

    def supports_discrete_actions(self) -> bool:
        return True

    def has_state(self) -> bool:
        return True

    def max_steps(self, env: EnvBase) -> int:
        game = parallel_env(self.name.lower(), **self.config)
        return game.max_cycles * game.game.steps_per_round

    @staticmethod
    def env_name() -> str:
        return "coalition"


class _Seeds:
    """A stream of seeds. Copies in other processes would repeat them, so they go unseeded."""

    def __init__(self, first: int | None) -> None:
        self._generator = None if first is None else np.random.default_rng(first)

    def take(self) -> int | None:
        return None if self._generator is None else int(self._generator.integers(2**31))

    def __reduce__(self) -> Any:
        return _Seeds, (None,)


def _seeded_copy(game: str, seeds: _Seeds, **arguments: Any) -> EnvBase:
    return make_env(game, seed=seeds.take(), **arguments)


class CoalitionTask(Task):
    """``CoalitionTask.HIERARCHICAL.get_task({"max_cycles": 5})``, and likewise the other games."""

    HIERARCHICAL = None
    SWAP = None
    ORACLE = None
    COVERT = None

    @staticmethod
    def associated_class() -> type[CoalitionClass]:
        return CoalitionClass

    def get_from_yaml(self, path: str | None = None) -> CoalitionClass:
        """The game's defaults, or the arguments in the YAML file at ``path``."""
        return self.get_task({}) if path is None else super().get_from_yaml(path)


def register() -> tuple[str, ...]:
    tasks = {f"coalition/{game}": getattr(CoalitionTask, game.upper()) for game in GAMES}
    task_config_registry.update(tasks)
    return tuple(tasks)
