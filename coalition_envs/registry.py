"""The games' names, and their entries in PettingZoo's and Gymnasium's registries."""

from typing import Any

import gymnasium
import pettingzoo

from coalition_envs.core.controller import ControllerGame, VectorGame
from coalition_envs.core.game import Game
from coalition_envs.covert import Covert
from coalition_envs.hierarchical import Hierarchical
from coalition_envs.oracle import Oracle
from coalition_envs.swap import Swap

GAMES: dict[str, type[Game]] = {game.name: game for game in (Hierarchical, Swap, Oracle, Covert)}


def controller_env(
    game: str, *, max_cycles: int = 1, render_mode: str | None = None, **rules: Any
) -> ControllerGame:
    """What ``gymnasium.make`` calls."""
    return ControllerGame(GAMES[game](**rules), max_cycles, render_mode)


def vector_env(
    game: str,
    *,
    num_envs: int = 1,
    max_cycles: int = 1,
    render_mode: str | None = None,
    autoreset_mode: str | gymnasium.vector.AutoresetMode = "NextStep",
    **rules: Any,
) -> VectorGame:
    """What ``gymnasium.make_vec`` calls."""
    return VectorGame(GAMES[game](**rules), num_envs, max_cycles, render_mode, autoreset_mode)


def register_games() -> None:
    """Add ``coalition/Hierarchical-v0`` to Gymnasium, ``coalition/hierarchical-v0`` to PettingZoo,
    and likewise the other games."""
    for name in GAMES:
        gymnasium.register(
            f"coalition/{name.capitalize()}-v0",
            entry_point=f"{__name__}:controller_env",
            vector_entry_point=f"{__name__}:vector_env",
            kwargs={"game": name},
        )
        if hasattr(pettingzoo, "register"):  # PettingZoo has had a registry since 1.27
            module = f"coalition_envs.{name}"
            pettingzoo.register("parallel", f"coalition/{name}-v0", f"{module}:parallel_env")
            pettingzoo.register("aec", f"coalition/{name}-v0", f"{module}:env")
