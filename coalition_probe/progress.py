"""Progress bars that appear on a terminal and nowhere else."""

import sys
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")


def progress(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    """Yield ``items``, drawing a bar on stderr while it is a terminal."""
    if not sys.stderr.isatty():
        yield from items
        return

    from rich.console import Console
    from rich.markup import escape
    from rich.progress import track

    console = Console(stderr=True)
    yield from track(items, escape(description), total, console=console, transient=True)
