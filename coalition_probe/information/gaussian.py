"""Mutual information between whole layers, under a Gaussian copula."""

import numpy as np
from numba import njit
from scipy.special import digamma

from coalition_probe.capture.arrays import Array
from coalition_probe.information.components import principal_scores

# Squared correlations are scaled by this, so that two copies of one agent have finite information.
CEILING = 1 - 1e-4
# The two agents' components together leave at least a third of the rows free.
ROWS_PER_COMPONENT = 3
# The lower triangle is filled a stripe at a time: wide enough for BLAS, small enough for the cache.
STRIPE_COLUMNS = 64


def gaussian_mi(layers: list[Array], units: int, seed: int) -> Array:
    """``(agents, agents)`` in nats between the leading components of ``(samples, width)`` layers.

    The exact mean under independence is subtracted, and what falls below zero becomes zero.
    """
    samples = len(layers[0])
    count = max(1, min(units, samples // ROWS_PER_COMPONENT))
    scores = np.zeros((len(layers), count, samples), np.float32)
    widths = np.zeros(len(layers), int)
    for number, layer in enumerate(layers):
        own = principal_scores(layer, count, seed=seed)
        widths[number] = own.shape[1]
        scores[number, : own.shape[1]] = own.T

    matrix = np.zeros((len(layers), len(layers)))
    stripe = max(1, STRIPE_COLUMNS // count)
    for start in range(0, len(layers), stripe):
        rows, columns = scores[start : start + stripe], scores[: start + stripe]
        correlations = columns.reshape(-1, samples) @ (rows.reshape(-1, samples).T / samples)
        pairs = correlations.reshape(len(columns), count, len(rows), count).transpose(2, 0, 1, 3)
        matrix[start : start + stripe, : start + stripe] = information(pairs)

    # The mean log-determinant of a Wishart matrix is a sum of digammas, one for each dimension.
    halves = np.maximum(samples - np.arange(1, 2 * count + 1), 1) / 2
    entropy = np.r_[0, np.cumsum(digamma(halves))] / 2
    bias = entropy[widths][:, None] + entropy[widths] - entropy[widths[:, None] + widths]
    matrix = np.tril(np.maximum(matrix - bias, 0), -1)
    return matrix + matrix.T


def information(correlations: Array) -> Array:
    """Nats between two sets of whitened scores, from their ``(..., k, k)`` cross-correlations."""
    blocks = np.ascontiguousarray(correlations, np.float64)
    explained = (blocks @ blocks.swapaxes(-1, -2)).reshape(-1, *[blocks.shape[-2]] * 2)
    return _nats(explained).reshape(blocks.shape[:-2])


@njit(cache=True, nogil=True, error_model="numpy")
def _nats(explained: Array) -> Array:
    """``-log det(I - CEILING * explained) / 2`` for each symmetric matrix, which is used up.

    On matrices this small, elimination in place is faster than a call of LAPACK for each.
    """
    nats = np.zeros(len(explained))
    for pair in range(len(explained)):
        block = explained[pair]
        for k in range(len(block)):
            pivot = 1 - CEILING * block[k, k]
            nats[pair] -= np.log(abs(pivot)) / 2
            for i in range(k + 1, len(block)):
                factor = CEILING * block[k, i] / pivot
                for j in range(i, len(block)):
                    block[i, j] += factor * block[k, j]
    return nats
