"""A round as text or as a picture. Both show the true groups: they are for people, not agents."""

import colorsys

import numpy as np
from numpy.typing import NDArray

from coalition_envs.core.game import Game
from coalition_envs.core.simulator import Round

CELL = 16  # pixels
PAPER, EMPTY, CUE, ACTION, LONER = 255, 232, 130, 20, 190  # shades of grey


def as_text(game: Game, round: Round, copy: int) -> str:
    """A table with a line per agent: its group, its cues, its actions and its reward."""
    seating = round.seating
    columns: dict[str, list[str]] = {
        "agent": list(game.agents),
        "group": [
            str(group) if size > 1 else "-"
            for group, size in zip(seating.group, seating.size, strict=True)
        ],
    }
    for title, symbols in game.cues(round.deal, seating).items():
        columns[title] = [str(symbol) for symbol in symbols[copy]]
    for step, actions in enumerate(round.played, 1):
        title = f"action {step}" if game.steps_per_round > 1 else "action"
        columns[title] = [str(action) for action in actions[copy]]
    if round.rewards is not None:
        columns["reward"] = [f"{reward:.2f}" for reward in round.rewards[copy]]

    widths = [max(len(title), *map(len, cells)) for title, cells in columns.items()]
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return "\n".join([f"{game.name}, round {round.number}", *lines])


def as_image(game: Game, round: Round, copy: int) -> NDArray[np.uint8]:
    """A row per agent: its group's colour, then its cues (grey) and actions (black), one-hot."""
    cues = list(game.cues(round.deal, round.seating).values())
    agents = np.arange(len(game.agents))
    block = game.n_actions + 1
    blocks = len(cues) + game.steps_per_round
    cells = np.full((len(agents), 1 + blocks * block, 3), EMPTY, np.uint8)
    cells[:, 1::block] = PAPER
    cells[:, 0] = LONER
    for number, members in enumerate(round.seating.groups):
        if len(members) > 1:
            cells[members, 0] = _colour(number)
    for position, symbols in enumerate([*cues, *round.played]):
        shade = CUE if position < len(cues) else ACTION
        cells[agents, 2 + position * block + symbols[copy]] = shade

    image = cells.repeat(CELL, axis=0).repeat(CELL, axis=1)
    image[::CELL] = image[:, ::CELL] = PAPER
    return image


def _colour(number: int) -> list[int]:
    """Hues a golden angle apart, in alternating lightness so that hue is not the only sign."""
    rgb = colorsys.hls_to_rgb((0.57 + 0.382 * number) % 1, (0.35, 0.55, 0.72)[number % 3], 0.7)
    return [int(255 * channel) for channel in rgb]
