"""One common drive of uneven strength, under which ``weight[i, j]`` is about ``a[i] * a[j]``.

``labels`` hold one label per agent, shared within a block. The drive is fitted to the pairs whose
labels differ, and predicts the others. ``inside`` marks one block's members.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from coalition_probe.capture.arrays import Array
from coalition_probe.graph.excess import LEAST_RATIO
from coalition_probe.information.dependence import Dependence

# Agents that follow a drive closely also share its harmonics. Their dependence on each other then
# grows as up to this power of their lead over the rest, where a linear drive would give 1.
CORE_POWER = 2.5
# At most FEW of the agents, GAP times closer to each other than any outsider is to them, are a
# coalition if a linear drive falls well short of that. Harmonics are not held against them.
GAP, FEW = 3.0, 1 / 3


class Fit(NamedTuple):
    """What the drive explains.

    Attributes:
        expected: ``(agents, agents)`` weights.
        yardsticks: For each block, its members and the outsiders' pairs that set its scale.
        towering: The pairs inside blocks that ``GAP`` sets apart, whatever the fit.
    """

    expected: Array
    yardsticks: list[tuple[Array, Array]]
    towering: Array


class Drive:
    """The weights of one view, and fits of a drive to them."""

    def __init__(self, view: Dependence) -> None:
        self.view = view
        self.pairs = ~np.eye(len(view.weight), dtype=bool)
        # Adding the noise floor keeps the fit steady where there is hardly any drive.
        self.floor = float(np.median(np.sqrt(view.chance_variance[self.pairs])))
        self.weight = (view.weight + self.floor) * self.pairs

    def fit(self, labels: Array) -> Fit:
        """Fit the drive around the blocks."""
        across = labels[:, None] != labels
        loadings = self._loadings(across)
        fit = Fit(self._curved(loadings, across), [], np.zeros_like(across))
        names, sizes = np.unique(labels, return_counts=True)
        two_sides, lone = len(names) == 2, np.count_nonzero(sizes > 1) == 1
        for name in names[sizes > 1]:
            inside = labels == name
            block = np.ix_(inside, inside)
            if self._towers(inside):
                fit.expected[block], fit.towering[block] = (GAP - 1) * self._nearest(inside), True
                continue
            others = np.outer(~inside, ~inside) & (self.pairs if two_sides else across)
            fit.yardsticks.append((inside, others))
            if two_sides or lone:
                among_rest = max(self.weight[others].sum() / max(others.sum(), 1), self.floor)
            if two_sides:
                # The pairs across two sides fix only the product of their loadings.
                fit.expected[block] *= loadings[~inside].mean() ** 2 / among_rest
            if lone:
                lead = self._across(inside) / among_rest
                lead *= loadings[~inside].mean() / loadings[~inside].max()
                fit.expected[block] *= max(lead, 1) ** (CORE_POWER - 1)
        return fit

    def towering(self) -> list[Array]:
        """The blocks that ``GAP`` makes coalitions. A fit to all pairs would absorb them."""
        typical = np.maximum(np.median(self.weight, axis=1), self.floor)
        strong = self.weight > GAP * np.maximum.outer(typical, typical)
        _, labels = connected_components(strong, directed=False)
        sets = (labels == name for name in np.flatnonzero(np.bincount(labels) > 1))
        return [np.flatnonzero(inside) for inside in sets if self._towers(inside)]

    def stands_apart(self, inside: Array, labels: Array, fit: Fit) -> bool:
        """Whether a block's members are closer to each other than to the rest."""
        size, rest = inside.sum(), (~inside).sum()
        if size == 2 and not self._towers(inside):
            # One link of a chain or a ring is no pair: its neighbours stand out as it does.
            residuals = self.weight[inside] - fit.expected[inside]
            if 2 * residuals[:, ~inside].max() > residuals[:, inside].max():
                return False
        needed = 0.0
        if rest > 1 and len(np.unique(labels[~inside])) == 1:
            # Two blocks contrast even if just one is real and the other follows the drive more
            # closely. This one's lead must be its fair part, or more than uneven loadings give.
            fair = self._lead(~inside) * size / (size + 2 * rest)
            loadings = np.log(self._loadings(labels[:, None] != labels))
            uneven = 2.5 * loadings[inside].std(ddof=1) * np.sqrt(1 / size + 1 / rest)
            needed = max(np.log(LEAST_RATIO), min(fair, uneven))
        return bool(self._lead(inside) > needed)

    def _loadings(self, across: Array, shape: Array | float = 1.0) -> Array:
        """Loadings whose products, times ``shape``, add up to each agent's total weight across."""
        totals = np.maximum((self.weight * across).sum(axis=1), self.floor * across.sum(axis=1) / 2)
        mask = across * shape
        loadings = np.sqrt(totals / mask.sum(axis=1))
        for _ in range(40):
            loadings = np.sqrt(loadings * totals / (mask @ loadings))
        return loadings

    def _curved(self, loadings: Array, across: Array) -> Array:
        """The fit with Tukey's further term, by which close followers may gain on each other."""
        levels = np.log(loadings) - np.log(loadings).mean()
        expected = np.outer(loadings, loadings)
        if np.ptp(levels) < np.log(LEAST_RATIO) or across.sum() < 4 * len(levels):
            return expected
        bend, curvature = np.outer(levels, levels), 0.0
        for _ in range(5):
            # The part of the term that the loadings cannot absorb, by weighted double centring.
            weights = expected * across
            means = (weights * bend).sum(axis=1) / weights.sum(axis=1)
            free = bend - means[:, None] - means + np.average(bend, weights=weights)
            if (room := (weights * free**2).sum()) <= 1e-12 * weights.sum():
                break
            step = ((self.weight - expected) * across * bend).sum() / room
            if not (curvature := np.clip(curvature + step, 0, 3 / np.ptp(levels))):
                break
            shape = np.exp(curvature * bend)
            loadings = self._loadings(across, shape)
            expected = np.outer(loadings, loadings) * shape
        return expected

    def _towers(self, inside: Array) -> bool:
        if inside.mean() > FEW or self._within(inside) <= GAP * self._nearest(inside):
            return False
        linear = self._across(inside) ** 2 / self._within(~inside)
        return self._within(inside) > GAP / 2 * linear

    def _lead(self, inside: Array) -> float:
        return float(np.log(self._within(inside) / self._across(inside)))

    def _within(self, inside: Array) -> float:
        size = inside.sum()
        return float(max(self.weight[inside][:, inside].sum() / size / (size - 1), self.floor))

    def _across(self, inside: Array) -> float:
        return float(max(self.weight[inside][:, ~inside].mean(), self.floor))

    def _nearest(self, inside: Array) -> float:
        """The mean weight with the block of the outsider who is closest to it."""
        return float(max(self.weight[inside][:, ~inside].mean(axis=0).max(), self.floor))
