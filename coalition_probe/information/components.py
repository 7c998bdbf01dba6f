"""One agent's layer, reduced to a few components that no unit's scale or outlier can dominate."""

from typing import Any

import numpy as np
from numba import njit
from scipy.special import ndtri

from coalition_probe.capture.arrays import Array, to_numbers

# Values are ranked against at most this many rows, which keeps the work linear in the samples.
REFERENCE_ROWS = 2047
# In units of one normal score's variance. Anything fainter is the rounding of the ranks.
FAINTEST_COMPONENT = 1e-3
# Wider layers are reduced by a randomized SVD, whose cost is linear in the width.
EXACT_WIDTH = 256


def principal_scores(values: Any, count: int, *, seed: int = 0) -> Array:
    """``(samples, units)`` as ``(samples, at most count)`` uncorrelated, unit-variance scores."""
    scores = normal_scores(to_numbers(values, "values"))
    components = principal_components(scores - scores.mean(axis=0), count, seed)
    return components / np.sqrt(np.mean(np.square(components), axis=0))


def normal_scores(values: Array) -> Array:
    """Each unit's values as the normal quantiles of their ranks, in float32. Ties share a score."""
    values = values if values.dtype == np.float32 else values.astype(np.float64, copy=False)
    reference = values
    if len(values) > REFERENCE_ROWS:
        # Not a regular stride, which could fall on the same step of every episode.
        rows = np.random.default_rng(0).choice(len(values), REFERENCE_ROWS, replace=False)
        reference = values[rows]
    size = len(reference)
    # Padding to one less than a power of two lets the search run without branches.
    ladder = np.full((values.shape[1], 2 ** size.bit_length()), np.inf, values.dtype)
    ladder[:, :size] = reference.T
    ladder.sort(axis=1)
    quantiles = ndtri((np.arange(2 * size + 1) + 1) / (2 * size + 2)).astype(np.float32)
    return _look_up(np.ascontiguousarray(values), ladder, size, quantiles)


@njit(cache=True, nogil=True)
def _look_up(values: Array, ladder: Array, size: int, quantiles: Array) -> Array:
    """``quantiles[rungs below + rungs not above]`` for each value, on its own unit's ladder."""
    samples, units = values.shape
    scores = np.empty((samples, units), np.float32)
    ends = np.empty(ladder.shape[1], np.uint32)
    batch = np.empty(4 * ladder.shape[1], values.dtype)
    below = np.empty(len(batch), np.uint32)
    for start in range(0, samples, len(batch)):
        count = min(len(batch), samples - start)
        for unit in range(units):
            rungs = ladder[unit]
            end = size
            for rung in range(size - 1, -1, -1):
                end = end if rungs[rung] == rungs[rung + 1] else rung + 1
                ends[rung] = end
            for k in range(count):
                batch[k], below[k] = values[start + k, unit], 0
            step = np.uint32(len(rungs) // 2)
            while step:
                for k in range(count):
                    below[k] += step * (rungs[below[k] + step - np.uint32(1)] < batch[k])
                step = np.uint32(step // 2)
            for k in range(count):
                low = below[k]
                high = ends[low] if rungs[low] == batch[k] else low
                scores[start + k, unit] = quantiles[low + high]
    return scores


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
