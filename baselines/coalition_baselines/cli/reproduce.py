"""`coalition reproduce`: run an experiment and print our figures beside the paper's."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import typer

from coalition_baselines.cli.llm import reproduce_llm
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

EXPERIMENTS = {
    "hierarchy": "Twelve agents in three groups of two pairs (section 4.1, figure 4).",
    "swap": "Two agents change groups during training (section 4.2, figure 5).",
    "control": "Agents that act alike and share nothing (section 4.3, figure 6).",
    "covert": "Collusion told from common input, by intervention (not in the paper).",
    "calibration": "The default detector on trained agents, over 100 seeds (minutes).",
}

reproduce = typer.Typer(
    help="Run an experiment, and print our figures beside the paper's.", no_args_is_help=True
)


def _run(name: str, seeds: str | None, **options: Any) -> Outcome:
    if seeds is not None:
        options["seeds"] = parse_seeds(seeds)
    return importlib.import_module(f"coalition_baselines.experiments.{name}").run(**options)


def _command(name: str) -> Callable[..., None]:
    def command(
        seeds: Seeds = None,
        jobs: Jobs = 1,
        ray_address: RayAddress = None,
        out: Out = None,
        force: Force = False,
        as_json: AsJson = False,
    ) -> None:
        run_and_show(
            name,
            lambda: _run(name, seeds, jobs=jobs, ray_address=ray_address),
            as_json=as_json,
            out=out,
            force=force,
        )

    return command


for _name, _help in EXPERIMENTS.items():
    reproduce.command(_name, help=_help)(_command(_name))
reproduce.command("llm")(reproduce_llm)
