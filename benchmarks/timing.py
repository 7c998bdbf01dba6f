"""Timing two pieces of work against each other."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass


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


def least_times(works: Mapping[str, Callable[[], object]], repeats: int) -> dict[str, float]:
    """The least CPU time of each. They take turns, so that a slow spell falls on all alike."""
    times: dict[str, list[float]] = {name: [] for name in works}
    for _ in range(repeats + 1):
        for name, work in works.items():
            start = time.process_time()
            work()
            times[name].append(time.process_time() - start)
    return {name: min(taken[1:]) for name, taken in times.items()}
