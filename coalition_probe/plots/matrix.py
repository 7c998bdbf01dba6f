"""The dependence matrix, ordered by coalition."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from numpy.typing import ArrayLike

from coalition_probe.plots.grouping import Grouping, Groups
from coalition_probe.plots.style import FONT_SIZE, INK, colour, name_rows, styled
from coalition_probe.report.model import Report

# Nats. Stretched over the whole colour scale, mere noise would look like structure.
NOISE_SCALE = 0.1


def plot_matrix(
    source: Report | ArrayLike,
    ax: Axes | None = None,
    *,
    agents: Sequence[str] | None = None,
    groups: Groups = (),
    label: str = "Mutual information (nats)",
    vmax: float | None = None,
) -> Axes:
    """Draw a report's matrix, or any (agents, agents) matrix, with each coalition as a block.

    Args:
        agents: Names for the rows of a bare matrix.
        groups: Groups of those names, to order a bare matrix by.
        label: What the colours measure.
        vmax: The top of the colour scale, to compare panels. By default, the largest entry.
    """
    if isinstance(source, Report):
        if vmax is None and source.verdict == "independent":
            vmax = max(source.mi.max(), NOISE_SCALE)
        agents, groups, source = source.agents, groups or source.coalitions, source.mi
    matrix = np.asarray(source, dtype=float)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"expected a square matrix, not one of shape {matrix.shape}")
    grouping = Grouping.of(len(matrix), agents, groups)
    rows = grouping.rows
    shown = np.ma.masked_where(np.eye(len(matrix), dtype=bool), matrix[np.ix_(rows, rows)])

    ax = styled(ax)
    image = ax.imshow(
        shown,
        cmap=colormaps["bone_r"].with_extremes(bad="white"),
        vmin=0,
        vmax=vmax or (np.ma.masked_invalid(shown).filled(0).max() or 1),
        interpolation="nearest",
    )
    bar = ax.figure.colorbar(image, cax=ax.inset_axes((1.04, 0, 0.045, 1)))
    bar.set_label(label, fontsize=FONT_SIZE)
    bar.ax.tick_params(labelsize=FONT_SIZE - 1)
    bar.ax.spines[:].set_linewidth(0.5)
    ax.spines[:].set(visible=True, linewidth=0.5, color=INK)

    if name_rows(ax, grouping.ordered):
        names = ax.get_yticklabels()
        texts = [name.get_text() for name in names]
        rotation = 90 if max(map(len, texts)) > 2 else 0
        ax.set_xticks(range(len(texts)), texts, fontsize=names[0].get_fontsize(), rotation=rotation)
        ax.tick_params(axis="x", length=0)
    else:
        ax.set_xticks([])
        grouping.name_groups(ax)
    _outline(ax, grouping)
    return ax


def _outline(ax: Axes, grouping: Grouping) -> None:
    position = {agent: index for index, agent in enumerate(grouping.ordered)}
    width = 1.6 if len(position) <= 50 else 0.9
    for index, group in enumerate(grouping.coalitions):
        for depth, part in group.walk():
            start, size = min(position[agent] for agent in part.members) - 0.5, len(part.members)
            line = width if depth == 0 else width / 2
            box = Rectangle((start, start), size, size, fill=False, clip_on=False, zorder=3)
            box.set(edgecolor=colour(index), linewidth=line)
            ax.add_patch(box)
