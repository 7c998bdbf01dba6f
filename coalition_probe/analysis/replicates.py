"""Uncertainty across seeds, as the paper reports it (section 3.5)."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtr

from coalition_probe.capture.arrays import Array


def bootstrap_interval(
    values: ArrayLike, *, level: float = 0.95, resamples: int = 10_000, seed: int = 0
) -> tuple[float, float]:
    """The percentile bootstrap interval for the mean of one value per seed."""
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, not {level}")
    sample = _one_per_seed(values)
    means = np.random.default_rng(seed).choice(sample, (resamples, len(sample))).mean(axis=1)
    low, high = np.quantile(means, [(1 - level) / 2, (1 + level) / 2])
    return float(low), float(high)


def paired_t_test(first: ArrayLike, second: ArrayLike) -> tuple[float, float]:
    """``(t, two-sided p)`` for matched values. Both are NaN for one pair, or for equal inputs."""
    a, b = _one_per_seed(first), _one_per_seed(second)
    if len(a) != len(b):
        raise ValueError(f"paired values must be equally many, not {len(a)} and {len(b)}")
    differences = a - b
    with np.errstate(divide="ignore", invalid="ignore"):
        t = differences.mean() / np.sqrt(differences.var() / (len(a) - 1))
    return float(t), float(2 * stdtr(len(a) - 1, -abs(t)))


def _one_per_seed(values: ArrayLike) -> Array:
    sample = np.asarray(values, np.float64)
    if sample.ndim != 1 or not sample.size:
        raise ValueError(f"expected one value per seed, not an array of shape {sample.shape}")
    return sample
