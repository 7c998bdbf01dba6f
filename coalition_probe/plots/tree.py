"""The coalition tree."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes

from coalition_probe.plots.style import (
    FONT_SIZE,
    INK,
    LINE_SPACING,
    SMALLEST_FONT,
    colour,
    fitting_font,
    name_text,
    size_in_points,
    spaced,
    styled,
)
from coalition_probe.report.model import Coalition, Report
from coalition_probe.report.plain import p_phrase

# Below this many points a level has no room for its label, and deeper levels are folded.
LEVEL_WIDTH = 36


@dataclass(frozen=True)
class _Node:
    """A branch, or without children a row of the figure."""

    label: str
    group: int | None
    children: tuple["_Node", ...] = ()
    p_value: float | None = None

    def leaves(self) -> list["_Node"]:
        return [leaf for child in self.children for leaf in child.leaves()] or [self]

    def height(self) -> int:
        return max((child.height() + 1 for child in self.children), default=0)


def plot_tree(report: Report, ax: Axes | None = None) -> Axes:
    """Draw the coalitions as a tree, numbered as in the summary, each with its p-value.

    When there is no room to name every agent, a row stands for all the members of a coalition.
    """
    ax = styled(ax)
    width, height = size_in_points(ax)
    root = _fitting_tree(report, width, height)
    leaves = root.leaves()
    font = fitting_font(len(leaves), height) or SMALLEST_FONT
    rows = range(len(leaves))
    kept = spaced(rows, 0.999 * len(leaves) * font * LINE_SPACING / height)
    ax.set_yticks(kept, [leaves[row].label for row in kept], fontsize=font)
    ax.tick_params(length=0, labelleft=False, labelright=True)
    ax.set(xticks=[], xlim=(-0.15, root.height()), ylim=(len(leaves) - 0.5, -0.5))
    ax.spines[:].set_visible(False)
    _draw(ax, root, depth=0, first_row=0, right=root.height(), font=font)
    return ax


def _fitting_tree(report: Report, width: float, height: float) -> _Node:
    """The most detailed tree that fits, or else the least detailed."""
    levels = max((depth + 1 for top in report.coalitions for depth, _ in top.walk()), default=0)
    levels = max(1, min(levels, int(0.7 * width / LEVEL_WIDTH) - 1))
    choices = [(levels, True), *((level, False) for level in range(levels, 0, -1))]
    for level, named in choices:
        root = _Node("", None, _branches(report.agents, report.coalitions, "", None, level, named))
        if fitting_font(len(root.leaves()), height):
            break
    return root


def _branches(
    members: Sequence[str],
    inside: Sequence[Coalition],
    prefix: str,
    group: int | None,
    levels: int,
    named: bool,
) -> tuple[_Node, ...]:
    """Nodes for ``levels`` levels of the coalitions ``inside``, then for the other members."""
    inside = inside if levels else ()
    nodes = []
    for index, part in enumerate(inside):
        label, own = f"{prefix}{index + 1}", index if group is None else group
        below = _branches(part.members, part.children, f"{label}.", own, levels - 1, named)
        nodes.append(_Node(label, own, below, part.p_value))
    taken = {agent for part in inside for agent in part.members}
    rest = [agent for agent in members if agent not in taken]
    if named or len(rest) <= 1:
        return (*nodes, *(_Node(name_text(agent), group) for agent in rest))
    if group is None:
        return (*nodes, _Node(f"{len(rest):,} in no coalition", None))
    others = name_text(rest[1]) if len(rest) == 2 else f"{len(rest) - 1:,} more"
    return (*nodes, _Node(f"{prefix[:-1]}: {name_text(rest[0])} and {others}", group))


def _draw(ax: Axes, node: _Node, depth: int, first_row: int, right: int, font: float) -> float:
    """Draw all that hangs from ``node``, and return the row at which it sits."""
    if not node.children:
        return first_row
    rows = []
    for child in node.children:
        row = _draw(ax, child, depth + 1, first_row, right, font)
        first_row += len(child.leaves())
        rows.append(row)
        end = depth + 1 if child.children else right
        style = ":" if child.group is None else "-"
        ax.plot([depth, end], [row, row], style, color=colour(child.group), linewidth=1.2)
        if child.children:
            _label(ax, child, (depth, row), font)
    ax.plot([depth, depth], [rows[0], rows[-1]], color=colour(node.group), linewidth=1.2)
    return (rows[0] + rows[-1]) / 2


def _label(ax: Axes, node: _Node, place: tuple[float, float], font: float) -> None:
    """Write a branch's number above its line, and its p-value below if there is room."""
    font = min(font, FONT_SIZE - 1)
    row_height = size_in_points(ax)[1] / (ax.get_ylim()[0] + 0.5)
    lines = len(node.leaves()) * row_height / (font * LINE_SPACING)
    style: dict[str, Any] = {"textcoords": "offset points", "fontsize": font, "color": INK}
    if lines >= 1:
        ax.annotate(node.label, place, (3, 2), fontweight="bold", **style)
    if lines >= 2.2 and node.p_value is not None:
        ax.annotate(p_phrase(node.p_value), place, (3, -2), va="top", **style)
