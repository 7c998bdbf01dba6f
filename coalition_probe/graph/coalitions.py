"""The calibrated partition: groups that are independent of the rest, then groups inside those."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from coalition_probe.capture.arrays import Array
from coalition_probe.graph.backgrounds import Drive, above_nothing
from coalition_probe.graph.blocks import label, merge, split, weakest_cut
from coalition_probe.graph.excess import Excess, Sums
from coalition_probe.graph.hierarchy import Group
from coalition_probe.graph.scores import group_ratio
from coalition_probe.information.dependence import Dependence
from coalition_probe.information.evidence import Evidence

# The unadjusted level at which blocks are proposed. Whether they stay is decided at alpha.
PROPOSAL_LEVEL = 0.05
# The share of alpha at which dependence left between the groups counts as a common drive.
LEAK_SHARE = 0.2
# A lone block with more than this share of the agents may be a drive that some barely follow.
MOST = 2 / 3
# A mean z at which the members of a group are reliably placed.
CLEAR_Z = 5.0


@dataclass(frozen=True, eq=False)
class Partition:
    """What the search found.

    Attributes:
        groups: The outermost coalitions.
        mi: The mutual information in the view that shows the most dependent pairs.
        integrated: Whether dependence ties most of the agents together.
        data_factor: If dependence is too faint to place, how many times the data would place it.
    """

    groups: tuple[Group, ...]
    mi: Array
    integrated: bool = False
    data_factor: float | None = None


def partition(evidence: Evidence, alpha: float) -> Partition:
    """Find the coalitions, with a chance of at most ``alpha`` of naming one where there is none."""
    agents, views = evidence.tested, list(evidence.views.values())
    pairs = max(len(agents) * (len(agents) - 1) / 2, 1)
    mi = max(views, key=lambda view: np.count_nonzero(view.p_values * pairs < alpha / 10)).mi
    if len(agents) < 2:
        return Partition((), mi)
    search = _Search(views, mi, alpha / len(agents))

    excess = above_nothing(evidence)
    blocks = merge(excess, split(excess, np.arange(len(agents)), alpha), alpha)
    blocks = merge(excess, [b for b in blocks if excess.among(b).group_p() < alpha], alpha)
    largest = max(map(len, blocks), default=0)
    if largest > MOST * len(agents) and len(blocks) == 1 and _fades(excess, blocks[0]):
        agents = agents[blocks[0]]
    elif largest < len(agents) and not _leaks(excess, blocks, LEAK_SHARE * alpha):
        return Partition(search.groups(agents, excess, blocks), mi)
    if groups := search.inside(agents):
        return Partition(groups, mi)
    if largest > len(agents) / 2:
        return Partition((), mi, integrated=True)
    typical = excess.z.sum(axis=(1, 2)).max() / (2 * pairs)
    return Partition((), mi, data_factor=max(CLEAR_Z / max(typical, 0.1), 2))


def _fades(excess: Excess, block: Array) -> bool:
    """Whether the block's ties trail off, so that its edge is only where the data runs out."""
    ties = excess.among(block).z[0].sum(axis=1)
    return bool(ties.min() < np.median(ties) / 2)


def _leaks(excess: Excess, blocks: list[Array], level: float) -> bool:
    """Whether the blocks and lone agents still depend on each other, all pairs taken together.

    Under a faint common drive some pairs are significant by luck, and look like coalitions.
    """
    labels = label(blocks, len(excess.pair_p))
    sets = np.unique(labels)[:, None] == labels
    apart = ~np.eye(len(sets), dtype=bool)
    with_rest = Sums(*((values * apart).sum(axis=2) for values in excess.sums(sets, sets)))
    overall = Sums(*(values.sum(axis=1) / 2 for values in with_rest))
    each = excess.p_of(with_rest)[sets.sum(axis=1) > 1] * len(blocks)
    return bool(min(excess.p_of(overall), each.min(initial=1)) < level)


@dataclass(frozen=True, eq=False)
class _Search:
    """The search for groups under a common drive. A set's error rate is in proportion to its size."""

    views: list[Dependence]
    mi: Array
    alpha_per_agent: float

    def groups(
        self, agents: Array, excess: Excess, blocks: list[Array], adjustment: float = 1.0
    ) -> tuple[Group, ...]:
        """``blocks`` of ``agents``, each with its evidence and the groups inside it."""
        mi = self.mi[np.ix_(agents, agents)]
        return tuple(
            Group(
                members=agents[block],
                ratio=group_ratio(mi, block),
                p_value=min(excess.among(block).group_p() * adjustment, 1.0),
                stability=excess.stability(block),
                children=self.inside(agents[block]),
            )
            for block in blocks
        )

    def inside(self, agents: Array) -> tuple[Group, ...]:
        """The groups among ``agents``, in the view that has the strongest evidence for any."""
        if len(agents) < 3:
            return ()
        adjustment = len(self.views) * len(self.mi) / len(agents)
        alpha = self.alpha_per_agent * len(agents) / len(self.views)
        found = [_above_drive(Drive(view.among(agents)), alpha) for view in self.views]
        excess, blocks = max(found, key=lambda result: _strength(*result))
        return self.groups(agents, excess, blocks, adjustment)


def _above_drive(drive: Drive, alpha: float) -> tuple[Excess, list[Array]]:
    """The blocks that exceed the drive. They are proposed freely, and then put to the test."""
    everyone = np.arange(len(drive.weight))
    first = drive.excess(everyone, scatter=False)
    towering = drive.towering()

    def propose(excess: Excess) -> list[Array]:
        rest = np.setdiff1d(everyone, [agent for block in towering for agent in block])
        blocks = split(excess, rest, PROPOSAL_LEVEL, adjusted=False)
        return towering + _proper(blocks, len(everyone))

    if not (blocks := propose(first)):
        return first, []
    # With its strongest blocks left out, the drive is fitted better and shows the others.
    again = propose(drive.excess(label(blocks, len(everyone)), scatter=False))
    result = _settle(drive, again or blocks, alpha)
    if len(result[1]) < 2:
        # A group that holds most of the agents passes for the drive itself, until it is cut off.
        side = weakest_cut(first)
        sides = [everyone[part] for part in (side, ~side) if part.sum() > 1]
        result = max(result, _settle(drive, sides, alpha), key=lambda found: _strength(*found))
    return result


def _settle(drive: Drive, blocks: list[Array], alpha: float) -> tuple[Excess, list[Array]]:
    """Refit the drive around the blocks and drop what fails, until nothing changes.

    Testing one block at a time would not do: the others would count as scatter, and hide it.
    """
    everyone = np.arange(len(drive.weight))
    merges_left = 2
    while True:
        labels = label(blocks, len(everyone))
        excess = drive.excess(labels)
        kept = [part for block in blocks for part in split(excess, block, alpha)]
        kept = [block for block in kept if excess.among(block).group_p() < alpha]
        if merges_left:
            merges_left -= 1
            kept = _proper(merge(excess, kept, alpha), len(everyone)) or kept
        kept = [block for block in kept if drive.stands_apart(np.isin(everyone, block), labels)]
        if not kept or np.array_equal(label(kept, len(everyone)), labels):
            return excess, kept
        blocks = kept


def _strength(excess: Excess, blocks: list[Array]) -> tuple[int, float]:
    """Ranks results that are all significant: by the agents placed, then by the evidence."""
    evidence = sum(-math.log(excess.among(block).group_p() + 1e-300) for block in blocks)
    return sum(map(len, blocks)), evidence


def _proper(blocks: list[Array], agents: int) -> list[Array]:
    return [block for block in blocks if len(block) < agents]
