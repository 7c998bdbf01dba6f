"""Progress bars that appear on a terminal and nowhere else."""

import sys
from collections.abc import Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.console import Console

Item = TypeVar("Item")


def progress(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    """Yield ``items``, drawing a bar on stderr while it is a terminal."""
    if not sys.stderr.isatty():
        yield from items
        return

    from rich.markup import escape
    from rich.progress import track

    yield from track(items, escape(description), total, console=_console(), transient=True)


@cache
def _console() -> "Console":
    """One console for all bars, so that nested ones stack."""
    from rich.console import Console

    return Console(stderr=True)
