"""The paper's recursive decomposition (section 2.5)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from coalition_probe.capture.arrays import Array
from coalition_probe.graph.fiedler import fiedler_cut


@dataclass(frozen=True, eq=False)
class Group:
    """Some agents, as row numbers of a matrix, with the evidence for them and the groups inside."""

    members: Array
    ratio: float
    p_value: float | None = None
    stability: float | None = None
    children: tuple["Group", ...] = ()

    def walk(self) -> Iterator["Group"]:
        """This group and all those inside it."""
        yield self
        for child in self.children:
            yield from child.walk()


def decompose(
    matrix: Array,
    *,
    threshold: float,
    min_size: int,
    min_stability: float | None = None,
    replicas: Sequence[Array] = (),
    sweep: bool = False,
) -> tuple[Group, ...]:
    """The two sides of the Fiedler cut, each cut again until a stop applies.

    A cut is kept when its ratio exceeds ``threshold``, both sides have ``min_size`` agents, and
    at least the share ``min_stability`` of ``replicas`` (other estimates of ``matrix``) gives
    the same cut. ``sweep`` is that of ``fiedler_cut``.
    """

    def split(members: Array) -> tuple[Group, ...]:
        if len(members) < 2 * min_size:
            return ()
        block = np.ix_(members, members)
        cut = fiedler_cut(matrix[block], sweep=sweep)
        first = cut.side == cut.side[0]
        sides = members[first], members[~first]
        if not cut.ratio > threshold or min(map(len, sides)) < min_size:
            return ()
        stability = None
        if min_stability is not None:
            others = (fiedler_cut(replica[block], sweep=sweep).side for replica in replicas)
            stability = float(np.mean([np.array_equal(s == s[0], first) for s in others]))
            if stability < min_stability:
                return ()
        return tuple(Group(side, cut.ratio, None, stability, split(side)) for side in sides)

    return split(np.arange(len(matrix)))
