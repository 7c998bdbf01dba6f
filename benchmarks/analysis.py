"""``analyze`` and ``track`` with their defaults, on twelve agents."""

import tracemalloc
from collections.abc import Iterator
from functools import partial

from benchmarks.populations import layers, scikit_learn_matrix
from benchmarks.timing import Comparison, seconds
from coalition_probe import Recording, analyze, track


def measure(quick: bool) -> Iterator[Comparison]:
    states = layers(12, 64, 1000)
    theirs = seconds(partial(scikit_learn_matrix, states), repeats=1, warm_up=False)
    ours = seconds(partial(analyze, states))
    work = "`analyze`, 12 agents x 64 units x 1,000"
    yield Comparison(work, "one matrix by the scikit-learn loop", ours, theirs, 20)

    windows = 20 if quick else 200
    run = Recording(layers(12, 32, 150 * (windows + 1)))
    starts = range(0, 150 * windows, 150)
    theirs = seconds(lambda: [analyze(run[s : s + 300]) for s in starts], repeats=1, warm_up=False)
    ours = seconds(partial(track, run, window=300), repeats=1, warm_up=False)
    yield Comparison(
        f"`track`, {windows} half-overlapping windows", "`analyze` on each", ours, theirs, 1
    )

    samples = 10_000 if quick else 100_000
    yield from _growth("samples", (32, samples), (32, 10 * samples))
    yield from _growth("units", (400, 1000), (4096, 1000))


def _growth(what: str, small: tuple[int, int], large: tuple[int, int]) -> Iterator[Comparison]:
    """The cost at the large (units, samples), against the small one's scaled up with the data."""
    costs = []
    for size in (small, large):
        work = partial(analyze, layers(12, *size))
        tracemalloc.start()
        work()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        costs.append((seconds(work, repeats=2, warm_up=False), peak / 2**20))
    growth = large[0] * large[1] / (small[0] * small[1])
    name = f"`analyze`, 12 agents x {large[0]:,} units x {large[1]:,}"
    peer = f"{growth:.3g} times the cost at 1/{growth:.3g} of the {what}"
    for unit, low, high in zip(("s", "MiB"), *costs, strict=True):
        yield Comparison(name, peer, high, growth * low, 1, unit)
