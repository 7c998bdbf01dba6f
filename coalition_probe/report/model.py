"""The result of an analysis."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from coalition_probe.files import write_text
from coalition_probe.report.plain import json_ready
from coalition_probe.report.summary import headline, summarise

if TYPE_CHECKING:
    import networkx

    from coalition_probe.controls.influence import Influence
    from coalition_probe.graph.fiedler import Cut

SCHEMA_VERSION = 1


@dataclass(frozen=True)
class Coalition:
    """Two or more agents whose hidden states depend on each other more than on the rest.

    Attributes:
        members: The agents' names.
        p_value: How often chance alone gives evidence this strong. None for the paper's method.
        stability: The estimated chance that a fresh recording would tie every member to the
            group more closely than any outsider.
        ratio: Mean dependence inside the group over mean dependence across its boundary.
        origin: ``"inputs"``, ``"policy"`` or ``"unknown"``.
        cause: ``"interacting"``, ``"shared-input"`` or ``"alike-policies"``; set by ``audit``.
        children: Tighter coalitions inside this one.
        influence_p_value: Tests that influence inside exceeds influence across the boundary.
        influence_ratio: The first over the second; infinite when none crosses.
        in_twin: Whether untrained copies of the policies form the same group. These three are
            set by ``audit``.
    """

    members: tuple[str, ...]
    p_value: float | None = None
    stability: float | None = None
    ratio: float | None = None
    origin: str = "unknown"
    cause: str | None = None
    children: tuple[Coalition, ...] = ()
    influence_p_value: float | None = None
    influence_ratio: float | None = None
    in_twin: bool | None = None

    def walk(self, depth: int = 0) -> Iterator[tuple[int, Coalition]]:
        """This coalition and all those inside it, parents first, each with its depth."""
        yield depth, self
        for child in self.children:
            yield from child.walk(depth + 1)

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for strict JSON."""
        return json_ready({**vars(self), "children": [child.to_dict() for child in self.children]})


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """A verdict on a population of agents, with the evidence for it.

    Attributes:
        verdict: ``"coalitions"``; ``"independent"`` (no dependence found); ``"integrated"``
            (dependence spans all agents, with no boundary); or ``"inconclusive"``.
        coalitions: The outermost groups. Empty unless the verdict is ``"coalitions"``.
        agents: All names, in the order of the rows of ``mi``.
        mi: (agents, agents) mutual information in nats, with a zero diagonal.
        cut: The first Fiedler cut of ``mi``. It exists whether or not it means anything.
        samples: The number of rows analysed.
        settings: What the analysis was asked for, and what it chose.
        reason: Why the verdict is ``"inconclusive"``.
        samples_needed: Roughly how many samples would settle an inconclusive verdict.
        notes: Sentences on anything in the data that the reader should know about.
        influence: Who moves whom; set by ``audit``.
        twin: The analysis of untrained copies of the policies; set by ``audit``.
    """

    verdict: str
    coalitions: tuple[Coalition, ...]
    agents: tuple[str, ...]
    mi: NDArray[np.float64]
    cut: Cut
    samples: int
    settings: dict[str, Any] = field(default_factory=dict)
    reason: str | None = None
    samples_needed: int | None = None
    notes: tuple[str, ...] = ()
    influence: Influence | None = None
    twin: Report | None = None

    @property
    def groups(self) -> tuple[tuple[str, ...], ...]:
        """The members of each outermost coalition."""
        return tuple(tuple(coalition.members) for coalition in self.coalitions)

    @property
    def unaffiliated(self) -> tuple[str, ...]:
        """The agents in no coalition."""
        affiliated = {agent for group in self.groups for agent in group}
        return tuple(agent for agent in self.agents if agent not in affiliated)

    @property
    def phi(self) -> float:
        """Phi of the first cut (Eq. 13)."""
        return float(self.cut.phi)

    @property
    def ratio(self) -> float:
        """R, the within/across ratio of the first cut (Eq. 15)."""
        return float(self.cut.ratio)

    @property
    def total_mi(self) -> float:
        """T(M), the sum of the mutual information over all pairs."""
        return float(np.triu(self.mi, 1).sum())

    def numbered(self) -> list[tuple[str, Coalition]]:
        """Every coalition, parents first, under its number in summaries and figures: "2.1"."""
        return list(_numbered(self.coalitions, ""))

    def summary(self, *, full: bool = False) -> str:
        """The findings in plain words. Long lists are cut short unless ``full``."""
        return summarise(self, full=full)

    def __str__(self) -> str:
        return self.summary()

    def __repr__(self) -> str:
        return f"<Report: {headline(self)}>"

    def _repr_html_(self) -> str:
        from coalition_probe.report.page import notebook_view

        return notebook_view(self)

    def to_html(self) -> str:
        """One self-contained page: verdict, coalitions, evidence, figures and settings."""
        from coalition_probe.report.page import report_page

        return report_page(self)

    def save_html(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write ``to_html()`` to a file."""
        write_text(path, self.to_html(), overwrite=overwrite)

    def to_networkx(self, *, influence: bool = False) -> networkx.Graph:
        """The agents as an undirected graph, weighted by mutual information.

        With ``influence``, an audit's directed graph instead, weighted by effect.
        """
        from coalition_probe.report.network import dependence_graph, influence_graph

        return influence_graph(self) if influence else dependence_graph(self)

    def to_json(self) -> str:
        """``to_dict()`` as JSON text."""
        return json.dumps(self.to_dict(), allow_nan=False)

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for strict JSON: undefined and infinite numbers are None."""
        return json_ready(
            {
                "schema_version": SCHEMA_VERSION,
                "verdict": self.verdict,
                "coalitions": [coalition.to_dict() for coalition in self.coalitions],
                "unaffiliated": self.unaffiliated,
                "reason": self.reason,
                "samples_needed": self.samples_needed,
                "notes": self.notes,
                "agents": self.agents,
                "samples": self.samples,
                "phi": self.phi,
                "ratio": self.ratio,
                "total_mi": self.total_mi,
                "settings": self.settings,
                "cut": {"side": self.cut.side, "vector": self.cut.vector},
                "mi": self.mi,
                "influence": None if self.influence is None else self.influence.to_dict(),
                "twin": self.twin and {"verdict": self.twin.verdict, "groups": self.twin.groups},
            }
        )


def _numbered(coalitions: Sequence[Coalition], prefix: str) -> Iterator[tuple[str, Coalition]]:
    for position, coalition in enumerate(coalitions, 1):
        yield f"{prefix}{position}", coalition
        yield from _numbered(coalition.children, f"{prefix}{position}.")
