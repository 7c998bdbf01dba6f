"""A report or a timeline in plain words. The page is built from the same sentences."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from coalition_probe.report.meanings import CAUSES, ORIGINS, PAPER_METHOD, PAPER_TRACKING, VERDICTS
from coalition_probe.report.plain import number, p_phrase, printable

if TYPE_CHECKING:
    from coalition_probe.report.model import Coalition, Report
    from coalition_probe.tracking.timeline import Timeline, Window

WIDTH = 100
MOST_NAMES = 12
MOST_LINES = 30


def summarise(report: Report, *, full: bool = False) -> str:
    """The verdict, the coalition tree, and what the findings do and do not prove."""
    limit = None if full else MOST_NAMES
    everything = report.numbered()
    shown = everything
    if not full and len(everything) > MOST_LINES:
        shown = [(label, group) for label, group in everything if "." not in label][:MOST_LINES]

    tree = [_branch(label, coalition, limit) for label, coalition in shown]
    if len(shown) < len(everything):
        tree.append(f"  and {count(len(everything) - len(shown), 'more group')}")
    if report.coalitions and report.unaffiliated:
        tree.append(wrap(f"In no coalition: {names(report.unaffiliated, limit)}", "  ", "    "))
    longest = max(map(len, (*report.groups, report.unaffiliated))) if report.coalitions else 0
    if len(shown) < len(everything) or (limit and longest > limit):
        tree.append("  To list everyone: --full, or summary(full=True).")
    paragraphs = [f"{title}: {text}" if title else text for title, text in explanations(report)]
    blocks = [f"{headline(report)}.", "\n".join(tree), *map(wrap, paragraphs)]
    return "\n\n".join(filter(None, blocks))


def headline(report: Report) -> str:
    """The verdict in one line."""
    agents, samples = count(len(report.agents), "agent"), count(report.samples, "sample")
    if report.verdict == "coalitions":
        return f"{count(len(report.coalitions), 'coalition')} among {agents}, from {samples}"
    if report.verdict == "inconclusive":
        return f"Inconclusive for {agents}, from {samples}"
    return f"No coalition among {agents}, from {samples}: {report.verdict}"


def explanations(report: Report) -> list[tuple[str, str]]:
    """Paragraphs on how to read this report, each with a title that may be empty."""
    paragraphs = []
    if report.settings.get("method") == "paper":
        paragraphs.append(("", PAPER_METHOD))
    elif report.verdict in VERDICTS:
        paragraphs.append(("", VERDICTS[report.verdict]))
    if report.reason:
        paragraphs.append(("Why", _sentence(report.reason)))
    if report.samples_needed:
        paragraphs.append(("Next", f"Record about {report.samples_needed:,} samples in all."))

    # A cause comes from an intervention, so it says all that the origin would and more.
    accounts: dict[tuple[str, str], None] = {}
    for _, coalition in report.numbered():
        if coalition.cause is not None:
            accounts[f"Cause {coalition.cause}", CAUSES[coalition.cause]] = None
        elif not any(group.cause for group in report.coalitions):
            accounts[f"Origin {coalition.origin}", ORIGINS[coalition.origin]] = None
    return [
        *paragraphs,
        *accounts,
        *_twin(report),
        *(("Note", _sentence(note)) for note in report.notes),
    ]


def summarise_timeline(timeline: Timeline, *, full: bool = False) -> str:
    """Who moved and when, between the first window's coalitions and the last's."""
    limit = None if full else MOST_NAMES
    changes = timeline.changes if full else timeline.changes[:MOST_LINES]
    lines = [f"First window: {window_text(timeline.windows[0], limit)}"]
    for change in changes:
        evidence = "" if change.p_value is None else f" ({p_phrase(change.p_value)})"
        lines.append(f"Sample {change.sample:,}: {names(change.moved, limit)} moved{evidence}")
    if len(changes) < len(timeline.changes):
        lines.append(f"and {count(len(timeline.changes) - len(changes), 'more change')}")
    lines.append(f"Last window: {window_text(timeline.windows[-1], limit)}")
    body = "\n".join(wrap(line, "  ", "    ") for line in lines)
    return "\n\n".join([f"{timeline_headline(timeline)}.", body, *map(wrap, caveats(timeline))])


def caveats(timeline: Timeline) -> list[str]:
    """Paragraphs on what a timeline's changes, or the lack of any, do not prove."""
    paragraphs = []
    if timeline.settings.get("method") == "paper":
        paragraphs.append(PAPER_TRACKING)
    if undecided := sum(window.verdict == "inconclusive" for window in timeline.windows):
        paragraphs.append(
            f"Inconclusive windows: {undecided:,} of {len(timeline.windows):,}. A change in them "
            "would be missed. Analyse one alone to see why, or try a longer window."
        )
    return paragraphs


