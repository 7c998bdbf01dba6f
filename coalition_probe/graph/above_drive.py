"""Blocks of agents that depend on each other more than a common drive explains."""

import math
from dataclasses import replace

import numpy as np

from coalition_probe.capture.arrays import Array
from coalition_probe.graph.blocks import Blocks, label, merge, split, weakest_cut
from coalition_probe.graph.drive import Drive, Fit
from coalition_probe.graph.excess import LEAST_RATIO, PAIR_SHARE, Excess
from coalition_probe.information.dependence import MOST_SKEW, Dependence

# The unadjusted level at which blocks are proposed. Whether they stay is decided at alpha.
PROPOSAL_LEVEL = 0.05
# Networks that share an input overlap unevenly by chance. For two random 8-dimensional subspaces
# the overlap varies by at most sqrt(2 / 64) = 0.18 of itself. Small groups have too few pairs to
# measure that, so a slightly lower figure is averaged in, with the weight of a few pairs.
PRIOR_SCATTER, PRIOR_PAIRS = 0.15, 6
# That overlap has a longer tail than the fitted one, which a single pair, unlike a sum, can reach.
SINGLE_PAIR_MARGIN = 3


def blocks_above_drive(view: Dependence, alpha: float) -> Blocks:
    """Blocks are proposed freely, and then put to the test."""
    drive = Drive(view)
    everyone = np.arange(len(view.weight))
    towering = drive.towering()
    rest = np.setdiff1d(everyone, [agent for block in towering for agent in block])

    def propose(blocks: list[Array]) -> Blocks:
        labels = label(blocks, len(everyone))
        excess = _excess(drive, labels, drive.fit(labels), scatter=False)
        found = split(excess, rest, PROPOSAL_LEVEL, adjusted=False)
        return Blocks(excess, towering + _proper(found, len(everyone)))

    first = propose([])
    if not first.members:
        return first
    # With its strongest blocks left out, the drive is fitted better and shows the others.
    result = _settle(drive, propose(first.members).members or first.members, alpha)
    if len(result.members) < 2:
        # A group that holds most of the agents passes for the drive itself, until it is cut off.
        side = np.isin(everyone, result.members[0]) if result.members else weakest_cut(first.excess)
        sides = [everyone[part] for part in (side, ~side) if part.sum() > 1]
        result = max(result, _settle(drive, sides, alpha), key=strength)
    return result


def strength(blocks: Blocks) -> tuple[int, float]:
    """Ranks results that are all significant: by the agents placed, then by the evidence."""
    p_values = (blocks.excess.among(block).group_p() for block in blocks.members)
    return sum(map(len, blocks.members)), -sum(math.log(p + 1e-300) for p in p_values)


def _settle(drive: Drive, blocks: list[Array], alpha: float) -> Blocks:
    """Refit the drive around the blocks and drop what fails, until nothing changes.

    Testing one block at a time would not do: the others would count as scatter, and hide it.
    """
    everyone = np.arange(len(drive.weight))
    merges_left = 2
    while True:
        labels = label(blocks, len(everyone))
        fit = drive.fit(labels)
        excess = _excess(drive, labels, fit, scatter=True)
        kept = [part for block in blocks for part in split(excess, block, alpha)]
        kept = [block for block in kept if excess.among(block).group_p() < alpha]
        if merges_left:
            merges_left -= 1
            kept = _proper(merge(excess, kept, alpha), len(everyone)) or kept
        kept = [
            block for block in kept if drive.stands_apart(np.isin(everyone, block), labels, fit)
        ]
        if not kept or np.array_equal(label(kept, len(everyone)), labels):
            return Blocks(excess, kept)
        blocks = kept


def _proper(blocks: list[Array], agents: int) -> list[Array]:
    return [block for block in blocks if len(block) < agents]


def _excess(drive: Drive, labels: Array, fit: Fit, *, scatter: bool) -> Excess:
    """Without ``scatter`` only sampling noise counts, which proposes blocks but proves none."""
    view, pairs, across = drive.view, drive.pairs, labels[:, None] != labels
    residuals = (drive.weight - fit.expected) * pairs * (view.count > 0)
    driven = np.maximum(fit.expected - drive.floor, 0)
    variance, freedom = view.variance_at(driven), math.inf
    if scatter:
        # Narrow layers and weak followers hold fewer directions, whose overlap varies more.
        shape = driven * np.maximum(driven, np.median(driven[across])) * ~fit.towering
        shape *= np.median(view.count[pairs]) / np.maximum(view.count, 1)
        free_pairs = max(across.sum() / 2 - len(labels), 0)
        extra = shape * _scatter(residuals[across], variance[across], shape[across], free_pairs)
        variance = variance + extra
        freedom = (free_pairs + PRIOR_PAIRS) / max((extra / variance)[pairs].mean(), 1e-3) ** 2

    deviation = np.sqrt(variance)
    z, level = residuals / deviation, fit.expected / deviation * pairs
    skew = np.minimum(3 * deviation / (fit.expected + view.chance), MOST_SKEW) * pairs
    own_error = 1 / np.maximum((level**2 * across).sum(axis=1), 1)
    shared_error = np.zeros(len(labels))
    for members, others in fit.yardsticks:
        shared_error[members] = 1 / max(np.square(level[others]).sum() / 2, 1)
    excess = Excess(
        z=z[None],
        skew=skew[None],
        level=level[None],
        likeness=(view.likeness(driven) * ~across)[None],
        shares=np.ones(1),
        pair_p=np.ones_like(z),
        own_error=own_error,
        shared_error=shared_error,
        freedom=freedom,
        population=len(labels),
    )
    error = np.add.outer(own_error, own_error) + np.minimum.outer(shared_error, shared_error)
    large = z > (LEAST_RATIO - 1) * level
    pair_p = np.ones_like(z)
    pair_p[large] = excess.tail((z / np.sqrt(1 + level**2 * error))[large], skew[large])
    return replace(excess, pair_p=pair_p * pairs.sum() / 2 / PAIR_SHARE * SINGLE_PAIR_MARGIN)


def _scatter(residuals: Array, noise: Array, shape: Array, free_pairs: float) -> float:
    """The variance of the residuals beyond ``noise``, as a multiple of ``shape``."""
    measured = 0.0
    if free_pairs and shape.any():
        precision = 1 / (noise + PRIOR_SCATTER**2 * shape)
        squares = residuals**2 * len(residuals) / 2 / free_pairs
        measured = float(max(precision @ (squares - noise), 0) / (precision @ shape))
    return (free_pairs * measured + PRIOR_PAIRS * PRIOR_SCATTER**2) / (free_pairs + PRIOR_PAIRS)
