"""Tests of whether sets of agents depend on each other more than a background explains."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, ndtr, ndtri, stdtr

from coalition_probe.capture.arrays import Array
from coalition_probe.information.dependence import tail

# Significance alone finds groups wherever there is enough data: the dependence must also be this
# many times what the background explains.
LEAST_RATIO = 1.2
# The same for one part's tie to the rest of its group, which rests on fewer pairs.
LEAST_LINK_RATIO = 1.1
# The shares of the error rate for a single strong pair, and for many weak pairs together.
PAIR_SHARE, SUM_SHARE = 0.6, 0.3


class Sums(NamedTuple):
    """Sums of z over sets of pairs, and their null moments. The first axis is the view."""

    total: Array
    variance: Array
    third: Array
    level: Array


@dataclass(frozen=True, eq=False)
class Excess:
    """Each pair's dependence above a background, in standard deviations.

    Attributes:
        z: ``(views, agents, agents)``, with a zero diagonal like all such fields.
        skew: The skewness of each z when the background is all there is.
        level: The background itself, in the same standard deviations.
        likeness: How closely two agents' z with any third agent go together, from 0 to 1.
        shares: ``(views,)``, each view's share of the error rate.
        pair_p: ``(agents, agents)``, each pair's p-value, adjusted for all pairs.
        own_error: ``(agents,)``, the relative variance of the agent's part of the background.
        shared_error: ``(agents,)``, that of the part that its whole block shares.
        freedom: The degrees of freedom behind the standard deviations.
        population: How many agents the sets were picked from.
    """

    z: Array
    skew: Array
    level: Array
    likeness: Array
    shares: Array
    pair_p: Array
    own_error: Array
    shared_error: Array
    freedom: float
    population: int

    def among(self, agents: Array) -> "Excess":
        """The pairs of some of the agents."""
        block = (..., *np.ix_(agents, agents))
        pairwise = ("z", "skew", "level", "likeness", "pair_p")
        parts = {name: getattr(self, name)[block] for name in pairwise}
        parts |= {name: getattr(self, name)[agents] for name in ("own_error", "shared_error")}
        return replace(self, **parts)

    def sums(self, first: Array, second: Array) -> Sums:
        """Over the pairs between each set of ``first`` and of ``second``, ``(sets, agents)``."""
        a, b = first.astype(np.float64), second.astype(np.float64)
        total, skews, level = (a @ values @ b.T for values in (self.z, self.skew, self.level))
        (wider_a, longer_a), (wider_b, longer_b) = self._crowding(a), self._crowding(b)
        size_a, size_b = a.sum(axis=1), b.sum(axis=1)
        error = np.add.outer(
            a @ self.own_error / size_a**2 + a @ self.shared_error / size_a / 2,
            b @ self.own_error / size_b**2 + b @ self.shared_error / size_b / 2,
        )
        variance = (size_a * wider_a)[:, :, None] * (size_b * wider_b)[:, None]
        third = skews * longer_a[:, :, None] * longer_b[:, None]
        return Sums(total, *_with_error(variance, third, level**2 * error), level)

    def _crowding(self, sets: Array) -> tuple[Array, Array]:
        """By what factors a set's likeness raises the second and third moments of its sums."""
        sizes = sets.sum(axis=1)
        others = np.clip(((sets @ self.likeness) * sets).sum(axis=2) / sizes, 0, sizes - 1)
        # Members may all be alike in one direction of a typical eight: the worst case for tails.
        longest = np.minimum(1 + np.sqrt(8 * sizes * others), sizes)
        return 1 + others, 1 + others * (1 + longest)

    def p_of(self, sums: Sums, least_ratio: float = LEAST_RATIO) -> Array:
        """The p-values of ``sums``, adjusted for the views alone; 1 below ``least_ratio``."""
        p = self.tail(sums.total / np.sqrt(sums.variance), sums.third / sums.variance**1.5)
        p = np.where(sums.total > (least_ratio - 1) * sums.level, p, 1.0)
        return (p.T / self.shares).T.min(axis=0)

    def tail(self, z: Array, skew: Array) -> Array:
        """The chance of exceeding ``z``, allowing for estimated standard deviations."""
        p = tail(z, skew)
        return p if np.isinf(self.freedom) else stdtr(self.freedom, ndtri(p))

    def link_p(self, first: Array, second: Array, adjusted: bool) -> Array:
        """Whether each set of ``first`` is tied to each of ``second``; ``adjusted`` for choice."""
        p = self.p_of(self.sums(first, second), LEAST_LINK_RATIO)
        if not adjusted:
            return p
        sizes = first.sum(axis=1)[:, None], second.sum(axis=1)
        choices = _choices(self.population, np.minimum(*sizes)) * self.population
        # Between two lone agents the sum is the single pair, which must not be tested twice.
        larger = np.maximum(*sizes)
        return np.where(larger > 1, p * choices / larger / PAIR_SHARE, np.inf)

    def group_p(self) -> float:
        """Whether these agents are tied among themselves, adjusted for every set of their size."""
        size = len(self.pair_p)
        p = self.pair_p.min()
        if size > 2:
            total, third, level = (v.sum(axis=(1, 2)) / 2 for v in (self.z, self.skew, self.level))
            error = 4 * self.own_error.mean() / size + self.shared_error.mean()
            pairs = np.full_like(total, size * (size - 1) / 2)
            together = self.p_of(Sums(total, *_with_error(pairs, third, level**2 * error), level))
            # The factors (size - 1)(size - 2) have reciprocals that sum to 1 over all sizes.
            choices = _choices(self.population, size) * (size - 1) * (size - 2)
            p = min(p, together * choices / SUM_SHARE)
        return float(min(p, 1))

    def stability(self, members: Array) -> float:
        """The estimated chance that, in fresh data, every member again beats every outsider.

        Agents are ranked by their mean z with the members, whose sampling error is known.
        """
        inside = np.isin(np.arange(len(self.pair_p)), members)
        others = len(members) - inside
        crowding = self._crowding(inside[None].astype(np.float64))[0]
        z = self.z[:, :, inside]
        # The variance of a noncentral chi-square grows with its mean.
        variance = (1 + self.skew[:, :, inside] * np.maximum(z, 0)).sum(axis=2) * crowding
        chances = []
        for tie, spread in zip(z.sum(axis=2) / others, np.sqrt(variance) / others, strict=True):
            low, high = ((tie + sign * 5 * spread)[~inside].max() for sign in (-1, 1))
            standard = (np.linspace(low, high, 65)[:, None] - tie) / spread
            best_outsider = ndtr(standard[:, ~inside]).prod(axis=1)
            all_above = ndtr(-standard[:, inside]).prod(axis=1)
            chances.append(np.diff(best_outsider) @ (all_above[1:] + all_above[:-1]) / 2)
        return round(float(max(chances)), 3)


def _with_error(variance: Array, third: Array, error: Array) -> tuple[Array, Array]:
    """Moments with the background's ``error`` added, at the same skewness."""
    return variance + error, third * (1 + error / variance) ** 1.5


def _choices(agents: int, size: Array | int) -> Array:
    """How many sets of this size there are, capped where every p-value underflows anyway."""
    logarithm = gammaln(agents + 1) - gammaln(size + 1) - gammaln(agents - size + 1)
    return np.exp(np.minimum(logarithm, 600))
