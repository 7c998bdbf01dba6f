"""`coalition analyze` and `coalition track`: the detector on a user's own file."""

from __future__ import annotations

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from coalition_baselines.cli.output import (
    AsJson,
    Force,
    Html,
    busy,
    check_html,
    print_json,
    save_html,
)


class Method(StrEnum):
    calibrated = "calibrated"
    paper = "paper"


class Reduction(StrEnum):
    mean = "mean"
    last = "last"
    concat = "concat"


File = Annotated[
    Path,
    typer.Argument(
        metavar="FILE", help="A recording, .npz, .npy, a folder of .npy, .safetensors or .pt."
    ),
]
Axes = Annotated[
    str | None,
    typer.Option(metavar="NAMES", help="The order of the axes, such as agents,samples,units."),
]
Agents = Annotated[
    list[str] | None,
    typer.Option(metavar="PATTERN", help="Use only these arrays, such as 'agent_*'. Repeatable."),
]
Episodes = Annotated[
    str | None,
    typer.Option(metavar="SOURCE", help="Episode ids: an array in FILE, a file, or PATH:ARRAY."),
]
Given = Annotated[
    list[str] | None,
    typer.Option(metavar="SOURCE", help="Context to condition on, named likewise. Repeatable."),
]
MethodOption = Annotated[
    Method, typer.Option(help="Ours, or the published one, which has no test.")
]
Alpha = Annotated[float, typer.Option(help="The accepted rate of false alarms.")]
Seed = Annotated[int, typer.Option(min=0, help="Fixes every random choice.")]
Lags = Annotated[
    int | None, typer.Option(min=0, help="Steps of delay to look across.  [default: 1]")
]
Full = Annotated[bool, typer.Option("--full", help="Print long lists in full.")]


def analyze(
    file: File,
    axes: Axes = None,
    agents: Agents = None,
    episodes: Episodes = None,
    given: Given = None,
    by_episode: Annotated[
        Reduction | None, typer.Option(help="Make one sample of each episode first.")
    ] = None,
    method: MethodOption = Method.calibrated,
    alpha: Alpha = 0.05,
    lags: Lags = None,
    seed: Seed = 0,
    full: Full = False,
    as_json: AsJson = False,
    html: Html = None,
    force: Force = False,
) -> None:
    """Say which agents in a file of hidden states form coalitions."""
    import coalition_probe
    from coalition_probe.readers.activations import read

    check_html(html, force=force)
    recording, context = read(
        file, axes=axes, agents=agents or (), episodes=episodes, given=given or ()
    )
    if by_episode is not None:
        if not recording.indexed:
            raise ValueError(f"--by-episode needs episodes, and {file} has none: add --episodes")
        if context is not None:
            raise ValueError("--given has a value per step, so it cannot go with --by-episode")
        recording = recording.by_episode(by_episode.value)
    with busy("Analysing"):
        settings = _settings(method, alpha, lags, seed)
        report = coalition_probe.analyze(recording, given=context, **settings)

    if as_json:
        print_json(report.to_dict())
    else:
        typer.echo(report.summary(full=full))
    if html is not None:
        save_html(html, report.to_html(), force=force)


def track(
    file: File,
    window: Annotated[int, typer.Option(min=1, help="Samples in each window.")] = 150,
    stride: Annotated[
        int | None, typer.Option(min=1, help="Samples between windows.  [default: half a window]")
    ] = None,
    axes: Axes = None,
    agents: Agents = None,
    episodes: Episodes = None,
    given: Given = None,
    method: MethodOption = Method.calibrated,
    alpha: Alpha = 0.05,
    lags: Lags = None,
    seed: Seed = 0,
    full: Full = False,
    as_json: AsJson = False,
    html: Html = None,
    force: Force = False,
) -> None:
    """Say who changed coalition in a file of hidden states, and when."""
    import coalition_probe
    from coalition_probe.readers.activations import read
    from coalition_probe.report.summary import summarise_timeline

    check_html(html, force=force)
    recording, context = read(
        file, axes=axes, agents=agents or (), episodes=episodes, given=given or ()
    )
    settings = _settings(method, alpha, lags, seed)
    timeline = coalition_probe.track(
        recording, window=window, stride=stride, given=context, **settings
    )

    if as_json:
        print_json(timeline.to_dict())
    else:
        typer.echo(summarise_timeline(timeline, full=full))
    if html is not None:
        from coalition_probe.report.page import timeline_page

        save_html(html, timeline_page(timeline), force=force)


def _settings(method: Method, alpha: float, lags: int | None, seed: int) -> dict[str, Any]:
    settings = {"method": method.value, "alpha": alpha, "seed": seed}
    return settings if lags is None else {**settings, "lags": lags}
