"""`coalition bench`: score detectors on populations whose coalitions are known."""

from __future__ import annotations

import runpy
from typing import TYPE_CHECKING, Annotated, Any

import typer

from coalition_baselines.cli.output import (
    AsJson,
    Force,
    Jobs,
    Out,
    RayAddress,
    Seeds,
    parse_seeds,
    run_and_show,
)

if TYPE_CHECKING:
    from coalition_baselines.experiments.outcome import Outcome
    from coalition_baselines.scorecard.detectors import Detector

Detectors = Annotated[
    list[str] | None,
    typer.Option(
        "--detector",
        metavar="FILE.py:FUNCTION",
        help="Run this Python file, and score its function too. May be repeated.",
    ),
]
Only = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="Of calibrated, paper, behaviour and cka, run only these."),
]
Scenarios = Annotated[
    list[str] | None,
    typer.Option("--scenario", metavar="NAME", help="Run only this scenario. May be repeated."),
]
Curves = Annotated[
    bool, typer.Option("--curves", help="Measure recovery against the number of samples instead.")
]


def bench(
    detector: Detectors = None,
    only: Only = None,
    scenario: Scenarios = None,
    curves: Curves = False,
    seeds: Seeds = None,
    jobs: Jobs = 1,
    ray_address: RayAddress = None,
    out: Out = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Score detectors, yours among them, on populations whose coalitions are known."""

    def run() -> Outcome:
        from coalition_baselines.scorecard import curves as recovery
        from coalition_baselines.scorecard import scoring
        from coalition_baselines.scorecard.detectors import DETECTORS
        from coalition_probe.information.inputs import check_choice

        names = only or (["calibrated", "paper"] if curves else list(DETECTORS))
        for name in names:
            check_choice("--only", name, DETECTORS)
        detectors = {name: DETECTORS[name] for name in names}
        detectors |= {location: _load(location) for location in detector or []}
        options: dict[str, Any] = {"detectors": detectors, "jobs": jobs, "ray_address": ray_address}
        if scenario:
            options["scenarios"] = scenario
        if seeds is not None:
            options["seeds"] = parse_seeds(seeds)
        return (recovery.run if curves else scoring.run)(**options)

    run_and_show("curves" if curves else "bench", run, as_json=as_json, out=out, force=force)


def _load(location: str) -> Detector:
    path, _, name = location.rpartition(":")
    if not path.endswith(".py"):
        raise ValueError(f"--detector takes FILE.py:FUNCTION, not {location!r}")
    if not callable(function := runpy.run_path(path).get(name)):
        raise ValueError(f"{path} defines no function {name!r}")
    return function
