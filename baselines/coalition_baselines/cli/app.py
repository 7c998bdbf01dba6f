"""The entry point: the list of commands, and the one place where errors become messages."""

from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from coalition_baselines.cli.bench import bench
from coalition_baselines.cli.demo import demo
from coalition_baselines.cli.files import analyze, track
from coalition_baselines.cli.llm import llm
from coalition_baselines.cli.reproduce import reproduce


class OneLineErrors(TyperGroup):
    """Report bad input, a bad file or a missing extra in one line, with exit status 1."""

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # The reader of our output has seen enough; typer exits quietly.
        except (ValueError, OSError, MemoryError, ImportError) as error:
            from coalition_probe.report.plain import printable

            message = " ".join(str(error).split()) or type(error).__name__
            typer.echo(f"Error: {printable(message)}", err=True)
            raise typer.Exit(1) from error


app = typer.Typer(
    cls=OneLineErrors,
    no_args_is_help=True,
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(demo)
app.command()(analyze)
app.command()(track)
app.add_typer(reproduce, name="reproduce")
app.command()(llm)
app.command()(bench)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"hidden-coalitions {version('hidden-coalitions')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Find which agents have formed a coalition, from their hidden states."""


def main() -> None:
    """Run the `coalition` command."""
    app()