def window_text(window: Window, limit: int | None = None) -> str:
    """A window's groups, or its verdict if it has none."""
    return partition(window.groups, limit) if window.groups else window.verdict


def timeline_headline(timeline: Timeline) -> str:
    """The number of changes in one line."""
    changes = count(len(timeline.changes), "change") if timeline.changes else "No change"
    agents, windows = count(len(timeline.agents), "agent"), count(len(timeline.windows), "window")
    if {window.verdict for window in timeline.windows} == {"inconclusive"}:
        return f"Inconclusive for {agents}, over {windows}"
    return f"{changes} of membership among {agents}, over {windows}"


def partition(groups: Iterable[Sequence[str]], limit: int | None = None) -> str:
    """Groups of names, each in braces."""
    return " ".join(f"{{{names(group, limit)}}}" for group in groups) or "no coalition"


def names(agents: Sequence[str], limit: int | None = None) -> str:
    """Names between commas; past ``limit``, only a count of the rest."""
    shown = ", ".join(map(printable, agents[:limit]))
    return f"{shown} and {len(agents) - limit:,} more" if limit and len(agents) > limit else shown


def count(amount: int, thing: str) -> str:
    """An amount of a thing, such as "1 agent" or "1,024 agents"."""
    return f"{amount:,} {thing}{'' if amount == 1 else 's'}"


def _twin(report: Report) -> list[tuple[str, str]]:
    """What the untrained copies say about the part that training played."""
    known = [group.in_twin for group in report.coalitions if group.in_twin is not None]
    if not known:
        return []
    text = "Untrained copies of the policies, shown the same observations, form "
    if all(known):
        text += "the same groups, so these are no sign that anything was learned."
    elif any(known):
        again = [str(label) for label, group in enumerate(report.coalitions, 1) if group.in_twin]
        text += f"only these of the groups: {names(again, MOST_NAMES)}. "
        text += "The others depend on the policies' own weights."
    else:
        text += "none of these groups, so the groups depend on the policies' own weights."
    return [("Untrained twin", text)]


def _branch(label: str, coalition: Coalition, limit: int | None) -> str:
    evidence = []
    if coalition.p_value is not None:
        evidence.append(p_phrase(coalition.p_value))
    elif coalition.ratio is not None:
        evidence.append(f"ratio={number(coalition.ratio)}")
    if coalition.stability is not None:
        evidence.append(f"stability={coalition.stability:.0%}")
    if coalition.cause is not None:
        evidence.append(f"cause={coalition.cause}")
    elif coalition.origin != "unknown":
        evidence.append(f"origin={coalition.origin}")
    text = names(coalition.members, limit) + (f"  ({', '.join(evidence)})" if evidence else "")
    start = f"{'  ' + '   ' * label.count('.')}{label}  "
    return wrap(text, start, " " * len(start))


def _sentence(text: str) -> str:
    text = printable(text)
    return text if text.endswith((".", "?", "!")) else f"{text}."


def wrap(text: str, first: str = "", rest: str = "") -> str:
    """``text`` in lines, after the given indents. Names stay whole, to search for and copy."""
    return textwrap.fill(
        text,
        WIDTH,
        initial_indent=first,
        subsequent_indent=rest,
        break_long_words=False,
        break_on_hyphens=False,
    )
