"""What agents would share if they formed no coalition: nothing, or one common drive."""

from dataclasses import replace

import numpy as np
from scipy.sparse.csgraph import connected_components

from coalition_probe.capture.arrays import Array
from coalition_probe.graph.excess import LEAST_RATIO, PAIR_SHARE, Excess
from coalition_probe.information.dependence import MOST_SKEW, Dependence
from coalition_probe.information.evidence import Evidence

NULL_ACCURACY = 0.1
# Networks that share an input overlap unevenly by chance. For two random 8-dimensional subspaces
# the overlap varies by at most sqrt(2 / 64) = 0.18 of itself. Small groups have too few pairs to
# measure that, so a slightly lower figure is averaged in, with the weight of a few pairs.
PRIOR_SCATTER, PRIOR_PAIRS = 0.15, 6
# Agents that follow a drive closely also share its harmonics. Their dependence on each other then
# grows as up to this power of their lead over the rest, where a linear drive would give 1.
CORE_POWER = 2.5
# A few agents this many times closer to each other than any outsider is to them are a coalition,
# although a drive that only they follow closely would look the same.
GAP, FEW = 3.0, 1 / 3


def above_nothing(evidence: Evidence) -> Excess:
    """The excess over independence, among the agents that were tested."""
    views = [view.among(evidence.tested) for view in evidence.views.values()]
    p_values = evidence.p_values[np.ix_(evidence.tested, evidence.tested)]
    agents = len(p_values)
    pairs = ~np.eye(agents, dtype=bool)
    return Excess(
        z=np.array([view.z - _margin(view, len(evidence.features.rows)) for view in views]),
        skew=np.array([view.skew * pairs for view in views]),
        # Through LEAST_RATIO, this disregards a mean z that the null model's own error could give.
        level=np.array([NULL_ACCURACY / (LEAST_RATIO - 1) * pairs for _ in views]),
        likeness=np.array([_likeness(view, 0.0) for view in views]),
        shares=evidence.shares,
        pair_p=p_values * pairs.sum() / 2 / PAIR_SHARE,
        own_error=np.zeros(agents),
        shared_error=np.zeros(agents),
        freedom=np.inf,
        population=agents,
    )


def _margin(view: Dependence, rows: int) -> Array:
    """How far z may be too high when the rows are worth far fewer independent ones.

    It is too little to matter for one pair, but it would add up over many.
    """
    worth = view.count / np.maximum(view.chance * rows, 1e-12)
    return 1.5 * np.clip(0.9 - worth, 0, 1) * (view.count > 0)


