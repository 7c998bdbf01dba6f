"""Which rows of a recording are fresh evidence, and how they are arranged in time."""

import math
from dataclasses import dataclass

import numpy as np

from coalition_probe.capture.arrays import Array
from coalition_probe.capture.recording import Recording

BLOCKS = 64
# Fewer distinct rows than this may well recur by chance.
RICH = 20


@dataclass(frozen=True, eq=False)
class Rows:
    """The rows that are analysed, one episode after another. Every array has one entry per row.

    Attributes:
        kept: Where each row stands in the recording.
        episodes: Its episode, counted from 0. Without an index all rows are one episode.
        steps: Its step in that episode.
        blocks: Runs of rows that the null model treats as independent of each other.
        stretches: Runs of rows that the null model treats as one time series.
        whole_episodes: Whether each block is made of whole episodes.
    """

    kept: Array
    episodes: Array
    steps: Array
    blocks: Array
    stretches: Array
    whole_episodes: bool

    def __len__(self) -> int:
        return len(self.kept)

    def lagged(self, lag: int) -> tuple[Array, Array]:
        """The rows that have one ``lag`` steps before them in their episode, and those rows."""
        steps = self.steps - self.steps.min()
        moments = self.episodes * (steps.max() + lag + 1) + steps
        earlier = np.searchsorted(moments, moments - lag)
        later = np.flatnonzero(moments[earlier] == moments - lag)
        return later, earlier[later]


def at_rows(features: Array, rows: Array) -> Array:
    """``features[..., rows]``: a view if the rows are consecutive, as in one long run."""
    if len(rows) and (np.diff(rows) == 1).all():
        return features[..., rows[0] : rows[-1] + 1]
    return features.take(rows, -1)


def arrange(recording: Recording) -> Rows:
    """Sort the rows, drop repeats, and cut them into blocks."""
    if recording.indexed:
        kept = np.lexsort((recording.index[:, 2], recording.episodes))
        episodes, steps = recording.episodes, recording.index[:, 2]
    else:
        kept = episodes = steps = np.arange(recording.samples)
    kept = kept[_fresh(_fingerprints(recording)[kept], episodes[kept])]
    episodes = np.unique(episodes[kept], return_inverse=True)[1] * recording.indexed

    count = min(BLOCKS, len(kept))
    even = np.arange(len(kept)) * count // len(kept)
    starts = np.searchsorted(episodes, episodes)
    whole = np.unique(even[starts], return_inverse=True)[1]
    sizes = np.bincount(whole)
    if len(sizes) >= blocks_needed(len(recording)) and sizes.max() <= 4 * sizes.mean():
        return Rows(kept, episodes, steps[kept], whole, np.zeros_like(whole), True)
    return Rows(kept, episodes, steps[kept], even, whole, False)


def blocks_needed(agents: int) -> int:
    """With fewer blocks, not even a perfect match would stand out among this many agents' pairs."""
    return round(11 + 3.5 * math.log(agents))


def _fingerprints(recording: Recording) -> Array:
    """One integer per row, equal for rows that are equal in every agent."""
    rng = np.random.default_rng(0)
    prints = np.zeros(recording.samples, np.uint64)
    for values in recording.values():
        words = values.view(f"u{min(values.itemsize, 8)}")
        keys = rng.integers(2**63, size=words.shape[1], dtype=np.uint64) * 2 + 1
        prints = _scrambled(prints + np.einsum("su,u->s", words, keys))
    return prints


def _scrambled(words: Array) -> Array:
    return (words ^ (words >> 31)) * 0x9E3779B97F4A7C15


def _fresh(prints: Array, episodes: Array) -> Array:
    """False for the rows of episodes that are copies, as when envs share a seed.

    Agents with few states also repeat, by chance, and those repeats are evidence. Chance gives
    ragged counts; copying gives one or two counts, or counts with a common factor.
    """
    starts = np.flatnonzero(np.diff(episodes, prepend=-1))
    lengths = np.diff(starts, append=len(prints))
    places = (np.arange(len(prints)) - np.repeat(starts, lengths)).astype(np.uint64)
    whole = np.add.reduceat(_scrambled(_scrambled(prints + places)), starts)
    _, first, kinds, counts = np.unique(
        whole, return_index=True, return_inverse=True, return_counts=True
    )
    allowed = counts // np.gcd.reduce(counts)
    copied = 1 - len(counts) / len(whole) > 0.1
    if copied and lengths[first].sum() >= RICH and len(np.unique(counts)) <= 2:
        allowed = np.ones_like(counts)
    order = np.argsort(kinds, kind="stable")
    repeat = np.empty_like(order)
    repeat[order] = np.arange(len(order)) - np.searchsorted(kinds[order], kinds[order])
    return np.repeat(repeat < allowed[kinds], lengths)
