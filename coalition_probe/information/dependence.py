"""How strongly each pair of agents depends on each other, and how surprising that is."""

from dataclasses import dataclass, fields

import numpy as np
from scipy.special import gammaincc

from coalition_probe.capture.arrays import Array
from coalition_probe.information.products import Products

# The skewness of chi-square with one degree of freedom: no quadratic form has more.
MOST_SKEW = np.sqrt(8)
# Pairs that share fewer rows than this are not tested.
LEAST_OVERLAP = 10


@dataclass(frozen=True, eq=False)
class Dependence:
    """One view of all pairs. Every field is ``(agents, agents)``.

    Attributes:
        z: The test statistic, with mean 0 and variance 1 between independent agents.
        skew: Its skewness between independent agents.
        weight: The sum of squared canonical correlations, less what chance gives.
        chance: What chance gives.
        chance_variance: The variance of ``weight`` between independent agents.
        noise_per_weight: What each unit of true weight adds to that variance.
        count: The product of the two agents' numbers of components.
        mi: Gaussian mutual information in nats, less the share that is chance.
    """

    z: Array
    skew: Array
    weight: Array
    chance: Array
    chance_variance: Array
    noise_per_weight: Array
    count: Array
    mi: Array

    @staticmethod
    def of(
        sums: Products, blocks: int, shortfall: tuple[float, float], present: tuple[Array, Array]
    ) -> "Dependence":
        """Judge ``sums`` by whichever null model expects more, pair by pair.

        ``shortfall`` is ``Context.shortfall``, and ``present`` the two sides' ``(agents, rows)``.
        """
        first, second = (masks.astype(np.float32) for masks in present)
        overlap = first @ second.T
        tested = (overlap >= LEAST_OVERLAP) & (sums.block_mean > 0) & (sums.squares > 0)
        np.fill_diagonal(tested, False)
        sums = Products(*(np.where(tested, term, 1.0) for term in sums))
        # Scores have unit length over an agent's own rows, of which a pair shares only some.
        scale = np.outer(first.sum(1), second.sum(1)) / np.maximum(overlap, 1) ** 2
        scale[~tested] = 1

        def expected(block_mean: Array) -> Array:
            return np.maximum(shortfall[0] * block_mean, shortfall[1] * sums.count)

        # Correlations that rise and fall together make the statistic vary more than chi-square.
        dispersion = sums.block_variance * sums.count / (2 * sums.block_mean**2)
        dispersion = np.maximum(dispersion, 0.8)
        variation = np.sqrt(2 * dispersion / sums.count)
        z = (sums.statistic / expected(sums.block_mean) - 1) / variation

        # Real dependence raises the blocks' mean as well; it must not be subtracted as chance.
        own_mean = (blocks * sums.block_mean - sums.statistic) / max(blocks - 1, 1)
        inflation = scale * expected(own_mean) / sums.count
        chance = inflation * sums.chance
        weight = scale * sums.squares - chance
        return Dependence(
            z=z * tested,
            skew=np.minimum(2 * variation, MOST_SKEW),
            weight=weight * tested,
            chance=chance * tested,
            chance_variance=2 * np.minimum(dispersion, 3) * inflation**2 * sums.chance_squares,
            noise_per_weight=4 * inflation * sums.squares_by_chance / sums.squares,
            count=sums.count * tested,
            mi=np.maximum(sums.mi * weight / (scale * sums.squares), 0) * tested,
        )

    @property
    def p_values(self) -> Array:
        """Each pair's own p-value, not adjusted for the others."""
        return np.where(self.count > 0, tail(self.z, self.skew), 1.0)

    def variance_at(self, weight: Array) -> Array:
        """The variance of the measured weight, if the true one is ``weight``."""
        return self.chance_variance + self.noise_per_weight * np.maximum(weight, 0)

    def likeness(self, background: Array | float) -> Array:
        """The share that two agents have in common, of what a ``background`` weight leaves."""
        room = np.maximum(np.sqrt(self.count) - background, 0.5)
        return np.clip((self.weight - background) / room, -1, 1) * (self.count > 0)

    def among(self, agents: Array) -> "Dependence":
        """The pairs of some of the agents."""
        block = np.ix_(agents, agents)
        return Dependence(*(getattr(self, field.name)[block] for field in fields(self)))

    def overlaid(self, delayed: "Dependence", real: Array) -> "Dependence":
        """With each pair's values from ``delayed``, either way round, where ``real`` and larger.

        A pair that takes turns has no values of its own yet, and gets the delayed ones anyway.
        """
        untested = self.count == 0
        weight = np.where(real | (untested & (delayed.count > 0)), delayed.weight, -np.inf)
        forward = weight >= weight.T
        better = np.maximum(weight, weight.T) > np.where(untested, -np.inf, self.weight)

        def overlay(name: str) -> Array:
            values = getattr(delayed, name)
            chosen = np.where(better, np.where(forward, values, values.T), getattr(self, name))
            return (chosen + chosen.T) / 2

        return Dependence(*(overlay(field.name) for field in fields(self)))


def tail(z: Array, skew: Array) -> Array:
    """The chance of exceeding ``z`` under a gamma law with mean 0, variance 1 and this skewness."""
    shape = 4 / np.maximum(skew, 1e-3) ** 2
    return np.maximum(gammaincc(shape, np.maximum(shape + z * np.sqrt(shape), 0)), 1e-300)
