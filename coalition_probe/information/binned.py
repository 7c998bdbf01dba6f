"""The paper's estimator (Eq. 17): binned mutual information, averaged over pairs of units.

Each bin of each unit becomes a string of bits, one per sample. A cell of the joint histogram of
two units is then the number of bits that two strings share.
"""

from typing import Any

import numpy as np
from numba import njit, types
from numba.extending import intrinsic

from coalition_probe.capture.arrays import Array
from coalition_probe.capture.recording import Recording
from coalition_probe.information.limits import check_memory

BINNINGS = ("uniform", "quantile")
# scikit-learn's KBinsDiscretizer drops quantile bins that are no wider than this.
NARROWEST_BIN = 1e-8
ROWS_AT_ONCE = 64


def binned_mi(recording: Recording, units: int | None, bins: int, binning: str, seed: int) -> Array:
    """``(agents, agents)`` in nats. A pair is measured on the rows where both are present."""
    widths = {values.shape[1] for values in recording.values()}
    # One draw per width, so that neither an agent's name nor its place changes its units.
    chosen = {width: sample_units(width, units, seed) for width in widths}
    counts = np.array([len(chosen[values.shape[1]]) for values in recording.values()])
    words = -(-recording.samples // 64)
    check_memory(len(recording) * words * counts.max() * bins * 8 + 24 * words * 64 * counts.max())

    bits = np.zeros((len(recording), words, counts.max() * bins), np.uint64)
    present = np.zeros((len(recording), words, 1), np.uint64)
    used = np.zeros(len(recording), np.int64)
    for number, (agent, values) in enumerate(recording.items()):
        rows = np.flatnonzero(recording.present[agent])
        if not len(rows):
            continue
        if counts[number] < values.shape[1]:
            values = values[:, chosen[values.shape[1]]]
        if len(rows) < len(values):
            values = values[rows]
        values = np.ascontiguousarray(values, None if values.dtype == np.float32 else np.float64)
        edges = _uniform_edges(values, bins) if binning == "uniform" else _quantiles(values, bins)
        used[number] = _pack(values, edges, rows, bits[number], present[number])

    cells = np.arange(recording.samples + 1.0)
    return _mean_mi(bits, used, counts, present, cells * np.log(np.maximum(cells, 1)))


def sample_units(width: int, units: int | None, seed: int) -> Array:
    """The numbers of the units that Eq. 17 reads in a layer of this width."""
    if units is None or units >= width:
        return np.arange(width)
    return np.sort(np.random.default_rng(seed).choice(width, units, replace=False))


def _uniform_edges(values: Array, bins: int) -> Array:
    """``(units, bins - 1)`` inner edges, rounded in the values' own type as scikit-learn does."""
    by_unit = np.ascontiguousarray(values.T)
    low, high = by_unit.min(axis=1, keepdims=True), by_unit.max(axis=1, keepdims=True)
    edges = np.arange(1, bins, dtype=values.dtype) * ((high - low) / bins) + low
    return edges.astype(np.float64)


def _quantiles(values: Array, bins: int) -> Array:
    """``(units, bins - 1)`` inner edges; infinity stands for those of bins too narrow to keep."""
    levels = np.linspace(0, 100, bins + 1)
    edges = np.percentile(values, levels, axis=0, method="averaged_inverted_cdf").T
    edges = edges.astype(np.float64)
    kept = np.diff(edges) > NARROWEST_BIN
    # A unit's last remaining edge closes its top bin; it divides nothing.
    inner = kept & (np.cumsum(kept, axis=1) < kept.sum(axis=1, keepdims=True))
    return np.ascontiguousarray(np.where(inner, edges[:, 1:], np.inf)[:, :-1])


@njit(cache=True, nogil=True)
def _pack(values: Array, edges: Array, rows: Array, bits: Array, present: Array) -> int:
    """Fill one agent's ``bits`` (words, bins), filled bins first, and return how many those are."""
    bins = edges.shape[1] + 1
    for sample, row in enumerate(rows):
        word, bit = row >> 6, np.uint64(1) << np.uint64(row & 63)
        present[word, 0] |= bit
        for unit in range(values.shape[1]):
            level = 0
            for edge in range(bins - 1):
                level += edges[unit, edge] <= values[sample, unit]
            bits[word, unit * bins + level] |= bit
    used = 0
    for column in range(values.shape[1] * bins):
        filled = False
        for word in range(len(bits)):
            filled |= bits[word, column] != 0
            bits[word, used] = bits[word, column]
        used += filled
    return used


def _popcount(typing_context: Any, word: Any) -> Any:
    """The processor's own count of set bits, which numba does not expose."""
    return types.uint64(types.uint64), lambda _, builder, __, words: builder.ctpop(words[0])


popcount: Any = intrinsic(_popcount)


@njit(cache=True, nogil=True)
def _overlaps(
    ours: Array, rows: int, theirs: Array, columns: int, n_log_n: Array, cells: Array
) -> float:
    """The sum of n log n over the overlaps of the first strings of two ``(words, strings)``."""
    a = b = c = d = 0.0
    for first in range(0, rows, ROWS_AT_ONCE):
        filled = 0
        for row in range(first, min(first + ROWS_AT_ONCE, rows)):
            counts, mask = cells[filled : filled + columns], ours[0, row]
            for column in range(columns):
                counts[column] = popcount(mask & theirs[0, column])
            for word in range(1, len(ours)):
                mask = ours[word, row]
                for column in range(columns):
                    counts[column] += popcount(mask & theirs[word, column])
            filled += columns
        # Four sums of plain loads run several times faster than one sum of vector gathers.
        cells[filled : filled + 3] = 0
        for quad in range((filled + 3) // 4):
            a += n_log_n[cells[4 * quad]]
            b += n_log_n[cells[4 * quad + 1]]
            c += n_log_n[cells[4 * quad + 2]]
            d += n_log_n[cells[4 * quad + 3]]
    return a + b + c + d


@njit(cache=True, nogil=True)
def _mean_mi(bits: Array, used: Array, units: Array, present: Array, n_log_n: Array) -> Array:
    matrix = np.zeros((len(bits), len(bits)))
    cells = np.zeros(ROWS_AT_ONCE * bits.shape[2] + 3, np.uint64)
    for i in range(len(bits)):
        for j in range(i):
            shared = np.uint64(0)
            for word in range(present.shape[1]):
                shared += popcount(present[i, word, 0] & present[j, word, 0])
            if not shared:
                continue
            joint = _overlaps(bits[i], used[i], bits[j], used[j], n_log_n, cells)
            own = _overlaps(present[j], 1, bits[i], used[i], n_log_n, cells) / units[i]
            other = _overlaps(present[i], 1, bits[j], used[j], n_log_n, cells) / units[j]
            mi = (joint / (units[i] * units[j]) - own - other + n_log_n[shared]) / shared
            # Rounding must not give a dead agent an edge.
            matrix[i, j] = matrix[j, i] = mi if mi > 1e-13 else 0.0
    return matrix
