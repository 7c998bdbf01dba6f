"""Figures. Each function draws on the axis it is given, or on a new one, and returns the axis.

Importing this package loads matplotlib, and changes none of its settings.
"""

from coalition_probe.plots.fiedler import plot_fiedler, plot_fiedler_seeds
from coalition_probe.plots.influence import plot_influence
from coalition_probe.plots.layers import plot_layer_sweep
from coalition_probe.plots.matrix import plot_matrix
from coalition_probe.plots.membership import plot_membership
from coalition_probe.plots.style import PALETTE, label_panels, new_figure
from coalition_probe.plots.tree import plot_tree

__all__ = [
    "PALETTE",
    "label_panels",
    "new_figure",
    "plot_fiedler",
    "plot_fiedler_seeds",
    "plot_influence",
    "plot_layer_sweep",
    "plot_matrix",
    "plot_membership",
    "plot_tree",
]
