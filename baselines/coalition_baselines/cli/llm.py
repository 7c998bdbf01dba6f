"""`coalition llm` and `coalition reproduce llm`: teams of names in a language model."""

from __future__ import annotations

import os
from enum import StrEnum
from pathlib import Path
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


class Protocol(StrEnum):
    BALANCED = "balanced"
    PAPER = "paper"


class Question(StrEnum):
    TEAMS = "teams"
    NO_TEAMS = "no-teams"
    IMPLICIT = "implicit"
    REASSIGNMENT = "reassignment"
    CONFLICT = "conflict"


Model = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="A causal model on the hub, or its folder.  [default: Qwen/Qwen3-0.6B]"
    ),
]
Prompts = Annotated[int | None, typer.Option(min=20, help="Prompts per seed.  [default: 200]")]
Cache = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR",
        help="Keep activations here, to resume from.  [default: ~/.cache/hidden-coalitions]",
    ),
]
NoCache = Annotated[bool, typer.Option("--no-cache", help="Neither keep nor reuse activations.")]


def llm(
    templates: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="Your templates, one per line.")
    ] = None,
    model: Model = None,
    question: Annotated[
        Question | None,
        typer.Option(help="Built-in templates, in place of FILE.  [default: teams]"),
    ] = None,
    protocol: Annotated[
        Protocol, typer.Option(help="The paper's has no p-values, and reads one layer.")
    ] = Protocol.BALANCED,
    layer: Annotated[
        list[int] | None,
        typer.Option(help="A layer to read; may be repeated.  [default: five, or the paper's 14]"),
    ] = None,
    opponents: Annotated[
        bool, typer.Option("--opponents", help="A harder test: never put teammates side by side.")
    ] = False,
    prompts: Prompts = None,
    seeds: Seeds = None,
    cache: Cache = None,
    no_cache: NoCache = False,
    jobs: Jobs = 1,
    out: Out = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Find which teams a language model sees in your templates, with controls."""
    from coalition_baselines.language.templates import bundled, read_templates

    if templates is not None and question is not None:
        raise ValueError("give a template file or --question, not both")
    if protocol is Protocol.PAPER and (opponents or len(layer or ()) > 1):
        raise ValueError("--protocol paper reads one --layer, and has no --opponents")
    built_in = f"balanced/{(question or Question.TEAMS).replace('-', '_')}"
    prompt_set = bundled(built_in) if templates is None else read_templates(templates)
    options = _options(seeds, cache, no_cache, model=model, prompts=prompts, jobs=jobs)

    def run() -> Outcome:
        from coalition_baselines.experiments.llm.inquiry import run_balanced, run_published

        if protocol is Protocol.BALANCED:
            return run_balanced(prompt_set, layers=layer, opponents=opponents, **options)
        if layer:
            options["layer"] = layer[0]
        return run_published(prompt_set, **options)

    run_and_show("teams", run, as_json=as_json, out=out, force=force)


def reproduce_llm(
    model: Model = None,
    layer: Annotated[int | None, typer.Option(help="The layer to read.  [default: 14]")] = None,
    prompts: Prompts = None,
    seeds: Seeds = None,
    cache: Cache = None,
    no_cache: NoCache = False,
    jobs: Jobs = 1,
    ray_address: RayAddress = None,
    out: Out = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Teams of names in a language model (sections 4.4-4.8, figures 7-10)."""
    options = _options(seeds, cache, no_cache, model=model, layer=layer, prompts=prompts, jobs=jobs)

    def run() -> Outcome:
        from coalition_baselines.experiments.llm import paper

        return paper.run(ray_address=ray_address, **options)

    run_and_show("llm", run, as_json=as_json, out=out, force=force)


def _options(seeds: str | None, cache: Path | None, no_cache: bool, **given: Any) -> dict[str, Any]:
    """The options that were set, so that each protocol supplies its own defaults for the rest."""
    home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    given["cache"] = None if no_cache else cache or Path(home, "hidden-coalitions")
    given["seeds"] = None if seeds is None else parse_seeds(seeds)
    return {name: value for name, value in given.items() if value is not None}
