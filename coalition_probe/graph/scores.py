"""Numbers that describe a cut of a dependence matrix.

``matrix`` is symmetric, ``(agents, agents)``, with a zero diagonal. ``side`` holds one boolean
per agent.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike


def total_mi(matrix: ArrayLike) -> float:
    """T(M), the sum over all pairs (section 4.8)."""
    return float(np.triu(matrix, 1).sum())


def phi(matrix: ArrayLike, side: ArrayLike) -> float:
    """The share of all dependence that crosses the cut (Eq. 13); 0 for an empty graph."""
    within, across = _pair_weights(matrix, side)
    total = within.sum() + across.sum()
    return float(across.sum() / total) if total > 0 else 0.0


def ratio(matrix: ArrayLike, side: ArrayLike) -> float:
    """R, mean dependence within the two sides over mean dependence across them (Eq. 15).

    Infinite when only the sides hold dependence; NaN when neither mean says anything.
    """
    return _mean_ratio(*_pair_weights(matrix, side))


def group_ratio(matrix: ArrayLike, members: ArrayLike) -> float:
    """Like ``ratio``, with only the pairs among ``members`` (row numbers) counted as within."""
    members = np.asarray(members)
    rows = np.asarray(matrix)[members]
    inside = rows[:, members]
    return _mean_ratio(inside[np.triu_indices(len(rows), 1)], np.delete(rows, members, axis=1))


def _mean_ratio(within: np.ndarray, across: np.ndarray) -> float:
    if not within.size or not across.size:
        return math.nan
    if across.mean() > 0:
        return float(within.mean() / across.mean())
    return math.inf if within.mean() > 0 else math.nan


def team_separation(vector: ArrayLike, team_a: Sequence[int], team_b: Sequence[int]) -> float:
    """S, the distance between two teams' mean Fiedler values (Eq. 18). Teams are row numbers."""
    if not len(team_a) or not len(team_b):
        raise ValueError("each team needs at least one member")
    values = np.asarray(vector)
    return float(abs(values[list(team_a)].mean() - values[list(team_b)].mean()))


def _pair_weights(matrix: ArrayLike, side: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """The weights of the pairs on one side, and of the pairs that the cut separates."""
    weights, sides = np.asarray(matrix), np.asarray(side, bool)
    if weights.shape != sides.shape * 2:
        raise ValueError(f"side has shape {sides.shape}, which does not fit {weights.shape}")
    together = sides[:, None] == sides
    return weights[np.triu(together, 1)], weights[np.triu(~together, 1)]
