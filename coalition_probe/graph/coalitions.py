"""The calibrated partition: groups that are independent of the rest, then groups inside those."""

from dataclasses import dataclass

import numpy as np

from coalition_probe.capture.arrays import Array
from coalition_probe.graph.above_chance import blocks_above_chance, fades, leaks
from coalition_probe.graph.above_drive import blocks_above_drive, strength
from coalition_probe.graph.blocks import Blocks
from coalition_probe.graph.hierarchy import Group
from coalition_probe.graph.scores import group_ratio
from coalition_probe.information.dependence import Dependence
from coalition_probe.information.evidence import Evidence

# The share of alpha at which dependence left between the groups counts as a common drive.
LEAK_SHARE = 0.2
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
    pairs = len(agents) * (len(agents) - 1) / 2
    mi = max(views, key=lambda view: np.count_nonzero(view.p_values * pairs < alpha / 10)).mi
    if not pairs or evidence.too_short:
        return Partition((), mi)
    search = _Search(views, mi, alpha, len(agents))

    blocks = blocks_above_chance(evidence, alpha)
    largest = max(map(len, blocks.members), default=0)
    if fades(blocks):
        agents = agents[blocks.members[0]]
    elif largest < len(agents) and not leaks(blocks, LEAK_SHARE * alpha):
        return Partition(search.groups(agents, blocks), mi)
    if groups := search.inside(agents):
        return Partition(groups, mi)
    if largest > len(agents) / 2:
        return Partition((), mi, integrated=True)
    typical = blocks.excess.z.sum(axis=(1, 2)).max() / (2 * pairs)
    return Partition((), mi, data_factor=max(CLEAR_Z / max(typical, 0.1), 2))


@dataclass(frozen=True, eq=False)
class _Search:
    """The descent into nested groups. Each set gets a share of ``alpha`` as large as its size."""

    views: list[Dependence]
    mi: Array
    alpha: float
    population: int

    def groups(self, agents: Array, blocks: Blocks, adjustment: float = 1.0) -> tuple[Group, ...]:
        """``blocks`` of ``agents``, each with its evidence and the groups inside it."""
        mi = self.mi[np.ix_(agents, agents)]
        return tuple(
            Group(
                members=agents[block],
                ratio=group_ratio(mi, block),
                p_value=blocks.excess.among(block).group_p() * adjustment,
                stability=blocks.excess.stability(block),
                children=self.inside(agents[block]),
            )
            for block in blocks.members
        )

    def inside(self, agents: Array) -> tuple[Group, ...]:
        """The groups among ``agents`` that exceed a common drive, in the view that shows most."""
        if len(agents) < 3:
            return ()
        adjustment = len(self.views) * self.population / len(agents)
        found = (blocks_above_drive(v.among(agents), self.alpha / adjustment) for v in self.views)
        return self.groups(agents, max(found, key=strength), adjustment)
