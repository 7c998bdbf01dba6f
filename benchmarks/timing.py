"""Timing two pieces of work against each other."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from statistics import median


@dataclass(frozen=True)
class Comparison:
    """Our cost and a peer's for the same work, in the same unit (seconds unless said).

    ``target`` is the least ``theirs / ours`` that is aimed for, so "at most 1.1 times the peer"
    is ``1 / 1.1``. It is None for a figure that is only reported.
    """

    work: str
    peer: str
    ours: float
    theirs: float
    target: float | None = None
    unit: str = "s"

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours


def seconds(work: Callable[[], object], *, repeats: int = 5, warm_up: bool = True) -> float:
    """The least wall-clock time of ``repeats`` calls."""
    if warm_up:
        work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def paired_times(works: Mapping[str, Callable[[], object]], repeats: int) -> dict[str, float]:
    """The typical time of each, on a machine whose speed drifts.

    They take turns, and each is measured against the first in the same turn: its time is the
    median of those ratios, times the first's median. An extra turn warms them up.
    """
    turns = [
        {name: seconds(work, repeats=1, warm_up=False) for name, work in works.items()}
        for _ in range(repeats + 1)
    ][1:]
    first = next(iter(works))
    scale = median(turn[first] for turn in turns)
    return {name: scale * median(turn[name] / turn[first] for turn in turns) for name in works}
