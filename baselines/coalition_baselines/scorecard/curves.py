"""Recovery against the number of samples."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from coalition_baselines.experiments.outcome import Outcome, Table
from coalition_baselines.scorecard.detectors import Detector, calibrated, paper
from coalition_baselines.scorecard.planted import PLANTED
from coalition_baselines.scorecard.population import Groups, Population
from coalition_baselines.scorecard.scoring import FIRST_SEED, MARKS, chosen, score
from coalition_probe import mi_matrix
from coalition_probe.graph.hierarchy import decompose

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SAMPLES = (50, 75, 100, 150, 200, 300, 400, 600, 800, 1200, 1600, 2400, 3200, 4800, 6400)
ENOUGH = 0.9
Curves = dict[str, dict[int, float]]


def two_cuts(population: Population, estimator: str, sweep: bool) -> Groups:
    """An estimator and a cut with no test: the first cut, and one more of its larger side."""
    matrix = mi_matrix(population.recording, estimator=estimator)
    sides = sorted(
        decompose(matrix, threshold=0, min_size=2, sweep=sweep), key=lambda g: len(g.members)
    )
    groups = [sides[0], *sides[1].children] if sides else []
    return tuple(tuple(population.recording.agents[i] for i in group.members) for group in groups)


# These assume three groups, so they run on the weak groups alone.
UNTESTED: dict[str, Detector] = {
    "ours, cut only": partial(two_cuts, estimator="gaussian", sweep=True),
    "paper, cut only": partial(two_cuts, estimator="binned", sweep=False),
}


def run(
    *,
    detectors: Mapping[str, Detector] | None = None,
    scenarios: Sequence[str] = tuple(PLANTED),
    seeds: Sequence[int] = range(FIRST_SEED, FIRST_SEED + 20),
    jobs: int = 1,
    ray_address: str | None = None,
) -> Outcome:
    """Raise the samples for each detector until it is right in every run, or they run out."""
    detectors = detectors or {"calibrated": calibrated, "paper": paper}
    found: dict[str, Curves] = {}
    for name, scenario in chosen(scenarios).items():
        climbing = {**detectors, **(UNTESTED if name == "weak-groups" else {})}
        curves = found[name] = {detector: {} for detector in climbing}
        for samples in SAMPLES:
            sized, label = replace(scenario, samples=samples), f"{name}, {samples} samples"
            shares = score(sized, climbing, seeds, jobs=jobs, ray_address=ray_address, label=label)
            for detector, share in zip(climbing, shares[:, MARKS.index("exact")], strict=True):
                curves[detector][samples] = float(share)
            climbing = {d: detect for d, detect in climbing.items() if curves[d][samples] < 0.98}
            if not climbing:
                break
    rows = [
        [name, detector, samples_needed(curve) or f"over {SAMPLES[-1]}", max(curve.values())]
        for name, curves in found.items()
        for detector, curve in curves.items()
    ]
    table = Table(
        f"Samples needed for exact recovery in {ENOUGH:.0%} of {len(seeds)} runs",
        ["scenario", "detector", "samples", "best recovery"],
        rows,
        "Interpolated between the sizes tried, on a logarithmic scale.",
    )
    data = {"seeds": list(seeds), "recovery": found}
    return Outcome("curves", [table], data, {"recovery": partial(draw, found)})


def samples_needed(curve: Mapping[int, float]) -> int | None:
    """Where the curve first reaches ``ENOUGH``; None if it never does."""
    sizes, shares = list(curve), list(curve.values())
    first = next((place for place, share in enumerate(shares) if share >= ENOUGH), None)
    if first is None:
        return None
    around = slice(max(first - 1, 0), first + 1)
    return round(np.exp(np.interp(ENOUGH, shares[around], np.log(sizes[around]))))


def draw(found: Mapping[str, Curves]) -> Figure:
    """One panel per scenario."""
    from coalition_probe.plots.style import colour, marker, name_text, new_figure

    columns = min(len(found), 4)
    rows = -(-len(found) // columns)
    figure, axes = new_figure(columns, rows, size=(max(2.5 * columns, 5), 2.2 * rows + 0.4))
    detectors = list(dict.fromkeys(detector for curves in found.values() for detector in curves))
    lines = {}
    for ax, (name, curves) in zip(axes, found.items(), strict=False):
        for detector, curve in curves.items():
            kind = detectors.index(detector)
            [lines[name_text(detector)]] = ax.semilogx(
                list(curve), list(curve.values()), color=colour(kind), marker=marker(kind), ms=3
            )
        ax.axhline(ENOUGH, color=colour(None), linestyle=":", linewidth=0.8)
        ax.set(title=name, xlabel="samples", ylim=(-0.03, 1.03), xlim=(40, 1.25 * SAMPLES[-1]))
    for ax in axes[::columns]:
        ax.set_ylabel("exact recovery")
    for ax in axes[len(found) :]:
        ax.remove()
    figure.legend(
        lines.values(), lines, loc="outside lower center", ncols=4, frameon=False, fontsize=8
    )
    return figure
