"""The spectral cut of a dependence matrix (section 2.3)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import eigh
from scipy.sparse.csgraph import connected_components

from coalition_probe.capture.arrays import Array, to_numbers
from coalition_probe.graph import scores

# Entries of a unit eigenvector below this are rounding error, whose sign means nothing.
ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Cut:
    """A split of the agents in two.

    Attributes:
        side: One boolean per agent.
        vector: The Fiedler vector, of unit length, with its largest entry negative.
        phi: The share of all dependence that crosses the cut (Eq. 13).
        ratio: Mean dependence within the sides over mean dependence across (Eq. 15).
    """

    side: Array
    vector: Array
    phi: float
    ratio: float


def fiedler_cut(matrix: Any, *, sweep: bool = False) -> Cut:
    """Cut a symmetric, non-negative ``(agents, agents)`` matrix at the signs of its Fiedler vector.

    >>> fiedler_cut(np.kron(np.eye(2), np.ones((2, 2)))).side.tolist()
    [False, False, True, True]

    The diagonal is ignored. A disconnected graph is cut between its heaviest part and the rest,
    and an empty one is left whole. With ``sweep``, the cut is the threshold on the vector that
    has the least normalized cut (Eq. 7), in place of the paper's zero (Eq. 10).
    """
    weights = _checked(matrix)
    vector = fiedler_vector(weights)
    side = sweep_side(weights, vector) if sweep else vector >= 0
    return Cut(side, vector, scores.phi(weights, side), scores.ratio(weights, side))


def fiedler_vector(weights: Array) -> Array:
    """The second eigenvector of the normalized Laplacian (Eq. 8); zeros for an empty graph."""
    degrees = weights.sum(axis=1)
    if not degrees.any():
        return np.zeros(len(weights))
    trivial = np.sqrt(degrees / degrees.sum())
    volumes = np.ones(1)
    if np.count_nonzero(weights) < len(weights) * (len(weights) - 1):
        _, parts = connected_components(weights > 0, directed=False)
        volumes = np.bincount(parts, degrees) / degrees.sum()
    if np.count_nonzero(volumes) > 1:
        # Eigenvalue 0 repeats, so a solver may return any mixture of the parts. Pick one.
        vector = trivial * ((parts == volumes.argmax()) - volumes.max())
        vector /= -np.linalg.norm(vector)
    else:
        scale = np.divide(1, np.sqrt(degrees), out=np.zeros_like(degrees), where=degrees > 0)
        # Eigenvalues lie in [0, 2]: moving the trivial one to 3 leaves the second lowest first,
        # and keeps the two apart even when the graph is all but disconnected.
        laplacian = np.eye(len(weights)) - scale[:, None] * weights * scale
        vector = eigh(laplacian + 3 * np.outer(trivial, trivial), subset_by_index=(0, 0))[1][:, 0]
    vector[np.abs(vector) < ROUNDING] = 0
    return -vector if vector[np.abs(vector).argmax()] > 0 else vector


def sweep_side(weights: Array, vector: Array) -> Array:
    """The threshold on ``vector`` with the least normalized cut, as one boolean per agent."""
    degrees = weights.sum(axis=1)
    if not vector[degrees > 0].any():
        return vector >= 0
    order = np.argsort(vector / np.sqrt(np.where(degrees > 0, degrees, 1)), kind="stable")
    volume = np.cumsum(degrees[order])[:-1]
    inside = 2 * np.cumsum(np.tril(weights[np.ix_(order, order)]).sum(axis=1))[:-1]
    balance = volume * (degrees.sum() - volume)
    costs = np.divide(volume - inside, balance, out=np.full_like(volume, np.inf), where=balance > 0)
    side = np.ones(len(weights), bool)
    side[order[: costs.argmin() + 1]] = False
    return side


def _checked(matrix: Any) -> Array:
    weights = to_numbers(matrix, "the matrix's entries").astype(np.float64)
    if weights.ndim != 2 or weights.shape[0] != weights.shape[1] or len(weights) < 2:
        raise ValueError(f"the matrix must be square with two or more rows, not {weights.shape}")
    np.fill_diagonal(weights, 0)
    if (bad := np.argwhere(~np.isfinite(weights) | (weights < 0))).size:
        row, column = bad[0]
        raise ValueError(
            f"weights must be finite and not negative, but [{row}, {column}] is "
            f"{weights[row, column]}"
        )
    if np.abs(weights - weights.T).max() > 1e-5 * weights.max():
        raise ValueError("the matrix must be symmetric")
    return (weights + weights.T) / 2
