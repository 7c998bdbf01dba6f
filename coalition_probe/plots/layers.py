"""Evidence for coalitions, layer by layer."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from coalition_probe.plots.style import FONT_SIZE, GREY, INK, PALETTE, name_columns, styled
from coalition_probe.report.model import Report

if TYPE_CHECKING:
    from coalition_probe.analysis.layers import LayerSweep


def plot_layer_sweep(sweep: LayerSweep, ax: Axes | None = None) -> Axes:
    """Draw each layer's mean dependence within and across its first cut.

    Some cut always exists, so the gap alone proves nothing: the layers in which a coalition is
    significant, after adjusting for their number, are shaded, and the best is starred.
    """
    layers = list(sweep.reports)
    within, across = np.transpose([_within_and_across(report) for report in sweep.reports.values()])

    ax = styled(ax)
    size = 4 if len(layers) <= 40 else 0
    ax.plot(within, "o-", color=PALETTE[0], markersize=size, linewidth=1.2, label="Within the cut")
    ax.plot(across, "s--", color=GREY, markersize=size * 0.8, linewidth=1.2, label="Across it")
    found = [index for index, layer in enumerate(layers) if sweep.reports[layer].coalitions]
    for index in found:
        label = "Coalitions found" if index == found[0] else None
        ax.axvspan(
            index - 0.5, index + 0.5, 0, 0.8, color=PALETTE[3], alpha=0.2, linewidth=0, label=label
        )
    if sweep.best is not None:
        best = layers.index(sweep.best)
        ax.plot(best, within[best], "*", color=INK, markersize=10, label="Best layer")
    name_columns(ax, layers)
    ax.set(xlabel="Layer", ylabel="Mean mutual information (nats)")
    ax.set_ylim(0, 1.25 * ax.get_ylim()[1])
    ax.legend(fontsize=FONT_SIZE - 1, frameon=False, ncols=2, loc="upper center")
    return ax


def _within_and_across(report: Report) -> tuple[float, float]:
    first, second = np.triu_indices(len(report.agents), 1)
    side = np.asarray(report.cut.side)
    weights, same = report.mi[first, second], side[first] == side[second]
    within, across = (
        part.mean() if part.size else np.nan for part in (weights[same], weights[~same])
    )
    return within, across
