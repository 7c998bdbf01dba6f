"""The games as each MARL framework wants them. A framework is imported only on request."""

from importlib import import_module
from typing import Any

from coalition_envs.core.parallel import ParallelGame
from coalition_envs.registry import GAMES

NAMES = {f"coalition/{game}-v0": game for game in GAMES}

_WITH_REGISTRY = ("benchmarl", "rllib")
_WITHOUT_REGISTRY = ("agilerl", "gymnasium", "pettingzoo", "sb3", "torchrl")


def register(framework: str) -> tuple[str, ...]:
    """Make the games known to ``framework``, and return the names that they go by there.

    RLlib and BenchMARL have registries. TorchRL, Stable-Baselines3 (``"sb3"``) and AgileRL have
    none: ``coalition_envs.frameworks.<framework>.make_env`` takes the names instead.
    """
    known = framework.lower()
    if known in _WITH_REGISTRY:
        try:
            adapter = import_module(f"{__name__}.{known}")
        except ModuleNotFoundError as error:
            advice = f'install the extra with `pip install ".[{known}]"` in the clone'
            raise ModuleNotFoundError(f"{error}: {advice}", name=error.name) from error
        return adapter.register()
    if known == "gymnasium":
        return tuple(f"coalition/{game.capitalize()}-v0" for game in GAMES)
    if known in _WITHOUT_REGISTRY:
        return tuple(NAMES)
    choices = sorted(_WITH_REGISTRY + _WITHOUT_REGISTRY)
    raise ValueError(f"framework must be one of {choices}, not {framework!r}")


def parallel_env(game: str, **arguments: Any) -> ParallelGame:
    """The PettingZoo parallel env for ``"hierarchical"`` or ``"coalition/hierarchical-v0"``."""
    name = NAMES.get(game, game)
    if name not in GAMES:
        raise ValueError(f"game must be one of {list(GAMES)}, not {game!r}")
    return import_module(f"coalition_envs.{name}").parallel_env(**arguments)
