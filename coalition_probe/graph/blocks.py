"""The search for sets of agents that hold together: spectral cuts down, then merges up.

A block is an array of agents' row numbers. ``alpha`` is compared with adjusted p-values.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from coalition_probe.capture.arrays import Array
from coalition_probe.graph.excess import Excess
from coalition_probe.graph.fiedler import fiedler_vector, sweep_side

# One pair that joins two larger sets outweighs all their other pairs, so it needs more evidence.
BRIDGE_PENALTY = 4
MANY = 64


class Blocks(NamedTuple):
    """Disjoint blocks, and the ``excess`` by which they were judged."""

    excess: Excess
    members: list[Array]


def split(excess: Excess, block: Array, alpha: float, *, adjusted: bool = True) -> list[Array]:
    """The parts of ``block`` in which each side of the weakest cut, and each member, is tied.

    Without ``adjusted`` the tests ignore how the sets were chosen, and only propose blocks.
    """
    found, pending = [], [block]
    while pending:
        members = pending.pop()
        if len(members) < 2:
            continue
        part = excess.among(members)
        side = weakest_cut(part)
        # A pair that fails here may still join others, so its own test can wait.
        judged = len(members) > 2 or not adjusted
        if judged and _ties(part, side[None], ~side[None], alpha, adjusted).item() >= alpha:
            pending += [members[piece] for piece in _pieces(part, side)]
            continue
        if len(members) > 2:
            each = np.eye(len(members), dtype=bool)
            doubts = _ties(part, each, ~each, alpha, adjusted).diagonal()
            if (doubts >= alpha).any():
                # The looser half goes first: the others may be in doubt only through them.
                loose = doubts >= np.median(doubts[doubts >= alpha])
                pending.append(members[~loose])
                continue
        found.append(members)
    return found


def _pieces(excess: Excess, side: Array) -> list[Array]:
    """The two sides of a cut; and if it only chips at a large set, the other such chips too.

    Many small groups would otherwise come off one eigenvector at a time.
    """
    large = side if side.mean() > 0.5 else ~side
    if len(side) < MANY or large.mean() < 0.9:
        return [side, ~side]
    z = excess.z.max(axis=0)
    strongest = z > np.partition(z, -2 * len(side), axis=None)[-2 * len(side)]
    labels = connected_components(strongest & large & large[:, None], directed=False)[1]
    sizes = np.bincount(labels)
    chips = np.flatnonzero((sizes > 1) & (sizes < len(side) / 10))
    return [~large, large & ~np.isin(labels, chips), *(labels == chip for chip in chips)]


def merge(excess: Excess, blocks: list[Array], alpha: float) -> list[Array]:
    """Join blocks and lone agents that are tied to each other, until none are."""
    labels = label(blocks, len(excess.pair_p))
    while True:
        sets = np.unique(labels)[:, None] == labels
        tied = _ties(excess, sets, sets, alpha, adjusted=True) < alpha
        if not np.triu(tied, 1).any():
            return [np.flatnonzero(members) for members in sets if members.sum() > 1]
        labels = connected_components(tied, directed=False)[1] @ sets


def label(blocks: list[Array], agents: int) -> Array:
    """One label per agent: the same for the members of a block, and its own for any other."""
    labels = np.arange(agents)
    for block in blocks:
        labels[block] = block[0]
    return labels


def _ties(excess: Excess, first: Array, second: Array, alpha: float, adjusted: bool) -> Array:
    """p-values between sets, by all their pairs together; 0 where a single pair settles it."""
    a, b = first.astype(np.float32), second.T.astype(np.float32)
    strong, bridge = (
        a @ (excess.pair_p < limit) @ b > 0 for limit in (alpha, alpha / BRIDGE_PENALTY)
    )
    lone = (first.sum(axis=1) == 1)[:, None] | (second.sum(axis=1) == 1)
    return np.where(np.where(lone, strong, bridge), 0, excess.link_p(first, second, adjusted))


def weakest_cut(excess: Excess) -> Array:
    """The sweep cut of the graph of positive excess, as one boolean per agent."""
    if len(excess.pair_p) == 2:
        return np.array([True, False])
    weights = np.maximum(excess.z, 0).max(axis=0) ** 2
    if (isolated := ~weights.any(axis=1)).any():
        return isolated if not isolated.all() else np.arange(len(weights)) % 2 == 0
    return sweep_side(weights, fiedler_vector(weights))
