"""The heavy part of the calibrated analysis: every pair's correlations, and their null moments.

The array code here uses only what NumPy and torch spell alike, so it runs on a torch device too.
"""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.fft import dct, prev_fast_len
from threadpoolctl import ThreadpoolController

from coalition_probe.capture.arrays import Array, to_numpy
from coalition_probe.information.gaussian import information
from coalition_probe.progress import progress

# Floats in one tile's block correlations: small enough for a core's cache, large on a device.
TILE = 2**18
DEVICE_TILE = 2**26
THREADED_COLUMNS = 1024
LONG_RUN = 8192


@dataclass(frozen=True, eq=False)
class Series:
    """All agents' scores, laid out for the two null models.

    Attributes:
        blocks: ``(blocks, agents, components, rows)``, padded with zeros.
        power: ``(agents, components, frequencies)``, squared cosine coefficients.
        library: ``numpy`` or ``torch``, whichever holds the two.
    """

    blocks: Any
    power: Any
    library: Any

    @staticmethod
    def of(scores: Array, blocks: Array, stretches: Array, device: Any) -> "Series":
        """From ``(agents, components, rows)``, which is used up, and each row's two labels."""
        runs = _runs(blocks)
        longest = max(run.stop - run.start for run in runs)
        padded = np.zeros((len(runs), *scores.shape[:2], longest), np.float32)
        for block, run in zip(padded, runs, strict=True):
            block[..., : run.stop - run.start] = scores[..., run]
        power = scores
        for run in _fast_pieces(_runs(stretches)):
            np.square(dct(scores[..., run], norm="ortho", overwrite_x=True), out=power[..., run])
        if device is None:
            return Series(padded, power, np)
        import torch

        moved = partial(torch.as_tensor, device=device)
        return Series(moved(padded), moved(power), torch)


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
    block_variance: Array  # and its variance
    mi: Array  # Gaussian mutual information, with its bias


def products(first: Series, second: Series) -> Products:
    """Entry ``[i, j]`` compares agent i of ``first`` with agent j of ``second``."""
    blocks, agents, components, _ = first.blocks.shape
    on_host = first.library is np
    tile = TILE if on_host else DEVICE_TILE
    side = max(1, math.isqrt(tile // (blocks * components**2)))
    sums = np.zeros((len(Products._fields), agents, agents))

    def fill(i: int) -> None:
        for j in range(i if first is second else 0, agents, side):
            rows, columns = slice(i, i + side), slice(j, j + side)
            sums[:, rows, columns] = _tile(first, second, rows, columns)

    large = agents * components >= THREADED_COLUMNS
    (_across_threads if on_host and large else _in_turn)(fill, range(0, agents, side))
    if first is second:
        sums = np.triu(sums, 1)
        sums += sums.swapaxes(1, 2)
    return Products(*sums)


def _in_turn(work: Callable[[int], None], items: range) -> None:
    for item in items:
        work(item)


def _across_threads(work: Callable[[int], None], items: range) -> None:
    """Use as many threads as BLAS may. A tile's products are too small for BLAS to share out."""
    blas = ThreadpoolController().select(user_api="blas")
    threads = min((library["num_threads"] for library in blas.info()), default=1)
    with blas.limit(limits=1), ThreadPoolExecutor(threads) as pool:
        for _ in progress(pool.map(work, items), "Comparing agents", len(items)):
            pass


def _tile(first: Series, second: Series, rows: slice, columns: slice) -> list[Array]:
    blocks, _, components, length = first.blocks.shape
    einsum = first.library.einsum
    ours = first.blocks[:, rows].swapaxes(0, 1).swapaxes(2, 3)
    theirs = second.blocks[:, columns].reshape(blocks, -1, length)
    # Shape (i, j, blocks, components**2): what each block adds to each correlation.
    parts = (theirs @ ours).reshape(len(ours), blocks, -1, components**2)
    correlations = parts.sum(1)

    frequencies = first.power.shape[2]
    variances = (
        second.power[columns].reshape(-1, frequencies)
        @ first.power[rows].reshape(-1, frequencies).T
    )
    variances = (
        variances.reshape(-1, len(ours), components).swapaxes(0, 1).reshape(correlations.shape)
    )
    # Components that an agent lacks are all zero, and so is their variance.
    live = variances > 0
    weights = live / (variances + ~live)
    parts *= (weights**0.5)[:, None]
    parts = parts.swapaxes(1, 2)
    # With signs s on the blocks, the statistic is s' K s, where K is the Gram matrix of the parts.
    # Its mean is the trace of K. Its variance is twice the squares off the diagonal, for which
    # those between even and odd blocks stand in at a quarter of the cost.
    mean = einsum("ijbc,ijbc->ij", parts, parts)
    gram = parts[:, :, ::2] @ parts[:, :, 1::2].swapaxes(2, 3)
    stand_for = blocks * (blocks - 1) / max(gram.shape[2] * gram.shape[3], 1)
    variance = 2 * stand_for * einsum("ijbc,ijbc->ij", gram, gram)

    squares = correlations**2
    terms = (live, squares, variances, variances**2, squares * variances, squares * weights)
    sums = [*(term.sum(2) for term in terms), mean, variance]
    square = to_numpy(correlations).reshape(*correlations.shape[:2], components, components)
    return [*map(to_numpy, sums), information(square)]


def _runs(labels: Array) -> list[slice]:
    bounds = [0, *(np.flatnonzero(np.diff(labels)) + 1).tolist(), len(labels)]
    return list(map(slice, bounds, bounds[1:]))


def _fast_pieces(runs: list[slice]) -> Iterator[slice]:
    """Long runs have their last few rows split off: a prime length transforms five times slower."""
    for run in runs:
        length = run.stop - run.start
        cut = run.start + (prev_fast_len(length, real=True) if length > LONG_RUN else length)
        yield slice(run.start, cut)
        if cut < run.stop:
            yield slice(cut, run.stop)
