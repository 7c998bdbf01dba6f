"""The Fiedler vector, whose sign or largest gap proposes a boundary."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from coalition_probe.plots.grouping import Grouping, Groups
from coalition_probe.plots.style import (
    FONT_SIZE,
    GREY,
    colour,
    marker,
    name_columns,
    name_rows,
    styled,
)
from coalition_probe.report.model import Report

LONGEST_LEGEND = 13


def plot_fiedler(report: Report, ax: Axes | None = None) -> Axes:
    """Draw each agent's value in the first Fiedler vector, sorted, and marked by coalition."""
    ax = styled(ax)
    order = np.argsort(report.cut.vector, kind="stable")
    values = np.asarray(report.cut.vector)[order]
    names = [report.agents[index] for index in order]
    named = name_rows(ax, names)
    if not named:
        ax.set_ylabel(f"{len(names):,} agents, sorted")
        ax.set_ylim(len(names) * 1.02, -len(names) * 0.02)

    group_of = Grouping(report.agents, report.coalitions).group_of
    for group in (*range(len(report.coalitions)), None):
        rows = [row for row, name in enumerate(names) if group_of.get(name) == group]
        if not rows:
            continue
        ax.hlines(rows, 0, values[rows], color=colour(group), linewidth=0.8, alpha=0.5 * named)
        ax.scatter(
            values[rows],
            rows,
            s=28 if named else 9,
            color=colour(group),
            marker=marker(group),
            linewidths=0,
            zorder=3,
            label="No coalition" if group is None else f"Coalition {group + 1}",
        )
    ax.axvline(0, color=GREY, linewidth=0.6)
    ax.set_xlabel("Fiedler value")
    if 0 < len(report.coalitions) < LONGEST_LEGEND:
        ax.legend(
            fontsize=FONT_SIZE - 1,
            frameon=False,
            handletextpad=0.1,
            labelspacing=0.2,
            markerscale=1 if named else 1.6,
        )
    return ax


def plot_fiedler_seeds(
    vectors: ArrayLike,
    ax: Axes | None = None,
    *,
    agents: Sequence[str] | None = None,
    groups: Groups = (),
) -> Axes:
    """Draw (seeds, agents) Fiedler values: a point for each seed, and a line at each mean.

    An eigenvector's sign is arbitrary, so each seed is flipped to make the first agent positive.
    """
    values = np.asarray(vectors, dtype=float)
    if values.ndim != 2:
        raise ValueError(f"expected (seeds, agents) values, not shape {values.shape}")
    values = np.where(values[:, :1] < 0, -values, values)
    grouping = Grouping.of(values.shape[1], agents, groups)
    group_of = grouping.group_of

    ax = styled(ax)
    offsets = np.linspace(-0.25, 0.25, len(values) + 2)[1:-1]
    for column, agent in enumerate(grouping.agents):
        group = group_of.get(agent)
        ax.scatter(
            column + offsets,
            values[:, column],
            s=20 if len(grouping.agents) <= 30 else 4,
            color=colour(group),
            marker=marker(group),
            linewidths=0,
            alpha=0.8,
        )
        ax.hlines(values[:, column].mean(), column - 0.35, column + 0.35, color=colour(group))
    ax.axhline(0, color=GREY, linewidth=0.6)
    ax.set_ylabel("Fiedler value")
    name_columns(ax, grouping.agents)
    return ax
