"""Our versions of the paper's figures 7-10, with both mentions and the controls added."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from coalition_baselines.experiments.llm.printed import CONDITIONS
from coalition_baselines.language.arms import ARMS, MENTIONS, TRAINED
from coalition_baselines.language.published import Condition
from coalition_probe.report.plain import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# For each figure, its conditions and the split that colours the roles in each.
PANELS = {
    "figure7": {"modular": "teams", "integrated": "teams"},
    "figure8": {"phase_1": "teams", "phase_2": "new"},
    "figure9": {"implicit_modular": "teams", "implicit_integrated": "teams"},
    "figure10": {"aligned": "labels", "dissociated": "labels", "interaction_only": "interactions"},
}

# Greys for the controls, so that they are not taken for teams.
_ARM_COLOURS = ("#009E73", "#404040", "#8C8C8C", "#CCCCCC")


def draw(stem: str, conditions: dict[str, Condition], source: str) -> Figure:
    """A row per mention: each condition's Fiedler values, then how often each arm finds a split."""
    from coalition_probe.plots import label_panels, new_figure, plot_fiedler_seeds
    from coalition_probe.plots.style import FONT_SIZE

    panels = PANELS[stem]
    columns = len(panels) + 1
    figure, axes = new_figure(columns, len(MENTIONS), size=(3.1 * columns, 5.4))
    for row, reading in enumerate(MENTIONS):
        *own, summary = axes[row * columns : (row + 1) * columns]
        for ax, (name, split) in zip(own, panels.items(), strict=True):
            prompt_set = conditions[name].prompt_set
            vectors = conditions[name].results[reading.mention, TRAINED].vectors
            plot_fiedler_seeds(
                vectors, ax, agents=prompt_set.roles, groups=prompt_set.splits[split]
            )
            verdict = conditions[name].verdict(reading.mention)
            ax.set_title(f"{CONDITIONS[name].title}, {reading}\n{verdict}", fontsize=FONT_SIZE + 1)
            ax.set(ylim=(-1, 1), xlabel=f"Role, marked by {split}" + " teams" * (split == "new"))
        _recovery(summary, {name: conditions[name] for name in panels}, reading.mention)
    label_panels(axes)
    figure.legend(
        *summary.get_legend_handles_labels(),
        loc="outside lower right",
        ncols=len(ARMS),
        fontsize=FONT_SIZE,
        frameon=False,
    )
    figure.suptitle(printable(source), fontsize=FONT_SIZE + 2, parse_math=False)
    return figure


def _recovery(ax: Axes, conditions: dict[str, Condition], mention: str) -> None:
    scored = [(name, split) for name, c in conditions.items() for split in c.prompt_set.splits]
    height = 0.7 / len(ARMS)
    for number, (arm, colour) in enumerate(zip(ARMS, _ARM_COLOURS, strict=True)):
        found = np.array(
            [
                conditions[name]
                .results[mention, arm]
                .found(conditions[name].prompt_set.splits[split])
                for name, split in scored
            ]
        )
        places = np.arange(len(scored)) + (number - (len(ARMS) - 1) / 2) * height
        # The edge keeps a bar of length zero in sight.
        ax.barh(places, found.sum(axis=1), height * 0.8, color=colour, ec=colour, label=arm)
    gap = "\n" if len(scored) <= 4 else " "
    labels = [f"{CONDITIONS[name].title}:{gap}{split}" for name, split in scored]
    seeds = found.shape[1]
    ax.set_yticks(range(len(scored)), labels)
    ax.locator_params(axis="x", integer=True)
    ax.set(xlim=(-0.02 * seeds, seeds), xlabel=f"Seeds that find the split, of {seeds}")
    ax.invert_yaxis()
