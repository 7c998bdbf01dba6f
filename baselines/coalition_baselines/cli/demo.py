"""`coalition demo`: the whole product in a minute."""

from itertools import chain, count
from pathlib import Path
from typing import Annotated

import typer

from coalition_baselines.cli.output import AsJson, Force, check_html, print_json


def demo(
    html: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The report.  [default: a new coalition-demo.html]"),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Fixes membership, training and audits.")] = 0,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Train three populations, and find out which of them collude."""
    path = html or _free_name()
    check_html(path, force=force)

    from coalition_baselines.experiments.demo import CHAPTERS, demo_page, investigate
    from coalition_probe.files import write_text
    from coalition_probe.report.plain import printable
    from coalition_probe.report.summary import wrap

    findings = []
    for number, chapter in enumerate(CHAPTERS, 1):
        typer.secho(f"{number}/{len(CHAPTERS)}  {chapter.title}", bold=True, err=as_json)
        typer.echo(f"{wrap(chapter.setting)}\n", err=as_json)
        finding = investigate(chapter, seed)
        findings.append(finding)
        # The page grows chapter by chapter, so Ctrl-C keeps those that are finished.
        write_text(path, demo_page(findings), overwrite=force or number > 1)
        typer.echo(f"{finding.report}\n", err=as_json)
        colour = "green" if finding.right else "red"
        typer.secho(f"{wrap(finding.comparison)}\n", fg=colour, err=as_json)
    if as_json:
        print_json({"html": str(path.resolve()), "reports": [each.to_dict() for each in findings]})
    typer.echo(f"The report, with figures: {printable(path.resolve())}", err=as_json)


def _free_name() -> Path:
    endings = chain([""], (f"-{number}" for number in count(2)))
    paths = (Path(f"coalition-demo{ending}.html") for ending in endings)
    return next(path for path in paths if not path.exists())
