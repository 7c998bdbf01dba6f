"""What an experiment hands back: tables to read, data to keep and figures to draw."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from coalition_probe.report.plain import json_ready

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SCHEMA_VERSION = 1


@dataclass(frozen=True)
class Table:
    """Rows of cells under column names. Floats print to three digits, and None as a dash."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]
    note: str = ""


@dataclass(frozen=True)
class Outcome:
    """The results of one experiment.

    Attributes:
        name: Starts the name of every file that is saved.
        tables: What is printed.
        data: Every measured value. It may hold NumPy arrays and NaN.
        figures: For each file stem, a function that draws the figure when it is wanted.
    """

    name: str
    tables: Sequence[Table]
    data: Mapping[str, Any] = field(default_factory=dict)
    figures: Mapping[str, Callable[[], Figure]] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for strict JSON."""
        return json_ready(
            {
                "schema_version": SCHEMA_VERSION,
                "name": self.name,
                "tables": [vars(table) for table in self.tables],
                "data": self.data,
            }
        )
