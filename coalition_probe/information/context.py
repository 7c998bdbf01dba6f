"""Removing what the episode's clock and the given context explain."""

from typing import Any

import numpy as np
from scipy import sparse

from coalition_probe.capture.arrays import Array, to_numpy
from coalition_probe.information.components import normal_scores
from coalition_probe.information.rows import Rows

MAX_COLUMNS = 256
# Context with at least this many rows for each of its values is treated as discrete.
ROWS_PER_STRATUM = 4
# A continuous context gets one smooth function for this many rows, up to the number of landmarks.
ROWS_PER_FUNCTION = 3
LANDMARKS = 512


def as_context(given: Any, samples: int) -> Array | None:
    """``given`` as ``(samples, columns)`` floats. Labels become one indicator column each."""
    if given is None:
        return None
    values = to_numpy(given)
    if values.ndim not in (1, 2) or len(values) != samples or not values.size:
        raise ValueError(
            f"given must have the shape ({samples},) or ({samples}, k), not {values.shape}"
        )
    columns = [_as_numbers(column) for column in values.reshape(samples, -1).T]
    context = np.column_stack(columns)
    if context.shape[1] > MAX_COLUMNS:
        raise ValueError(f"given has {context.shape[1]} columns; the limit is {MAX_COLUMNS}")
    if not np.isfinite(context).all():
        raise ValueError(
            f"given is NaN or infinite at sample {np.argwhere(~np.isfinite(context))[0, 0]}"
        )
    return context


def _as_numbers(column: Array) -> Array:
    try:
        return column.astype(np.float64)
    except (TypeError, ValueError):
        labels, codes = np.unique(column.astype(str), return_inverse=True)
        # Many labels can only be strata, for which a code does as well as indicators.
        return np.eye(len(labels))[codes] if len(labels) <= 32 else codes.astype(np.float64)


class Context:
    """A regression on the step within the episode, and on ``given`` ``(rows, columns)``.

    Steps and discrete context form strata, whose means are removed exactly. Continuous context
    is removed by projection on smooth functions of it.
    """

    def __init__(self, rows: Rows, given: Array | None, seed: int) -> None:
        self.strata = _clock(rows)
        self.functions: Array | None = None
        if given is not None:
            given = np.column_stack([given, self.strata])
            joint = np.unique(given, axis=0, return_inverse=True)[1].ravel()
            if joint.max() < len(rows) / ROWS_PER_STRATUM:
                self.strata = joint
            else:
                functions = _smooth_functions(given, len(rows) // ROWS_PER_FUNCTION, seed)
                self.functions = _orthonormal(_centred(functions, self.strata))
        self._blocks = rows.blocks

    def remove(self, values: Array, present: Array) -> Array:
        """The residual of ``values``, which hold one row for each True in ``present``."""
        residual = _centred(values, self.strata[present])
        if (functions := self.functions) is not None:
            if not present.all():
                functions = _orthonormal(_centred(functions[present], self.strata[present]))
            residual -= functions @ (functions.T @ residual)
        return residual

    def shortfall(self, memory: float) -> tuple[float, float]:
        """By what factors residuals understate chance: judged by blocks, and by frequencies.

        A fit takes some of the noise with it. It takes more from agents with ``memory`` (their
        autocorrelation) when the context changes slowly too.
        """
        blocks, strata = _indicators(self._blocks), _indicators(self.strata)
        sizes, counts = np.bincount(self._blocks), np.maximum(np.bincount(self.strata), 1)
        row_leverage = 1 / counts[self.strata]
        block_leverage = (blocks @ strata.T).power(2) @ (1 / counts) / sizes
        if self.functions is not None:
            row_leverage = row_leverage + np.square(self.functions).sum(axis=1)
            block_leverage += np.square(blocks @ self.functions).sum(axis=1) / sizes
        fast, slow = _understatement(row_leverage), _understatement(block_leverage)
        extra = max(memory, 0) * max(slow - fast, 0)
        return fast + extra, _understatement(row_leverage.mean(keepdims=True)) + extra


def _understatement(leverage: Array) -> float:
    free = np.maximum(1 - leverage, 0.25 * (leverage < 0.999))
    return float(free.sum() / np.square(free).sum()) if free.any() else 1.0


def _clock(rows: Rows) -> Array:
    """One stratum per step. A step that only one episode reaches is its own mean, and is lost."""
    _, strata, counts = np.unique(rows.steps, return_inverse=True, return_counts=True)
    lone = counts[strata] == 1
    if lone.mean() > 0.25:
        # One long run, or nearly: it has no clock that could be told from its course.
        strata = np.unique(np.where(lone, -1, strata), return_inverse=True)[1]
    return strata


def _indicators(labels: Array) -> Any:
    """Sparse ``(labels, rows)``, with a one where the row has the label."""
    rows = np.arange(len(labels) + 1)
    return sparse.csc_array((np.ones(len(labels), np.float32), labels, rows))


def _centred(values: Array, strata: Array) -> Array:
    if not strata.any():
        return values - values.mean(axis=0, dtype=np.float64).astype(np.float32)
    means = _indicators(strata).astype(np.float64) @ values
    means /= np.maximum(np.bincount(strata), 1)[:, None]
    return values - means.astype(np.float32)[strata]


def _orthonormal(functions: Array) -> Array:
    variances, axes = np.linalg.eigh((functions.T @ functions).astype(np.float64))
    kept = variances > 1e-5 * variances.max(initial=0)
    return functions @ (axes[:, kept] / np.sqrt(variances[kept])).astype(np.float32)


def _smooth_functions(given: Array, count: int, seed: int) -> Array:
    """``(rows, at most count)``: the smoothest eigenfunctions of a Matérn kernel on the context."""
    points = normal_scores(given[:, np.ptp(given, axis=0) > 0]).astype(np.float64)
    points /= points.std(axis=0)
    distinct = np.unique(points, axis=0)
    landmarks = np.random.default_rng(seed).permutation(distinct)[:LANDMARKS]
    strengths, axes = np.linalg.eigh(_kernel(landmarks, landmarks))
    kept = np.flatnonzero(strengths > 1e-10 * strengths[-1])[::-1][: max(count, 1)]
    weights = axes[:, kept] / strengths[kept]
    parts = np.array_split(points, len(points) // 4096 + 1)
    functions = np.concatenate(
        [(_kernel(p, landmarks) @ weights).astype(np.float32) for p in parts]
    )
    return functions / np.linalg.norm(functions, axis=0)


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
