"""What the HTML page of a report or a timeline says."""

from __future__ import annotations

import json
from collections.abc import Mapping
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, Any
from xml.etree.ElementTree import Element

from coalition_probe import plots
from coalition_probe.plots.style import colour
from coalition_probe.report.markup import document, fragment, picture, table, tag
from coalition_probe.report.meanings import EVIDENCE
from coalition_probe.report.model import Coalition, Report
from coalition_probe.report.plain import json_ready, number, p_phrase, p_text, printable
from coalition_probe.report.summary import (
    MOST_NAMES,
    caveats,
    explanations,
    headline,
    names,
    partition,
    timeline_headline,
    window_text,
)

if TYPE_CHECKING:
    from coalition_probe.tracking.timeline import Change, Timeline


def report_page(report: Report) -> str:
    """The whole page for one report."""
    title = headline(report)
    return document(title, tag("h1", title), *report_parts(report))


def report_parts(report: Report, heading: str = "h2") -> list[Element]:
    """All of a report below its headline, under headings of the given level."""
    scores = {
        "Phi of the first cut (Eq. 13)": number(report.phi),
        "Within/across ratio R of the first cut (Eq. 15)": number(report.ratio),
        "Total mutual information (nats)": number(report.total_mi),
    }
    if report.influence is not None:
        scores["Effects of one agent on another that stand out"] = (
            f"{len(report.influence.edges):,}"
        )
    return [
        *_findings(report),
        tag(heading, "Figures"),
        tag("div", *_figures(report), class_="figures"),
        tag(heading, "The whole population"),
        table(("Score", "Value"), scores.items()),
        tag(heading, "Settings"),
        _settings(report.settings),
    ]


def notebook_view(report: Report) -> str:
    """The findings and the matrix, for a notebook cell."""
    return fragment(tag("h3", headline(report)), *_findings(report), _matrix(report))


def timeline_page(timeline: Timeline) -> str:
    """The whole page for a timeline."""
    title = timeline_headline(timeline)
    caption = (
        "Each agent's coalition in each window; pale grey is none. A dashed line is a change, and "
        "its dots are the agents that moved."
    )
    parts = [tag("p", text) for text in caveats(timeline)]
    parts.append(picture(partial(plots.plot_membership, timeline), caption, wide=True))
    if timeline.changes:
        columns = "Sample", "Who moved", "p-value", "Their coalitions now"
        parts += [tag("h2", "Changes"), table(columns, map(_change, timeline.changes))]
    stretches = []
    for text, run in groupby(timeline.windows, window_text):
        windows = list(run)
        samples = f"{windows[0].start:,} to {windows[-1].stop:,}"
        stretches.append((tag("span", samples, class_="word"), text))
    listing = table(("Samples", "Coalitions"), stretches)
    parts.append(tag("details", tag("summary", "The coalitions of every window"), listing))
    return document(
        title, tag("h1", title), *parts, tag("h2", "Settings"), _settings(timeline.settings)
    )


def _change(change: Change) -> tuple[str, ...]:
    joined = [group for group in change.after if not set(group).isdisjoint(change.moved)]
    evidence = p_text(change.p_value)
    return f"{change.sample:,}", names(change.moved), evidence, partition(joined, MOST_NAMES)


def _findings(report: Report) -> list[Element]:
    parts = _coalitions(report) if report.coalitions else []
    for title, text in explanations(report):
        parts.append(tag("p", tag("strong", f"{title}: "), text) if title else tag("p", text))
    return parts


def _coalitions(report: Report) -> list[Element]:
    rows = [_row(label, coalition) for label, coalition in report.numbered()]
    columns = [column for column in rows[0] if any(row[column] != "-" for row in rows)]
    parts = [table(columns, ([row[column] for column in columns] for row in rows))]
    key = " ".join(f"{column}: {EVIDENCE[column]}" for column in columns if column in EVIDENCE)
    parts.append(tag("p", key, class_="aside"))
    if report.unaffiliated:
        parts.append(tag("p", tag("strong", "In no coalition: "), names(report.unaffiliated)))
    return parts


def _row(label: str, coalition: Coalition) -> dict[str, str | Element]:
    outermost, *inner = label.split(".")
    style = f"border-color: {colour(int(outermost) - 1)}; margin-left: {len(inner)}em"
    return {
        "Coalition": tag("span", label, class_="number", style=style),
        "Members": tag("span", names(coalition.members), class_="members"),
        "p-value": p_text(coalition.p_value),
        "Stability": "-" if coalition.stability is None else f"{coalition.stability:.0%}",
        "Ratio": number(coalition.ratio),
        "Origin": coalition.origin,
        "Cause": tag("span", coalition.cause, class_="word") if coalition.cause else "-",
        "Influence": _influence(coalition),
        "Untrained": {True: "yes", False: "no", None: "-"}[coalition.in_twin],
    }


def _influence(coalition: Coalition) -> str | Element:
    if coalition.influence_ratio is None:
        return "-"
    text = f"{number(coalition.influence_ratio)} ({p_phrase(coalition.influence_p_value)})"
    return tag("span", text, class_="word")


def _matrix(report: Report) -> Element:
    caption = "How much each pair's hidden states depend on each other. "
    caption += "Boxes are coalitions." if report.coalitions else "No block is a coalition."
    return picture(partial(plots.plot_matrix, report), caption)


def _figures(report: Report) -> list[Element]:
    figures = [_matrix(report)]
    if report.coalitions:
        figures.append(picture(partial(plots.plot_tree, report), "The coalition tree."))
    if report.influence is not None and report.influence.edges:
        caption = (
            "Who moves whom. An arrow runs from an agent to one whose hidden state changes with "
            "its action; a thicker arrow is a larger effect."
        )
        figures.append(picture(partial(plots.plot_influence, report), caption))
    caption = (
        "The Fiedler vector, which proposes the first cut. Any matrix has one, so a gap here is "
        "not evidence by itself."
    )
    return [*figures, picture(partial(plots.plot_fiedler, report), caption)]


def _settings(settings: Mapping[str, Any]) -> Element:
    items = []
    for name, value in json_ready(settings).items():
        text = printable(value if isinstance(value, str) else json.dumps(value))
        items.append(tag("li", tag("strong", printable(name)), f" {text}"))
    return tag("ul", *items, class_="settings")
