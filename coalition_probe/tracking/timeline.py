"""What tracking finds: the coalitions of each window, and the changes between them."""

from dataclasses import dataclass, field
from typing import Any

from coalition_probe.capture.arrays import Array
from coalition_probe.report.plain import json_ready
from coalition_probe.report.summary import summarise_timeline, timeline_headline

SCHEMA_VERSION = 1

Groups = tuple[tuple[str, ...], ...]


@dataclass(frozen=True, eq=False)
class Window:
    """The verdict, outermost groups and MI matrix of samples ``start`` to ``stop - 1``."""

    start: int
    stop: int
    verdict: str
    groups: Groups
    mi: Array = field(repr=False)


@dataclass(frozen=True)
class Change:
    """A change of membership.

    Attributes:
        sample: The first sample of the new arrangement.
        moved: The fewest agents whose move explains it; all candidates when several would do.
        before: The outermost groups before it.
        after: And after it. They equal ``before`` if only the groups inside them changed.
        p_value: Adjusted for all agents and all windows. None for the paper's method.
    """

    sample: int
    moved: tuple[str, ...]
    before: Groups
    after: Groups
    p_value: float | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Timeline:
    """The windows and changes of one run, in time order."""

    agents: tuple[str, ...]
    windows: tuple[Window, ...]
    changes: tuple[Change, ...]
    settings: dict[str, Any]

    def __str__(self) -> str:
        return summarise_timeline(self) if self.windows else repr(self)

    def __repr__(self) -> str:
        return f"<Timeline: {timeline_headline(self)}>"

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for strict JSON."""
        return json_ready(
            {
                "schema_version": SCHEMA_VERSION,
                "agents": self.agents,
                "changes": [vars(change) for change in self.changes],
                "settings": self.settings,
                "windows": [vars(window) for window in self.windows],
            }
        )