class Drive:
    """One common drive of uneven strength, under which ``weight[i, j]`` is ``a[i] * a[j]``."""

    def __init__(self, view: Dependence) -> None:
        self.view = view
        self.pairs = ~np.eye(len(view.weight), dtype=bool)
        # Adding the noise floor keeps the fit steady where there is hardly any drive.
        self.floor = float(np.median(np.sqrt(view.chance_variance[self.pairs])))
        self.weight = (view.weight + self.floor) * self.pairs

    def excess(self, labels: Array, *, scatter: bool = True) -> Excess:
        """The excess over the drive, as fitted to the pairs whose ``labels`` differ.

        Without ``scatter`` only sampling noise counts, which proposes groups but proves none.
        """
        view, across = self.view, labels[:, None] != labels
        expected, yardsticks = self._expected(labels, across)
        drive = np.maximum(expected - self.floor, 0)
        variance = view.variance_at(drive)
        freedom = np.inf
        if scatter:
            unit = drive**2 * np.median(view.count[self.pairs]) / np.maximum(view.count, 1)
            free_pairs = max(across.sum() / 2 - len(labels), 0)
            spread = _scatter(
                (self.weight - expected)[across], variance[across], unit[across], free_pairs
            )
            variance = variance + spread * unit
            share = np.mean((spread * unit / variance)[self.pairs])
            freedom = (free_pairs + PRIOR_PAIRS) / max(share, 1e-3) ** 2

        deviation = np.sqrt(variance)
        z = (self.weight - expected) / deviation * self.pairs * (view.count > 0)
        level = expected / deviation * self.pairs
        shared_error = np.zeros(len(labels))
        for members, pairs in yardsticks:
            shared_error[members] = 1 / max(np.square(level[pairs]).sum() / 2, 1)
        excess = Excess(
            z=z[None],
            skew=np.minimum(3 * deviation / (expected + view.chance), MOST_SKEW)[None]
            * self.pairs,
            level=level[None],
            likeness=_likeness(view, drive)[None] * ~across,
            shares=np.ones(1),
            pair_p=np.ones_like(z),
            own_error=1 / np.maximum((level**2 * across).sum(axis=1), 1),
            shared_error=shared_error,
            freedom=freedom,
            population=len(labels),
        )
        error = np.add.outer(excess.own_error, excess.own_error) + np.minimum.outer(
            shared_error, shared_error
        )
        large = z > (LEAST_RATIO - 1) * level
        pair_p = np.ones_like(z)
        pair_p[large] = excess.tail(
            (z / np.sqrt(1 + level**2 * error))[large], excess.skew[0][large]
        )
        return replace(excess, pair_p=pair_p * self.pairs.sum() / 2 / PAIR_SHARE)

    def _expected(self, labels: Array, across: Array) -> tuple[Array, list[tuple[Array, Array]]]:
        """The fitted weights; and for each block, the outsiders' pairs that set their scale."""
        loadings = self._loadings(across)
        expected = self._curved(loadings, across)
        names, sizes = np.unique(labels, return_counts=True)
        yardsticks = []
        for name in names[sizes > 1]:
            inside = labels == name
            outside = np.outer(~inside, ~inside)
            pairs = outside & (across if len(names) > 2 else self.pairs)
            if self._towers(inside):
                expected[np.ix_(inside, inside)] = self._nearest(inside)
                continue
            yardsticks.append((inside, pairs))
            if len(names) > 2 and np.count_nonzero(sizes > 1) > 1:
                continue
            among_rest = max(self.weight[pairs].mean(), self.floor) if pairs.any() else self.floor
            factor = 1.0
            if len(names) == 2:
                # The pairs across two sides fix only the product of their loadings.
                factor = loadings[~inside].mean() ** 2 / among_rest
            if np.count_nonzero(sizes > 1) == 1:
                lead = self.weight[np.ix_(inside, ~inside)].mean() / among_rest
                lead *= loadings[~inside].mean() / loadings[~inside].max()
                factor *= max(lead, 1) ** (CORE_POWER - 1)
            expected[np.ix_(inside, inside)] *= factor
        return expected, yardsticks

    def _curved(self, loadings: Array, across: Array) -> Array:
        """The fit with Tukey's one further term, by which strong followers may gain on each other."""
        levels = np.log(loadings) - np.log(loadings).mean()
        bend = np.outer(levels, levels)
        expected = np.outer(loadings, loadings)
        if np.ptp(levels) < np.log(LEAST_RATIO) or across.sum() < 4 * len(levels):
            return expected
        curvature = 0.0
        for _ in range(5):
            # The part of the term that the loadings cannot absorb, by weighted double centring.
            weights = expected * across
            means = (weights * bend).sum(axis=1) / weights.sum(axis=1)
            free = bend - means[:, None] - means + np.average(bend, weights=weights)
            step = ((self.weight - expected) * across * bend).sum() / (weights * free**2).sum()
            if not (curvature := np.clip(curvature + step, 0, 3 / np.ptp(levels))):
                break
            shape = np.exp(curvature * bend)
            loadings = self._loadings(across, shape)
            expected = np.outer(loadings, loadings) * shape
        return expected

    def _loadings(self, across: Array, shape: Array | float = 1.0) -> Array:
        """Loadings whose products, times ``shape``, add up to each agent's total weight across."""
        totals = np.maximum((self.weight * across).sum(axis=1), self.floor * across.sum(axis=1) / 2)
        mask = across * shape
        loadings = np.sqrt(totals / mask.sum(axis=1))
        for _ in range(40):
            loadings = np.sqrt(loadings * totals / (mask @ loadings))
        return loadings

    def towering(self) -> list[Array]:
        """The blocks that ``GAP`` makes coalitions. A fit to all pairs would absorb them."""
        typical = np.maximum(np.median(self.weight, axis=1), self.floor)
        strong = self.weight > GAP * np.maximum.outer(typical, typical)
        _, labels = connected_components(strong, directed=False)
        sets = (labels == name for name in np.flatnonzero(np.bincount(labels) > 1))
        return [np.flatnonzero(inside) for inside in sets if self._towers(inside)]

    def _towers(self, inside: Array) -> bool:
        return bool(inside.mean() <= FEW and self._within(inside) > GAP * self._nearest(inside))

    def _nearest(self, inside: Array) -> float:
        """The mean weight with the block of the outsider who is closest to it."""
        return float(max(self.weight[inside][:, ~inside].mean(axis=0).max(), self.floor))

    def stands_apart(self, inside: Array, labels: Array) -> bool:
        """Whether a block's members are closer to each other than to the rest."""
        lead = self._lead(inside)
        needed = np.log(LEAST_RATIO)
        size, rest = inside.sum(), (~inside).sum()
        if size == 2:
            # One link of a chain or a ring is no pair: its neighbours stand out as it does.
            residuals = (self.weight - self._expected(labels, labels[:, None] != labels)[0])[inside]
            if 2 * residuals[:, ~inside].max() > residuals[:, inside].max():
                return False
        if rest > 1 and len(np.unique(labels[~inside])) == 1:
            # Two blocks contrast even if just one is real and the other follows the drive more
            # closely. This one's lead must be its fair part, or more than uneven loadings give.
            fair = self._lead(~inside) * size / (size + 2 * rest)
            loadings = np.log(self._loadings(labels[:, None] != labels))
            uneven = 2.5 * loadings[inside].std(ddof=1) * np.sqrt(1 / size + 1 / rest)
            needed = max(needed, min(fair, uneven))
        return bool(lead > needed)

    def _lead(self, inside: Array) -> float:
        """The logarithm of a block's mean weight within over its mean weight with the rest."""
        across = self.weight[np.ix_(inside, ~inside)].mean()
        return float(np.log(max(self._within(inside), self.floor) / max(across, self.floor)))

    def _within(self, inside: Array) -> float:
        return float(self.weight[inside][:, inside].sum() / inside.sum() / (inside.sum() - 1))


def _scatter(residuals: Array, noise: Array, unit: Array, free_pairs: float) -> float:
    """The variance of the residuals beyond ``noise``, as a multiple of ``unit``."""
    measured = 0.0
    if free_pairs and unit.any():
        precision = 1 / (noise + PRIOR_SCATTER**2 * unit)
        squares = residuals**2 * len(residuals) / 2 / free_pairs
        measured = max(precision @ (squares - noise), 0) / (precision @ unit)
    return (free_pairs * measured + PRIOR_PAIRS * PRIOR_SCATTER**2) / (free_pairs + PRIOR_PAIRS)


def _likeness(view: Dependence, drive: Array | float) -> Array:
    """The share of what the drive leaves of two agents that they have in common."""
    room = np.maximum(np.sqrt(view.count) - drive, 0.5)
    return np.clip((view.weight - drive) / room, -1, 1) * (view.count > 0)
