"""Removing what the episode's clock and the given context explain."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from coalition_probe.capture.arrays import Array, to_numpy
from coalition_probe.capture.recording import Recording
from coalition_probe.information.components import normal_scores
from coalition_probe.information.rows import Rows
from coalition_probe.information.smoothing import (
    LANDMARKS,
    count_needed,
    orthonormal,
    smooth_functions,
)

MAX_COLUMNS = 256
# Context with at least this many rows for each of its values is treated as discrete.
ROWS_PER_STRATUM = 2
# A continuous context gets at most one smooth function for this many rows.
ROWS_PER_FUNCTION = 3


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


@dataclass(frozen=True, eq=False)
class Context:
    """A regression on the step within the episode, and on the given context.

    Attributes:
        strata: One label per row, from the step and any discrete context. Their means are removed.
        functions: Orthonormal ``(rows, count)``, smooth in a continuous context; projected out.
    """

    rows: Rows
    strata: Array
    functions: Array | None = None

    @staticmethod
    def of(recording: Recording, rows: Rows, given: Array | None, seed: int) -> "Context":
        """Choose the strata and the functions. ``given`` has one row per row of the recording."""
        clock = _clock(rows)
        if given is None:
            return Context(rows, clock)
        values = np.unique(given[rows.kept], axis=0, return_inverse=True)[1].ravel()
        joint = np.unique(values * (clock.max() + 1) + clock, return_inverse=True)[1]
        if joint.max() < len(rows) / ROWS_PER_STRATUM:
            return Context(rows, joint)
        # Values too many to cross with the clock may still be few enough to remove exactly.
        exact = (
            values.max() + 1 if values.max() < min(len(rows) / ROWS_PER_FUNCTION, LANDMARKS) else 0
        )
        points = np.column_stack([given[rows.kept], clock])
        functions = smooth_functions(points, len(rows) // ROWS_PER_FUNCTION - exact, seed)
        functions = np.column_stack([values[:, None] == np.arange(exact), functions])
        functions = orthonormal(_centred(functions, clock))

        def responses() -> Iterator[Array]:
            for agent, layer in recording.items():
                present = recording.present[agent][rows.kept]
                scores = np.zeros((len(rows), layer.shape[1]), np.float32)
                if present.any():
                    own = normal_scores(layer[rows.kept[present]])
                    scores[present] = _centred(own, clock[present])
                yield scores

        middle = np.searchsorted(rows.blocks, rows.blocks[len(rows) // 2])
        count = count_needed(functions, responses(), int(middle))
        return Context(rows, clock, functions[:, : max(count, exact)])

    def remove(self, values: Array, present: Array) -> Array:
        """The residual of ``values``, which hold one row for each True in ``present``."""
        residual = _centred(values, self.strata[present])
        if (functions := self.functions) is not None:
            if not present.all():
                functions = orthonormal(_centred(functions[present], self.strata[present]))
            residual -= functions @ (functions.T @ residual)
        return residual

    def shortfall(self, memory: float) -> tuple[float, float]:
        """By what factors residuals understate chance: judged by blocks, and by frequencies.

        A fit takes some of the noise with it. It takes more from agents with ``memory`` (their
        autocorrelation), and more again when the context changes slowly too.
        """
        blocks, strata = _indicators(self.rows.blocks), _indicators(self.strata)
        sizes, counts = np.bincount(self.rows.blocks), np.bincount(self.strata)
        row_leverage = 1 / counts[self.strata]
        block_leverage = (blocks @ strata.T).power(2) @ (1 / counts) / sizes
        fitted = 0.0
        if self.functions is not None:
            fitted = self.functions.shape[1] / len(self.rows)
            row_leverage = row_leverage + np.square(self.functions).sum(axis=1)
            block_leverage += np.square(blocks @ self.functions).sum(axis=1) / sizes
        fast, slow = _understatement(row_leverage), _understatement(block_leverage)
        extra = max(memory, 0) * max(slow - fast, fast * fitted / (1 - fitted))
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
