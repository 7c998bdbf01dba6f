"""Time each feature beside its peer: ``python -m benchmarks.run [AREA ...]``.

The peers come with ``pip install ".[benchmarks]"``. The output is a Markdown table.
"""

import argparse
import importlib
import os
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from benchmarks.timing import Comparison
from coalition_probe.report.plain import number

AREAS = (
    "estimators",
    "analysis",
    "scale",
    "games",
    "training",
    "probe",
    "adapters",
    "language",
    "startup",
)
THREAD_SETTINGS = ("OMP", "OPENBLAS", "MKL", "NUMBA")


def cost(value: float, unit: str) -> str:
    if unit == "s" and value < 1:
        value, unit = (value * 1e3, "ms") if value >= 1e-3 else (value * 1e6, "µs")
    return f"{number(value)} {unit}"


def row(result: Comparison) -> str:
    target = "" if result.target is None else number(result.target)
    if result.target is not None and result.ratio < result.target:
        target += " (missed)"
    ours, theirs = (cost(value, result.unit) for value in (result.ours, result.theirs))
    ratio = number(result.ratio)
    return f"| {result.work} | {ours} | {result.peer} | {theirs} | {ratio} | {target} |"


def report(area: str, quick: bool) -> None:
    print(f"\n### {area.capitalize()}\n")
    print("| Work | Ours | Against | Theirs | Theirs / ours | Target |\n" + "|---" * 6 + "|")
    for result in importlib.import_module(f"benchmarks.{area}").measure(quick):
        print(row(result), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("areas", nargs="*", metavar="AREA", help=f"of {', '.join(AREAS)}")
    parser.add_argument("--quick", action="store_true", help="smaller inputs and fewer repeats")
    parser.add_argument("--threads", type=int, default=1, help="for us and the peers alike")
    arguments = parser.parse_args()
    if unknown := set(arguments.areas) - set(AREAS):
        parser.error(f"there is no area {unknown.pop()!r}")
    # The libraries read these when they load, which they do afresh in each area's process.
    os.environ.update({f"{name}_NUM_THREADS": str(arguments.threads) for name in THREAD_SETTINGS})
    for area in arguments.areas or AREAS:
        # A process for each, so that none inherits another's memory or threads.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            pool.submit(report, area, arguments.quick).result()


if __name__ == "__main__":
    main()
