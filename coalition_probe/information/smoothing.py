"""Smooth functions of a continuous context, and how many of them the agents' responses need."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np
from scipy.linalg import qr

from coalition_probe.capture.arrays import Array
from coalition_probe.information.components import normal_scores

LANDMARKS = 512
FIRST_BATCH = 8
# A batch of functions matters if it explains this many times what it explains by chance.
USEFUL = 1.05


def smooth_functions(given: Array, count: int, seed: int) -> Array:
    """``(rows, at most count)``: eigenfunctions of a Matérn kernel on the context, smooth first."""
    points = normal_scores(given[:, np.ptp(given, axis=0) > 0]).astype(np.float64)
    points /= np.maximum(points.std(axis=0), 0.1)
    landmarks = np.random.default_rng(seed).permutation(np.unique(points, axis=0))[:LANDMARKS]
    strengths, axes = np.linalg.eigh(_kernel(landmarks, landmarks))
    kept = np.flatnonzero(strengths > 1e-10 * strengths[-1])[::-1][: max(count, 1)]
    weights = axes[:, kept] / strengths[kept]
    parts = np.array_split(points, len(points) // 4096 + 1)
    functions = np.concatenate(
        [(_kernel(p, landmarks) @ weights).astype(np.float32) for p in parts]
    )
    return functions / np.linalg.norm(functions, axis=0)


def orthonormal(functions: Array) -> Array:
    """An orthonormal basis in the same order, without the functions that add nothing."""
    basis, triangle = qr(functions, mode="economic")
    return basis[:, np.abs(np.diag(triangle)) > 1e-3]


def count_needed(functions: Array, responses: Iterable[Array], shift: int) -> int:
    """How many orthonormal ``functions`` to use: one doubling beyond the last that matters.

    Too few leave the context's effect behind as false dependence; too many eat the data. Chance
    is what a batch explains of the ``(rows, units)`` responses rolled by ``shift`` rows.
    """
    rows, most = functions.shape
    bounds = sorted({0, most, *(min(FIRST_BATCH << doublings, most) for doublings in range(8))})
    explained = np.zeros((len(bounds) - 1, 2))
    for residual in responses:
        for totals, (start, stop) in zip(explained, pairwise(bounds), strict=True):
            batch = functions[:, start:stop]
            fit = batch.T @ residual
            residual = residual - batch @ fit
            chance = np.square(batch.T @ np.roll(residual, shift, axis=0)).sum()
            totals += np.square(fit).sum(), chance * rows / (rows - stop)
    useful = np.flatnonzero(explained[:, 0] > USEFUL * explained[:, 1])
    return bounds[min(int(useful.max(initial=-1)) + 2, len(bounds) - 1)]


def _kernel(points: Array, landmarks: Array) -> Array:
    """One term per column, for effects that add up, and one over all, for those that interact."""

    def matern(distance: Array) -> Array:
        return (1 + distance) * np.exp(-distance)

    columns = points.shape[1]
    additive, squares = np.zeros((2, len(points), len(landmarks)))
    for column in range(columns):
        distance = np.abs(points[:, column, None] - landmarks[:, column])
        additive += matern(distance)
        squares += distance**2
    return additive / columns + matern(np.sqrt(squares / columns))
