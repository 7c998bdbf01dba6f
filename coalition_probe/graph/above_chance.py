"""Blocks of agents that depend on each other at all, and signs that a drive is behind them."""

import numpy as np

from coalition_probe.capture.arrays import Array
from coalition_probe.graph.blocks import Blocks, label, merge, split
from coalition_probe.graph.excess import LEAST_RATIO, PAIR_SHARE, Excess, Sums
from coalition_probe.information.dependence import Dependence
from coalition_probe.information.evidence import Evidence

# The null model's own error can give a mean z this large, which is therefore disregarded.
NULL_ACCURACY = 0.1
# A lone block with more than this share of the agents may be a drive that some barely follow.
MOST = 2 / 3


def blocks_above_chance(evidence: Evidence, alpha: float) -> Blocks:
    """Blocks of ``evidence.tested``, numbered by their places there."""
    excess = _excess(evidence)
    blocks = merge(excess, split(excess, np.arange(excess.population), alpha), alpha)
    significant = [block for block in blocks if excess.among(block).group_p() < alpha]
    return Blocks(excess, merge(excess, significant, alpha))


def fades(blocks: Blocks) -> bool:
    """Whether one block holds most agents and trails off, so that its edge is no boundary."""
    if len(blocks.members) != 1 or len(blocks.members[0]) <= MOST * blocks.excess.population:
        return False
    ties = blocks.excess.among(blocks.members[0]).z[0].sum(axis=1)
    return bool(ties.min() < np.median(ties) / 2)


def leaks(blocks: Blocks, level: float) -> bool:
    """Whether the blocks and lone agents still depend on each other, all pairs taken together.

    Under a faint common drive some pairs are significant by luck, and look like coalitions.
    """
    excess = blocks.excess
    labels = label(blocks.members, excess.population)
    sets = np.unique(labels)[:, None] == labels
    apart = ~np.eye(len(sets), dtype=bool)
    with_rest = Sums(*((values * apart).sum(axis=2) for values in excess.sums(sets, sets)))
    overall = Sums(*(values.sum(axis=1) / 2 for values in with_rest))
    each = excess.p_of(with_rest)[sets.sum(axis=1) > 1] * len(blocks.members)
    return bool(min(excess.p_of(overall), each.min(initial=1)) < level)


def _excess(evidence: Evidence) -> Excess:
    agents = evidence.tested
    views = [view.among(agents) for view in evidence.views.values()]
    pairs = ~np.eye(len(agents), dtype=bool)
    return Excess(
        z=np.array([view.z - _margin(view, len(evidence.features.rows)) for view in views]),
        skew=np.array([view.skew * pairs for view in views]),
        level=np.array([NULL_ACCURACY / (LEAST_RATIO - 1) * pairs for _ in views]),
        likeness=np.array([view.likeness(0.0) for view in views]),
        shares=evidence.shares,
        pair_p=evidence.p_values[np.ix_(agents, agents)] * pairs.sum() / 2 / PAIR_SHARE,
        own_error=np.zeros(len(agents)),
        shared_error=np.zeros(len(agents)),
        freedom=np.inf,
        population=len(agents),
    )


def _margin(view: Dependence, rows: int) -> Array:
    """How far z may be too high when the rows are worth far fewer independent ones.

    It is too little to matter for one pair, but it would add up over many.
    """
    worth = view.count / np.maximum(view.chance * rows, 1e-12)
    return 1.5 * np.clip(0.9 - worth, 0, 1) * (view.count > 0)
