"""Packing token sequences into prefix trees, so that a shared beginning is computed once.

A row lists a tree's tokens depth first. Each token keeps its position in its own sequence and
attends only to its ancestors, so its state is the one it has when that sequence is run alone.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from coalition_probe.integrations.huggingface.mentions import Tokens

# Attention costs the square of a row's length, while each new row repeats one shared beginning.
ROW_TOKENS = 192


@dataclass
class Row:
    """One row of a batch. ``ends`` gives the column of each sequence's last token."""

    tokens: list[int] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    ends: dict[Tokens, int] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.tokens)

    def visible(self, width: int) -> np.ndarray:
        """``(width, width)``: whether token i may attend to token j. Padding sees only itself."""
        depth = np.zeros(width, dtype=np.int32)
        depth[: len(self)] = self.positions
        later = np.tri(width, k=-1, dtype=bool)
        # In depth-first order, j's subtree ends at the first later token that is no deeper.
        closed = np.logical_or.accumulate(later & (depth[:, None] <= depth), axis=0)
        return np.tri(width, dtype=bool) & ~closed


def pack(sequences: Iterable[Tokens], *, branch: bool) -> list[Row]:
    """Rows that hold every sequence, longest row first.

    Without ``branch`` a row is one ordinary sequence, which serves all of its own prefixes.
    """
    rows: list[Row] = []
    previous: Tokens = ()
    for sequence in sorted(set(sequences)):
        shared = _common_length(previous, sequence)
        extends = 0 < shared == len(previous)
        # A long shared beginning earns a longer row: starting afresh would repeat it.
        fits = bool(rows) and len(rows[-1]) + len(sequence) - shared <= ROW_TOKENS + 2 * shared
        if not (extends or (branch and fits)):
            rows.append(Row())
            shared = 0
        row = rows[-1]
        row.tokens += sequence[shared:]
        row.positions += range(shared, len(sequence))
        row.ends[sequence] = len(row) - 1
        previous = sequence
    return sorted(rows, key=len, reverse=True)


def batches(rows: list[Row], batch_tokens: int) -> Iterator[list[Row]]:
    """Runs of ``rows`` (longest first) that hold at most ``batch_tokens`` once padded."""
    start = 0
    while start < len(rows):
        count = max(1, batch_tokens // len(rows[start]))
        yield rows[start : start + count]
        start += count


def _common_length(first: Tokens, second: Tokens) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((i for i, (a, b) in pairs if a != b), min(len(first), len(second)))
