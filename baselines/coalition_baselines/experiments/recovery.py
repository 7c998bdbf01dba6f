"""How the experiments on the paper's games score a report, and share out their seeds."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import joblib
import numpy as np

from coalition_baselines.parallel import run_jobs
from coalition_envs import Structure
from coalition_probe import Recording, Report, analyze, fiedler_cut

Result = TypeVar("Result")
Score = dict[str, Any]

PAPER_SEEDS = (42, 123, 789, 2024, 7)
SAMPLES = 150  # episodes per measurement (section 3.4)
METHODS = {"paper": "Paper's method", "calibrated": "Calibrated"}
MAX_STACK = 10  # more seeds at once are no faster each, and take more memory


def by_stacks(
    work: Callable[[Sequence[int]], list[Result]],
    seeds: Sequence[int],
    jobs: int,
    ray_address: str | None,
) -> list[Result]:
    """One result per seed, from ``work`` on stacks of seeds that train together."""
    if len(seeds) == 0:
        raise ValueError("give at least one seed")
    workers = joblib.effective_n_jobs(jobs) if ray_address is None else len(seeds)
    size = min(MAX_STACK, math.ceil(len(seeds) / workers))
    stacks = [seeds[start : start + size] for start in range(0, len(seeds), size)]
    if len(stacks) == 1 and ray_address is None:
        return work(stacks[0])  # its own progress bar says more than one over stacks
    done = run_jobs(work, stacks, jobs=jobs, ray_address=ray_address, description="Seeds")
    return [result for results in done for result in results]


def score(report: Report, truth: Structure) -> Score:
    """What a report got right.

    ``clean_cut`` and ``pairs_together`` are the paper's two levels (section 4.1): no group is
    divided by the first cut, and no pair by that or by one more cut of each side. ``in_tree``
    asks for every group and pair to be named. ``exact`` asks that nothing else is.
    """
    row = {agent: number for number, agent in enumerate(report.agents)}
    side = report.cut.side
    quarter = 2 * side.astype(int)
    for half in (side, ~side):
        if half.sum() > 2:
            quarter[half] += fiedler_cut(report.mi[np.ix_(half, half)]).side

    def undivided(members: Iterable[str], parts: Any) -> bool:
        return len({parts[row[agent]] for agent in members}) == 1

    named = {
        (depth, frozenset(node.members)) for top in report.coalitions for depth, node in top.walk()
    }
    planted = {(0, frozenset(group)) for group in truth.groups}
    planted |= {(1, frozenset(pair)) for pair in truth.pairs}
    return {
        "verdict": report.verdict,
        "ratio": report.ratio,
        "clean_cut": 0 < side.sum() < len(side) and all(undivided(g, side) for g in truth.groups),
        "pairs_together": [undivided(pair, quarter) for pair in truth.pairs],
        "in_tree": {members for _, members in planted} <= {members for _, members in named},
        "exact": named == planted,
        "sides": [np.compress(half, report.agents).tolist() for half in (side, ~side)],
        "mi": report.mi,
    }


def score_methods(recording: Recording, truth: Structure, seed: int) -> dict[str, Score]:
    """The score of each method, with default settings, on one recording."""
    return {name: score(analyze(recording, method=name, seed=seed), truth) for name in METHODS}


def recovery_rows(results: Sequence[dict[str, Any]], conditions: Iterable[str]) -> list[list[str]]:
    """Rows under ``RECOVERY_COLUMNS``, from each seed's ``{condition: score_methods(...)}``."""
    rows = []
    for method, title in METHODS.items():
        for condition in conditions:
            scores = [result[condition][method] for result in results]
            as_paper = method == "paper"
            rows.append(
                [
                    title,
                    condition,
                    tally(one["verdict"] == "coalitions" for one in scores),
                    tally(one["in_tree" if as_paper else "exact"] for one in scores),
                    spread(one["ratio"] for one in scores) if as_paper else "-",
                ]
            )
    return rows


RECOVERY_COLUMNS = ("Method", "Agents", "Names a coalition", "Planted structure", "R")
RECOVERY_NOTE = (
    "Planted structure: the paper's method names every planted set somewhere in its tree; the "
    "calibrated one names exactly those, nested as planted. R is that of the first cut."
)


def tally(flags: Iterable[Any]) -> str:
    """``"4/5"``."""
    values = list(flags)
    return f"{sum(map(bool, values))}/{len(values)}"


def spread(values: Iterable[float], digits: int = 2) -> str:
    """The mean over seeds and their range: ``"2.91 (2.70 to 3.20)"``."""
    numbers = np.array(list(values))
    mean, low, high = (f"{x:.{digits}f}" for x in (numbers.mean(), numbers.min(), numbers.max()))
    return mean if low == high else f"{mean} ({low} to {high})"


def pair_means(matrix: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """The mean of ``matrix`` over pairs of agents with the same label, and with different ones."""
    same = labels[:, None] == labels
    return float(matrix[np.triu(same, 1)].mean()), float(matrix[~same].mean())
