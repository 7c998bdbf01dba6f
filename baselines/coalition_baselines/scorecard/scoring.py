"""Running detectors on populations with a known answer, and counting how often they are right."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from coalition_baselines.experiments.outcome import Outcome, Table
from coalition_baselines.parallel import run_jobs
from coalition_baselines.scorecard.detectors import DETECTORS, Answer, Detector
from coalition_baselines.scorecard.games import GAMES
from coalition_baselines.scorecard.nulls import NULLS
from coalition_baselines.scorecard.planted import PLANTED
from coalition_baselines.scorecard.population import Population, Scenario
from coalition_probe import Report
from coalition_probe.capture.arrays import Array

SCENARIOS: dict[str, Scenario] = {**NULLS, **PLANTED, **GAMES}
# The detector was developed on seeds below 1,000.
FIRST_SEED = 100_000
MARKS = ("named", "exact", "inconclusive", "planted")


def run(
    *,
    detectors: Mapping[str, Detector] = DETECTORS,
    scenarios: Sequence[str] = tuple(SCENARIOS),
    seeds: Sequence[int] = range(FIRST_SEED, FIRST_SEED + 20),
    jobs: int = 1,
    ray_address: str | None = None,
) -> Outcome:
    """The scorecard: false alarms where there is no coalition, exact recovery where there is."""
    rates = {}
    for name, scenario in chosen(scenarios).items():
        found = score(scenario, detectors, seeds, jobs=jobs, ray_address=ray_address, label=name)
        rates[name] = {
            detector: dict(zip(MARKS, shares, strict=True))
            for detector, shares in zip(detectors, found, strict=True)
        }

    def table(title: str, planted: bool, mark: str, note: str) -> Iterable[Table]:
        names = [n for n in rates if bool(next(iter(rates[n].values()))["planted"]) == planted]
        cells = [
            [[rates[name][detector][key] for detector in detectors] for name in names]
            for key in (mark, "inconclusive")
        ]
        labels: list[tuple[str, int | None]] = [(n, SCENARIOS[n].samples) for n in names]
        if len(names) > 1:
            labels.append(("overall", None))
            cells = [[*rows, np.mean(rows, axis=0)] for rows in cells]
        rows = [
            [*label, *map(_cell, *shares)] for label, *shares in zip(labels, *cells, strict=True)
        ]
        if rows:
            yield Table(
                f"{title}, of {len(seeds)} runs", ["scenario", "samples", *detectors], rows, note
            )

    tables = [
        *table("False alarms", False, "named", "In brackets: inconclusive runs."),
        *table(
            "Exact recovery",
            True,
            "exact",
            "The paper's method counts as exact if every group is somewhere in its tree of cuts.",
        ),
    ]
    return Outcome("bench", tables, {"seeds": list(seeds), "rates": rates})


def chosen(names: Sequence[str]) -> dict[str, Scenario]:
    """The scenarios with these names."""
    if unknown := [name for name in names if name not in SCENARIOS]:
        raise ValueError(f"there is no scenario {unknown[0]!r}; there are {', '.join(SCENARIOS)}")
    return {name: SCENARIOS[name] for name in names}


def score(
    scenario: Scenario,
    detectors: Mapping[str, Detector],
    seeds: Sequence[int],
    *,
    jobs: int = 1,
    ray_address: str | None = None,
    label: str = "",
) -> Array:
    """``(detectors, MARKS)``: the share of the seeds' populations that earn each mark."""
    if not seeds or not detectors:
        raise ValueError("scoring needs at least one seed and one detector")
    trial = partial(_trial, scenario, detectors)
    marks = run_jobs(trial, seeds, jobs=jobs, ray_address=ray_address, description=label)
    return np.mean(marks, axis=0)


def _trial(scenario: Scenario, detectors: Mapping[str, Detector], seed: int) -> list[list[bool]]:
    population = scenario.draw(seed)
    blind = replace(population, groups=())
    return [marks(detect(blind), population) for detect in detectors.values()]


def marks(answer: Answer, population: Population) -> list[bool]:
    """``MARKS`` for one answer. Single agents and the whole population are not coalitions."""
    agents = frozenset(population.recording.agents)
    planted = set(map(frozenset, population.groups))
    inconclusive, anywhere = answer is None, False
    if isinstance(answer, Report):
        inconclusive = answer.verdict == "inconclusive"
        anywhere = answer.settings.get("method") == "paper"
        answer = [c.members for _, c in answer.numbered()] if anywhere else answer.groups
    groups = {frozenset(group) for group in (() if answer is None else answer)}
    if strangers := frozenset().union(*groups) - agents:
        raise ValueError(
            f"a detector named {next(iter(strangers))!r}, which is not an agent. It must return "
            "groups of names from population.recording.agents"
        )
    groups = {group for group in groups if 1 < len(group) < len(agents)}
    exact = planted <= groups if anywhere and planted else planted == groups
    return [bool(groups), exact, inconclusive, bool(planted)]


def _cell(share: float, inconclusive: float) -> str:
    return f"{share:.1%}" + (f" ({inconclusive:.1%})" if inconclusive else "")
