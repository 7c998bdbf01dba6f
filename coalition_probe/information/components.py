"""One agent's layer, reduced to a few components that no unit's scale or outlier can dominate."""

from functools import lru_cache
from typing import Any

import numpy as np
from numba import njit
from scipy.special import ndtri

from coalition_probe.capture.arrays import Array, to_numbers

# Values are ranked against at most this many rows, which keeps the work linear in the samples.
REFERENCE_ROWS = 2048
# Rows ranked in one go: few enough to stay in the cache while their units are read one by one.
BATCH_ROWS = 16_384
# In units of one normal score's variance. Anything fainter is the rounding of the ranks.
FAINTEST_COMPONENT = 1e-3
# Wider layers are reduced by a randomized SVD, whose cost is linear in the width.
EXACT_WIDTH = 256


def principal_scores(values: Any, count: int, *, seed: int = 0) -> Array:
    """``(samples, units)`` as ``(samples, at most count)`` uncorrelated, unit-variance scores."""
    scores = normal_scores(to_numbers(values, "values"))
    # Means down narrow columns are several times faster as a product than by `mean`.
    mean = np.full(len(scores), 1 / len(scores), np.float32)
    components = principal_components(scores - mean @ scores, count, seed)
    return components / np.sqrt(mean @ np.square(components))


def normal_scores(values: Array) -> Array:
    """Each unit's values as the normal quantiles of their ranks, in float32. Ties share a score."""
    values = values if values.dtype == np.float32 else values.astype(np.float64, copy=False)
    reference = values
    if len(values) > REFERENCE_ROWS:
        # Not a regular stride, which could fall on the same step of every episode.
        rows = np.random.default_rng(0).choice(len(values), REFERENCE_ROWS, replace=False)
        reference = values[rows]
    size = len(reference)
    ladder = np.full((values.shape[1], size + 1), np.inf, values.dtype)
    ladder[:, :size] = reference.T
    ladder.sort(axis=1)
    return _look_up(np.ascontiguousarray(values), ladder, _quantiles(size))


@lru_cache(maxsize=8)
def _quantiles(size: int) -> Array:
    """The normal quantile of every whole and half rank among ``size`` values."""
    return ndtri((np.arange(2 * size + 1) + 1) / (2 * size + 2)).astype(np.float32)


@njit(cache=True, nogil=True)
def _look_up(values: Array, ladder: Array, quantiles: Array) -> Array:
    """``quantiles[rungs below + rungs not above]`` for each value, on its own unit's ladder.

    A grid over the ladder's range leaves the binary search only a rung or two to tell apart.
    """
    samples, units = values.shape
    size = ladder.shape[1] - 1
    scores = np.empty((samples, units), np.float32)
    cells = 2 * size
    first, ends = np.empty(cells + 1, np.uint32), np.empty(size + 1, np.uint32)
    for start in range(0, samples, BATCH_ROWS):
        for unit in range(units):
            rungs = ladder[unit]
            bottom, top = np.float64(rungs[size // 64]), np.float64(rungs[size - 1 - size // 64])
            scale = (cells - 1) / (top - bottom) if 1e-300 < top - bottom < np.inf else 1e-300
            first[:], end = size, size
            for rung in range(size - 1, -1, -1):
                end = end if rungs[rung] == rungs[rung + 1] else rung + 1
                ends[rung] = end
                first[_cell((rungs[rung] - bottom) * scale, cells)] = rung
            for cell in range(cells - 1, -1, -1):
                first[cell] = min(first[cell], first[cell + 1])
            for row in range(start, min(start + BATCH_ROWS, samples)):
                value = values[row, unit]
                cell = _cell((value - bottom) * scale, cells)
                low, high = first[cell], first[cell + 1]
                while rungs[low] < value:
                    middle = (low + high) >> 1
                    if rungs[middle] < value:
                        low = ends[middle]
                    else:
                        low, high = ends[low], np.uint32(middle)
                scores[row, unit] = quantiles[low + (ends[low] if rungs[low] == value else low)]
    return scores


@njit(cache=True, nogil=True)
def _cell(place: float, cells: int) -> int:
    return int(min(max(place, 0), cells - 1))


def principal_components(
    centred: Array, count: int, seed: int, faintest: float = FAINTEST_COMPONENT
) -> Array:
    """Up to ``count`` components of centred ``(samples, units)``, largest first, not rescaled."""
    if centred.shape[1] <= EXACT_WIDTH:
        variances, axes = np.linalg.eigh((centred.T @ centred).astype(np.float64) / len(centred))
        variances, axes = variances[::-1][:count], axes[:, ::-1][:, :count]
    else:
        from sklearn.utils.extmath import randomized_svd

        _, spreads, rows = randomized_svd(centred, count, n_iter=4, random_state=seed)
        variances, axes = spreads**2 / len(centred), rows.T
    kept = variances > max(faintest, 1e-5 * variances[0])
    return centred @ axes[:, kept].astype(np.float32)
