"""What every command shares: its options, and how results reach the terminal and the disk."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from coalition_baselines.experiments.outcome import Outcome, Table

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else, on stdout.")]
Force = Annotated[bool, typer.Option("--force", help="Replace files that exist.")]
Out = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Save the results and figures in this folder.")
]
Html = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Also write one self-contained web page.")
]
Jobs = Annotated[int, typer.Option(help="Processes to run at once; -1 uses every core.")]
RayAddress = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run the jobs on this Ray cluster.")
]
Seeds = Annotated[
    str | None,
    typer.Option(metavar="LIST", help="Seeds, such as 1,2,3 or 0-19.  [default: the experiment's]"),
]


def parse_seeds(text: str) -> tuple[int, ...]:
    """The seeds in a list such as ``"1,2,10-12"``, each once. A range includes both ends."""
    seeds: list[int] = []
    for part in text.split(","):
        ends = [end.strip() for end in part.split("-")]
        if len(ends) > 2 or not all(map(str.isdecimal, ends)) or int(ends[0]) > int(ends[-1]):
            raise ValueError(f"--seeds takes a list such as 1,2,3 or 0-19, not {text!r}")
        seeds += range(int(ends[0]), int(ends[-1]) + 1)
    return tuple(dict.fromkeys(seeds))


def run_and_show(
    name: str, run: Callable[[], Outcome], *, as_json: bool, out: Path | None, force: bool
) -> None:
    """Run the experiment called ``name`` and show it. A taken ``out`` is refused beforehand."""
    if out is not None:
        check_out(name, out, force=force)
    # Some libraries print while they load, which would spoil the JSON.
    with redirect_stdout(sys.stderr):
        outcome = run()
    show(outcome, as_json=as_json, out=out, force=force)


def check_out(name: str, out: Path, *, force: bool) -> None:
    """Raise if saving the experiment called ``name`` in ``out`` could replace a file."""
    from coalition_probe.files import check_folder, check_writable

    check_folder(out)
    for pattern in (f"{name}.json", f"{name}*.png", f"{name}*.pdf"):
        for path in sorted(out.glob(pattern)):
            check_writable(path, overwrite=force)


def show(
    outcome: Outcome, *, as_json: bool = False, out: Path | None = None, force: bool = False
) -> None:
    """Print the outcome's tables or its JSON; with ``out``, save its JSON and figures too."""
    if as_json:
        print_json(outcome.to_dict())
    else:
        for table in outcome.tables:
            print_table(table)
    if out is not None:
        _save(outcome, out, force=force)


def check_html(path: Path | None, *, force: bool) -> None:
    """Raise before the work if the page, should one be wanted, could not be saved after it."""
    from coalition_probe.files import check_writable

    if path is not None:
        check_writable(path, overwrite=force)


def save_html(path: Path, page: str, *, force: bool) -> None:
    """Write a page, and say where."""
    from coalition_probe.files import write_text

    write_text(path, page, overwrite=force)
    announce(path)


def print_json(data: Mapping[str, Any]) -> None:
    """Print strict JSON on stdout."""
    typer.echo(json.dumps(data, allow_nan=False))


def print_table(table: Table) -> None:
    """Print a table on stdout. Cells stay text, and are never cut short."""
    import rich.box
    import rich.console
    import rich.table

    from coalition_probe.report.plain import printable

    # A pipe has no width to fit.
    width = None if sys.stdout.isatty() else 200
    console = rich.console.Console(markup=False, emoji=False, highlight=False, width=width)
    grid = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column in table.columns:
        grid.add_column(printable(column), overflow="fold")
    for row in table.rows:
        grid.add_row(*map(_cell, row))
    console.print(printable(table.title), style="bold")
    console.print(grid)
    for line in table.note.splitlines():
        console.print(printable(line), width=min(console.width, 100))
    console.print()


def busy(description: str) -> AbstractContextManager[object]:
    """A spinner on stderr, while it is a terminal, for work that cannot be counted in steps."""
    if not sys.stderr.isatty():
        return nullcontext()

    from rich.console import Console

    return Console(stderr=True).status(description)


def announce(path: Path) -> None:
    """Say on stderr that ``path`` is complete."""
    from coalition_probe.report.plain import printable

    typer.echo(f"Saved {printable(path)}", err=True)


def _cell(value: object) -> str:
    import numpy as np

    from coalition_probe.report.plain import number, printable

    if value is None or isinstance(value, float | np.floating):
        return number(None if value is None else float(value))
    return printable(value)


def _save(outcome: Outcome, out: Path, *, force: bool) -> None:
    import matplotlib

    from coalition_probe.files import new_file, write_text

    # The numbers go first: they survive a figure that fails or is interrupted.
    path = out / f"{outcome.name}.json"
    write_text(path, json.dumps(outcome.to_dict(), allow_nan=False), overwrite=force)
    announce(path)
    for stem, draw in outcome.figures.items():
        figure = draw()
        name = stem if stem.startswith(outcome.name) else f"{outcome.name}-{stem}"
        for path in (out / f"{name}.png", out / f"{name}.pdf"):
            # Many publishers refuse matplotlib's default Type 3 fonts; 42 is TrueType.
            fonts = matplotlib.rc_context({"pdf.fonttype": 42})
            with fonts, new_file(path, overwrite=force) as draft:
                figure.savefig(draft, dpi=200, bbox_inches="tight")
            announce(path)
