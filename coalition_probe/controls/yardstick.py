"""How far an agent's state has moved, on a scale that no unit's scale or offset can change."""

from collections.abc import Mapping

import numpy as np

from coalition_probe.capture.arrays import Array

# A unit counts for no more than a move of four standard deviations, so that one which is rarely
# active cannot outweigh the layer.
LARGEST_MOVE = 8.0
# Smaller changes, a ten-thousandth of a standard deviation, are taken for rounding.
NEGLIGIBLE = 1e-8


class Yardstick:
    """Measures changes against the spread of each unit in ordinary play.

    A change is the mean over an agent's units of ``(after - before)**2 / (2 * variance)``. It is 0
    for no change, and averages 1 between two unrelated states. A unit that is constant in ordinary
    play is left out, unless it moves: then it counts as 1.

    Args:
        tables: Agent to ``(samples, units)``.
        present: Agent to ``(samples,)``: the rows that count.
    """

    def __init__(self, tables: Mapping[str, Array], present: Mapping[str, Array]) -> None:
        self.agents = tuple(tables)
        self._widths = [table.shape[1] for table in tables.values()]
        self._starts = np.cumsum([0, *self._widths[:-1]])
        spreads, roundings = [], []
        for agent, table in tables.items():
            # Infinite observations, as from a range finder, have no part in a spread.
            values = np.nan_to_num(table[present[agent]], posinf=0, neginf=0).astype(np.float64)
            precision = np.finfo(table.dtype if table.dtype.kind == "f" else np.float64)
            spreads.append(values.std(axis=0))
            roundings.append(4 * float(precision.eps) * np.abs(values).max(axis=0) + precision.tiny)
        self._rounding = np.concatenate(roundings)
        spread = np.concatenate(spreads)
        self._varies = spread > self._rounding
        self._scale = np.sqrt(2) * np.where(self._varies, spread, 1)

    def side_by_side(self, tables: Mapping[str, Array], samples: int) -> Array:
        """``(samples, all units)``, with zeros for an agent that ``tables`` lacks."""
        return np.hstack(
            [
                tables[agent] if agent in tables else np.zeros((samples, width), bool)
                for agent, width in zip(self.agents, self._widths, strict=True)
            ]
        )

    def change(self, before: Array, after: Array) -> Array:
        """``(samples, agents)`` from two ``side_by_side`` arrays."""
        with np.errstate(invalid="ignore"):
            distance = np.abs(np.subtract(after, before, dtype=np.float64))
        moved = distance > self._rounding
        moves = np.minimum(distance / self._scale, np.sqrt(LARGEST_MOVE)) ** 2
        moves = np.where(moved & self._varies, moves, moved)
        counted = np.add.reduceat(self._varies | moved, self._starts, axis=1, dtype=np.intp)
        changes = np.add.reduceat(moves, self._starts, axis=1) / np.maximum(counted, 1)
        return np.where(changes > NEGLIGIBLE, changes, 0)
