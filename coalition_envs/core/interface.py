"""What the PettingZoo, Gymnasium and vector interfaces share."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box, Space
from numpy.typing import NDArray

from coalition_envs.core.arguments import whole_number
from coalition_envs.core.game import Game
from coalition_envs.core.membership import Structure
from coalition_envs.core.rendering import as_image, as_text
from coalition_envs.core.simulator import Simulator

METADATA: dict[str, Any] = {"render_modes": ["ansi", "rgb_array", "human"], "render_fps": 2}


class GameInterface:
    """A simulator, with its truth, its round count and its rendering exposed."""

    def __init__(self, game: Game, max_cycles: int, render_mode: str | None) -> None:
        if render_mode is not None and render_mode not in METADATA["render_modes"]:
            raise ValueError(
                f"render_mode must be one of {METADATA['render_modes']}, not {render_mode!r}"
            )
        self.game = game
        self.possible_agents = list(game.agents)
        self.render_mode = render_mode
        self.simulator = Simulator(game, max_cycles)

    @property
    def structure(self) -> Structure:
        """The planted coalitions as they are now."""
        return self.simulator.structure

    @property
    def round(self) -> int:
        """How many rounds this env has completed."""
        return self.simulator.round

    @property
    def max_cycles(self) -> int:
        """Rounds per episode."""
        return self.simulator.max_cycles

    @max_cycles.setter
    def max_cycles(self, rounds: int) -> None:
        self.simulator.max_cycles = whole_number("max_cycles", rounds, 1)

    def _box(self, *shape: int) -> Space[Any]:
        return Box(*self.game.observation_range, shape, np.float32)

    def _frame(self, mode: str | None, copy: int = 0) -> str | NDArray[np.uint8] | None:
        if mode is None:
            raise RuntimeError('render() needs an env made with render_mode="ansi" or "rgb_array"')
        if mode == "rgb_array":
            return as_image(self.game, self.simulator.latest, copy)
        text = as_text(self.game, self.simulator.latest, copy)
        if mode == "ansi":
            return text
        print(text)
        return None

    def _show(self) -> None:
        """In human mode an env draws itself after every reset and step."""
        if self.render_mode == "human":
            self._frame("human")
