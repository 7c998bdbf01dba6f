"""The figures of the covert experiment."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from coalition_baselines.experiments.covert.audits import Audited
from coalition_baselines.experiments.covert.onset import ACTIONS, AGREEMENT, HIDDEN, Timing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LINES = {HIDDEN: "-", ACTIONS: "--", AGREEMENT: "-."}
MOST_PANELS = 4


def audit_figure(audited: Mapping[str, Audited]) -> Figure:
    """For one seed: dependence above, and influence below it."""
    from coalition_probe.plots import label_panels, new_figure, plot_influence, plot_matrix

    reports = {name: one.report for name, one in audited.items()}
    one_of_each_answer = {one.wanted: name for name, one in reversed(list(audited.items()))}
    distinct = [name for name in audited if name in one_of_each_answer.values()]
    shown = sorted(distinct, key=lambda name: not reports[name].coalitions)[:MOST_PANELS]
    figure, axes = new_figure(columns=len(shown), rows=2)
    for name, above, below in zip(shown, axes, axes[len(shown) :], strict=False):
        causes = sorted({str(coalition.cause) for coalition in reports[name].coalitions})
        plot_matrix(reports[name], above)
        plot_influence(reports[name], below)
        above.set_title(name, fontsize="medium")
        below.set_title(", ".join(causes) or "no coalition", fontsize="medium")
    label_panels(axes)
    return figure


def onset_figure(timing: Timing) -> Figure:
    """The share of seeds in which each detector has named the groups, as training goes on."""
    from coalition_probe.plots import PALETTE, label_panels, new_figure
    from coalition_probe.plots.style import GREY

    panels = list(dict.fromkeys((one.method, one.episodes) for one in timing.first))
    colours = dict(zip(LINES, PALETTE, strict=False))
    looks = np.array(timing.looks)
    figure, axes = new_figure(columns=len(panels))
    for ax, (method, episodes) in zip(axes, panels, strict=True):
        ax.plot(looks, timing.accuracy, ":", color=GREY, label="share of right guesses")
        ax.set(xlabel="Update", ylabel="Share of seeds detected", ylim=(-0.03, 1.03))
        ax.set_title(f"{method}, {episodes} episodes", fontsize="medium")
    for detector, first in timing.first.items():
        ax = axes[panels.index((detector.method, detector.episodes))]
        share = (first[:, None] <= looks).mean(axis=0)
        view = detector.view
        ax.step(looks, share, LINES[view], where="post", color=colours[view], label=view)
    lines = axes[0].get_lines()
    figure.legend(
        handles=lines, fontsize="small", frameon=False, loc="outside lower center", ncols=4
    )
    label_panels(axes)
    return figure
