"""``analyze`` on 1,024 agents: its time, its memory, and whether it stays calibrated.

``python -m benchmarks.scale RUNS`` runs the calibration check.
"""

import sys
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

from benchmarks.populations import layers
from benchmarks.timing import Comparison, seconds
from coalition_probe import analyze
from coalition_probe.analysis.calibrated import CalibratedSettings, judge
from coalition_probe.capture.recording import Recording
from coalition_probe.graph.coalitions import partition


def measure(quick: bool) -> Iterator[Comparison]:
    agents = 128 if quick else 1024
    left = np.ones((8 * agents, 2000), np.float32)
    right = left.T.copy()
    product = seconds(lambda: left @ right, repeats=2)
    # A process of its own, so that the peak memory is this job's.
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        elapsed, peak = pool.submit(_timed, agents).result()
    work = f"`analyze`, {agents:,} agents x 64 units x 2,000"
    peer = f"one float32 product, {8 * agents:,} x 2,000 x {8 * agents:,}"
    yield Comparison(work, peer, elapsed, product, None if quick else 1 / 40)
    yield Comparison("The same, whole process", "the limit", peak, 4, 1, "GiB")


def _timed(agents: int) -> tuple[float, float]:
    import resource

    states = layers(agents, 64, 2000, grouped=agents // 2)
    analyze(layers(4, 8, 200))
    start = time.perf_counter()
    report = analyze(states)
    elapsed = time.perf_counter() - start
    planted = {report.agents[first : first + 4] for first in range(0, agents // 2, 4)}
    print(
        f"{len(planted & set(report.groups))} of {len(planted)} groups exact, "
        f"{len(report.groups)} named",
        file=sys.stderr,
    )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return elapsed, peak / 2 ** (30 if sys.platform == "darwin" else 20)


def calibration(runs: int) -> None:
    """Print the verdicts on independent agents, and how their pairs' p-values are spread."""
    levels, p_values = 10.0 ** -np.arange(2, 8), []
    for seed in range(100_000, 100_000 + runs):
        evidence = CalibratedSettings().evidence(Recording(layers(1024, 64, 2000, 0, seed)), None)
        p_values.append(evidence.p_values[np.triu_indices(1024, 1)])
        pooled = np.concatenate(p_values)
        counts = (
            f"{level:.0e}: {(pooled < level).sum()}/{level * len(pooled):.1f}" for level in levels
        )
        verdict = judge(2000, evidence, partition(evidence, 0.05))[0]
        print(seed, verdict, "found/allowed below", *counts, flush=True)


if __name__ == "__main__":
    calibration(int(sys.argv[1]))
