"""The directed graph of who moves whom."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch
from numpy.typing import NDArray

from coalition_probe.plots.grouping import Grouping, Groups
from coalition_probe.plots.style import (
    FONT_SIZE,
    INK,
    LINE_SPACING,
    colour,
    fitting_font,
    marker,
    name_text,
    size_in_points,
    spaced,
    styled,
    text_width,
)
from coalition_probe.report.model import Report

if TYPE_CHECKING:
    from coalition_probe.controls.influence import Influence

# Beyond this many, arrows only hide each other.
MOST_ARROWS = 500


def plot_influence(
    source: Report | Influence, ax: Axes | None = None, *, groups: Groups = ()
) -> Axes:
    """Draw agents on a ring, with an arrow from each to those whose hidden state it moves.

    Only effects that stand out are drawn, and a thicker arrow is a larger effect. ``source`` is
    an audit's report, or an ``Influence`` with ``groups`` of names to place together.
    """
    if isinstance(source, Report):
        if source.influence is None:
            raise ValueError("this report has no influence graph: audit() measures one")
        source, groups = source.influence, groups or source.coalitions
    grouping = Grouping.of(len(source.agents), source.agents, groups)
    names, group_of = grouping.ordered, grouping.group_of
    angles = _angles(grouping)
    places = dict(zip(names, np.stack([np.cos(angles), np.sin(angles)], axis=1), strict=True))

    ax = styled(ax)
    side = min(size_in_points(ax))
    # The ring takes about two thirds of the side, so its length is about twice the side.
    font = fitting_font(len(names) + len(grouping.coalitions), 2 * side)
    node = float(np.clip(1.3 * side / len(names), 1.5, 9))
    for group in dict.fromkeys(map(group_of.get, names)):
        x, y = np.transpose([places[name] for name in names if group_of.get(name) == group])
        ax.scatter(x, y, node**2, colour(group), marker=marker(group), linewidths=0, zorder=3)
    labels = dict(zip(angles, map(name_text, names), strict=True)) if font else _numbers(grouping)
    for angle, text in labels.items():
        _label(ax, text, angle, font or FONT_SIZE, gap=node / 2 + 3)
    _arrows(ax, source, places, node)

    margin = max((text_width(text, font or FONT_SIZE) for text in labels.values()), default=0)
    limit = 1 / max(1 - 2 * (margin + node) / side, 0.55)
    ax.set(xlim=(-limit, limit), ylim=(-limit, limit), aspect="equal", xticks=[], yticks=[])
    ax.spines[:].set_visible(False)
    return ax


def _angles(grouping: Grouping) -> NDArray[np.float64]:
    """Angles of the ordered agents, clockwise from the top, with a gap between coalitions."""
    groups = list(map(grouping.group_of.get, grouping.ordered))
    before = [groups[-1], *groups[:-1]]
    gap = max(0.5, len(groups) / 100)
    steps = np.cumsum([1 + gap * (a != b) for a, b in zip(groups, before, strict=True)])
    return np.pi / 2 - 2 * np.pi * (steps - steps[0] / 2) / steps[-1]


def _numbers(grouping: Grouping) -> dict[float, str]:
    """Each coalition's number, at the middle of its arc."""
    angle = dict(zip(grouping.ordered, _angles(grouping), strict=True))
    middles = [np.mean([angle[name] for name in group.members]) for group in grouping.coalitions]
    kept = spaced([-float(middle) for middle in middles], FONT_SIZE * LINE_SPACING / 80)
    return {float(middles[index]): str(index + 1) for index in kept}


def _label(ax: Axes, text: str, angle: float, font: float, gap: float) -> None:
    """Write ``text`` outwards from the ring, never upside down."""
    outward = (np.cos(angle), np.sin(angle))
    left = outward[0] < 0
    ax.annotate(
        text,
        outward,
        (gap * outward[0], gap * outward[1]),
        textcoords="offset points",
        rotation=np.degrees(angle) + 180 * left,
        rotation_mode="anchor",
        ha="right" if left else "left",
        va="center",
        fontsize=font,
    )


def _arrows(
    ax: Axes, influence: Influence, places: dict[str, NDArray[np.float64]], node: float
) -> None:
    row = {agent: index for index, agent in enumerate(influence.agents)}
    effects = {edge: influence.matrix[row[edge[1]], row[edge[0]]] for edge in influence.edges}
    strongest = sorted(effects, key=effects.__getitem__, reverse=True)[:MOST_ARROWS]
    for source, target in strongest:
        start, end = places[source], places[target]
        # Bow towards the centre, and by different amounts each way so that a pair stays two arrows.
        clockwise = start[0] * end[1] - start[1] * end[0] < 0
        bow = min(0.18 / np.linalg.norm(end - start), 1.5)
        share = effects[source, target] / (effects[strongest[0]] or 1)
        arrow = FancyArrowPatch(
            tuple(start),
            tuple(end),
            arrowstyle="-|>",
            connectionstyle=f"arc3,rad={0.3 * bow if clockwise else -1.3 * bow - 0.1}",
            mutation_scale=max(node, 4),
            shrinkA=node / 2,
            shrinkB=node / 2,
            linewidth=(0.3 + share) * max(node / 9, 0.35),
            color=INK,
            alpha=0.8,
        )
        ax.add_patch(arrow)
    if not effects:
        ax.text(0, 0, "No influence\nstands out", ha="center", va="center", fontsize=FONT_SIZE)
    elif len(effects) > MOST_ARROWS:
        ax.set_xlabel(f"The strongest {MOST_ARROWS} of {len(effects):,} effects")
