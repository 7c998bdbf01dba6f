"""The heavy part of the calibrated analysis: every pair's correlations, and their null moments.

The array code here uses only what NumPy and torch spell alike, so it runs on a torch device too.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.fft import dct

from coalition_probe.capture.arrays import Array, to_numpy
from coalition_probe.information.gaussian import information

# Floats in one tile's block correlations: small enough for a core's cache, large on a device.
TILE = 2**18
DEVICE_TILE = 2**26


@dataclass(frozen=True, eq=False)
class Series:
    """All agents' scores, laid out for the two null models.

    Attributes:
        blocks: ``(blocks, agents, components, rows)``, padded with zeros.
        power: ``(agents, components, frequencies)``, squared cosine coefficients.
    """

    blocks: Any
    power: Any

    @staticmethod
    def of(scores: Array, blocks: Array, stretches: Array, device: Any) -> "Series":
        """From ``(agents, components, rows)`` and each row's block and stretch."""
        runs = _runs(blocks)
        longest = max(run.stop - run.start for run in runs)
        padded = np.zeros((len(runs), *scores.shape[:2], longest), np.float32)
        for block, run in zip(padded, runs, strict=True):
            block[..., : run.stop - run.start] = scores[..., run]
        power = np.empty_like(scores)
        for run in _runs(stretches):
            np.square(dct(scores[..., run], norm="ortho"), out=power[..., run])
        if device is None:
            return Series(padded, power)
        import torch

        return Series(*(torch.as_tensor(array, device=device) for array in (padded, power)))


class Products(NamedTuple):
    """Sums over the correlations ``c`` between two agents' components; each ``(agents, agents)``.

    ``v`` is the variance of a correlation when the signs of the agents' cosine coefficients are
    flipped at random, which keeps each agent's own spectrum.
    """

    count: Array  # type: ignore[assignment]  # how many correlations there are
    squares: Array  # sum of c**2
    chance: Array  # sum of v
    chance_squares: Array  # sum of v**2
    squares_by_chance: Array  # sum of c**2 * v
    statistic: Array  # sum of c**2 / v
    block_mean: Array  # the statistic's exact mean when the signs of whole blocks are flipped
    block_variance: Array  # and its exact variance
    mi: Array  # Gaussian mutual information, with its bias


def products(first: Series, second: Series) -> Products:
    """Entry ``[i, j]`` compares agent i of ``first`` with agent j of ``second``."""
    blocks, agents, components, _ = first.blocks.shape
    tile = TILE if isinstance(first.blocks, np.ndarray) else DEVICE_TILE
    side = max(1, math.isqrt(tile // (blocks * components**2)))
    sums = np.zeros((len(Products._fields), agents, agents))
    for i in range(0, agents, side):
        for j in range(i if first is second else 0, agents, side):
            rows, columns = slice(i, i + side), slice(j, j + side)
            sums[:, rows, columns] = _tile(first, second, rows, columns)
    if first is second:
        sums = np.triu(sums, 1)
        sums += sums.swapaxes(1, 2)
    return Products(*sums)


def _tile(first: Series, second: Series, rows: slice, columns: slice) -> list[Array]:
    blocks, _, components, length = first.blocks.shape
    ours = first.blocks[:, rows].swapaxes(0, 1).swapaxes(2, 3)
    theirs = second.blocks[:, columns].reshape(blocks, -1, length)
    # Shape (i, j, blocks, components**2): what each block adds to each correlation.
    parts = (theirs @ ours).reshape(len(ours), blocks, -1, components**2)
    correlations = parts.sum(1)

    power = second.power[columns].reshape(-1, second.power.shape[2])
    variances = (power @ first.power[rows].swapaxes(1, 2)).reshape(correlations.shape)
    # Components that an agent lacks are all zero, and so is their variance.
    live = variances > 0
    weights = live / (variances + ~live)
    parts *= (weights**0.5)[:, None]
    parts = parts.swapaxes(1, 2)
    # With signs s on the blocks, the statistic is the quadratic form s' gram s.
    gram = parts @ parts.swapaxes(2, 3)
    diagonal = gram.diagonal(0, 2, 3)
    flat = gram.reshape(*gram.shape[:2], 1, -1)
    spread = (flat @ flat.swapaxes(2, 3))[..., 0, 0] - (diagonal**2).sum(2)

    squares = correlations**2
    terms = (live, squares, variances, variances**2, squares * variances, squares * weights)
    sums = [*(term.sum(2) for term in terms), diagonal.sum(2), 2 * spread]
    square = to_numpy(correlations).reshape(*correlations.shape[:2], components, components)
    return [*map(to_numpy, sums), information(square)]


def _runs(labels: Array) -> list[slice]:
    bounds = [0, *(np.flatnonzero(np.diff(labels)) + 1).tolist(), len(labels)]
    return list(map(slice, bounds, bounds[1:]))
