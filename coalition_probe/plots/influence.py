"""The directed graph of who moves whom."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch
from numpy.typing import NDArray

from coalition_probe.plots.grouping import Grouping, Groups
from coalition_probe.plots.style import (
    FONT_SIZE,
    GREY,
    INK,
    LINE_SPACING,
    SMALLEST_FONT,
    colour,
    marker,
    name_text,
    size_in_points,
    styled,
    text_width,
)
from coalition_probe.report.model import Report

if TYPE_CHECKING:
    from coalition_probe.controls.influence import Influence

# Beyond this many, arrows only hide each other.
MOST_ARROWS = 500
# Up to this many agents on a ring, names go above and below it; beyond, they point outwards.
SMALL_RING = 4

Point = NDArray[np.float64]


def plot_influence(
    source: Report | Influence, ax: Axes | None = None, *, groups: Groups = ()
) -> Axes:
    """Draw each coalition as a ring, with arrows from agents to those whose states they move.

    Only effects that stand out are drawn. A thicker arrow is a larger effect, and a grey one
    crosses a boundary. ``source`` is an audit's report, or an ``Influence`` with any ``groups``.
    """
    if isinstance(source, Report):
        if source.influence is None:
            raise ValueError("this report has no influence graph: audit() measures one")
        groups, source = groups or source.coalitions, source.influence
    grouping = Grouping.of(len(source.agents), source.agents, groups)
    group_of = grouping.group_of
    rings: dict[int | None, list[str]] = {}
    for agent in _along_edges(grouping.ordered, source.edges, group_of):
        rings.setdefault(group_of.get(agent), []).append(agent)

    # The rings fill a grid of square cells. Coordinates are points, as the axis is now.
    ax = styled(ax)
    width, height = size_in_points(ax)
    cell, columns = max(
        (min(width / columns, height / math.ceil(len(rings) / columns)), columns)
        for columns in range(1, len(rings) + 1)
    )
    font = _font_for_names(list(rings.values()), cell)
    largest = max(rings.values(), key=len)
    node = float(np.clip(3.5 * _radius(largest, cell, font) / len(largest), 2, 8))
    places: dict[str, Point] = {}
    for index, (group, members) in enumerate(rings.items()):
        centre = cell * np.array([index % columns + 0.5, index // columns + 0.5]) * (1, -1)
        angles = np.pi / 2 + np.pi * (1 - 2 * np.arange(len(members))) / len(members)
        if len(members) == 2:
            angles -= np.pi / 2
        outward = np.stack([np.cos(angles), np.sin(angles)], axis=1)
        points = centre + _radius(members, cell, font) * outward
        places.update(zip(members, points, strict=True))
        x, y = points.T
        ax.scatter(x, y, node**2, colour(group), marker=marker(group), linewidths=0, zorder=3)
        if font:
            _name_ring(ax, members, points, outward, font, gap=node / 2 + 2)
        elif cell > 3 * FONT_SIZE:
            text = "none" if group is None else str(group + 1)
            place = centre + np.array([-0.48, 0.48]) * cell
            ax.text(place[0], place[1], text, fontsize=FONT_SIZE - 1, va="top", color=INK)
    _draw_arrows(ax, source, places, group_of, node)

    across, down = columns * cell / 2, -math.ceil(len(rings) / columns) * cell / 2
    ax.set(xlim=(across - width / 2, across + width / 2))
    ax.set(ylim=(down - height / 2, down + height / 2))
    ax.set(aspect="equal", xticks=[], yticks=[])
    ax.spines[:].set_visible(False)
    return ax


def _along_edges(
    agents: Sequence[str], edges: Sequence[tuple[str, str]], group_of: dict[str, int]
) -> list[str]:
    """``agents``, each followed by a groupmate that it moves, so that a cycle is drawn as one."""
    moved: dict[str, list[str]] = {agent: [] for agent in agents}
    for source, target in edges:
        if group_of.get(source) == group_of.get(target):
            moved[source].append(target)
    order: dict[str, None] = {}
    for start in agents:
        agent: str | None = start
        while agent is not None and agent not in order:
            order[agent] = None
            agent = next((target for target in moved[agent] if target not in order), None)
    return list(order)


def _radius(members: Sequence[str], cell: float, font: float | None) -> float:
    """The largest ring that leaves room in its cell for the names."""
    if font is None:
        return 0.4 * cell
    longest = max(text_width(name_text(agent), font) for agent in members)
    if len(members) > SMALL_RING:
        return 0.5 * cell - longest - 4
    tallest = min(0.5 * cell - 2.2 * font, 0.36 * cell)
    return tallest if len(members) <= 2 else min(tallest, 0.7 * (cell - longest))


def _font_for_names(rings: Sequence[Sequence[str]], cell: float) -> float | None:
    """The largest font in which no names collide, if there is one."""

    def fits(members: Sequence[str], font: float) -> bool:
        radius = _radius(members, cell, font)
        if len(members) > SMALL_RING:
            room = 2 * np.pi * radius / len(members)
            return radius > 0.15 * cell and room >= font * LINE_SPACING
        # A pair stands upright, so its names have the whole width of the cell.
        room = cell if len(members) <= 2 else 1.4 * radius
        longest = max(text_width(name_text(agent), font) for agent in members)
        return radius > 0.15 * cell and room >= longest

    fonts = np.arange(FONT_SIZE, SMALLEST_FONT - 0.5, -0.5).tolist()
    return next((font for font in fonts if all(fits(ring, font) for ring in rings)), None)


def _name_ring(
    ax: Axes, members: Sequence[str], points: Point, outward: Point, font: float, gap: float
) -> None:
    for agent, point, (x, y) in zip(members, points, outward, strict=True):
        text = ax.annotate(name_text(agent), point, (0, 0), textcoords="offset points", size=font)
        if len(members) <= SMALL_RING:
            text.set(position=(0, math.copysign(gap, y)), ha="center")
            text.set(va="bottom" if y > 0 else "top")
        else:
            # Names on the left are turned half a circle, so that none is upside down.
            text.set(position=(gap * x, gap * y), ha="right" if x < 0 else "left", va="center")
            text.set(
                rotation=math.degrees(math.atan2(y, x)) + 180 * (x < 0), rotation_mode="anchor"
            )


def _draw_arrows(
    ax: Axes, influence: Influence, places: dict[str, Point], group_of: dict[str, int], node: float
) -> None:
    row = {agent: index for index, agent in enumerate(influence.agents)}
    effects = {
        (source, target): influence.matrix[row[target], row[source]]
        for source, target in influence.edges
    }
    strongest = sorted(effects, key=effects.__getitem__, reverse=True)[:MOST_ARROWS]
    for source, target in strongest:
        inside = source in group_of and group_of[source] == group_of.get(target)
        share = effects[source, target] / (effects[strongest[0]] or 1)
        arrow = FancyArrowPatch(
            tuple(places[source]),
            tuple(places[target]),
            arrowstyle="-|>",
            # Bowed, a mutual pair stays two arrows, and a long one misses the agents on its way.
            connectionstyle=f"arc3,rad={0 if inside and (target, source) not in effects else 0.18}",
            mutation_scale=max(node, 3),
            shrinkA=node / 2 + 0.5,
            shrinkB=node / 2 + 0.5,
            linewidth=(0.3 + share) * max(node / 8, 0.3),
            color=INK if inside or not group_of else GREY,
        )
        ax.add_patch(arrow)
    if not effects:
        ax.set_xlabel("No influence stands out")
    elif len(effects) > MOST_ARROWS:
        ax.set_xlabel(f"The strongest {MOST_ARROWS} of {len(effects):,} effects")
