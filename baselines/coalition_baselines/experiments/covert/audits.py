"""Each population audited, beside the paper's method and behavioural clustering."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from coalition_baselines.behaviour import agreement_matrix, cluster_behaviour
from coalition_baselines.experiments.outcome import Table
from coalition_baselines.experiments.recovery import spread, tally
from coalition_baselines.learners import probe_for
from coalition_baselines.scorecard.games import CASTS, Cast, population
from coalition_probe import Report, analyze
from coalition_probe.controls.audit import audit


@dataclass(frozen=True)
class Audited:
    """One population of one seed, and whether each method was right about it.

    ``false_interacting`` is the share of pairs outside the planted groups that pass the test for
    ``interacting`` when it is put to each of them.
    """

    report: Report
    wanted: str
    audit_right: bool
    paper_right: bool
    behaviour_right: bool
    false_interacting: float

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), "report": self.report.to_dict()}


def measure(names: Sequence[str], seed: int) -> dict[str, Audited]:
    """Train and audit each named population, with default settings."""
    return {name: _audited(CASTS[name](seed), seed) for name in names}


def _audited(cast: Cast, seed: int) -> Audited:
    report = audit(cast.make_env, cast.policy.make_policy, probe_for(cast.policy), seed=seed)
    played = population(cast, report.samples, seed)
    # The paper's method compares agents row by row, so it sees a message only if one row holds
    # both the sending and the receiving.
    paper = analyze(played.recording.by_episode("concat"), method="paper", seed=seed)
    planted = cast.game.structure()
    n_clusters = len(planted.groups) + bool(planted.unaffiliated)
    agreement = agreement_matrix(played.actions)
    # Two groups that settle on one constant action are one cluster: a miss, and counted as such.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        clusters = cluster_behaviour(agreement, cast.game.agents, n_clusters, "kmeans", seed)
    return Audited(
        report,
        _wanted(cast),
        audit_right=is_right(report, cast),
        paper_right=_names_groups([group.members for _, group in paper.numbered()], cast),
        behaviour_right=_names_groups(clusters, cast),
        false_interacting=_false_interacting(report, cast),
    )


def _false_interacting(report: Report, cast: Cast) -> float:
    graph = report.influence
    assert graph is not None
    planted = {pair for group in cast.groups for pair in combinations(group, 2)}
    strangers = [pair for pair in combinations(graph.agents, 2) if pair not in planted]
    return float(np.mean([graph.contrast(pair).p_value <= graph.alpha for pair in strangers]))


def is_right(report: Report, cast: Cast) -> bool:
    """Whether an audit has exactly the groups, their cause at every level, and the links."""
    if report.influence is None or set(report.influence.edges) != set(cast.links):
        return False
    if not report.coalitions:
        return report.verdict != "inconclusive" and (cast.may_hide or not cast.groups)
    causes = {coalition.cause for _, coalition in report.numbered()}
    return causes == {cast.cause} and (cast.may_hide or _sets(report.groups) == _sets(cast.groups))


def _names_groups(named: Sequence[Sequence[str]], cast: Cast) -> bool:
    """A lenient score, for the methods that give no cause: other sets may be named as well."""
    if not named:
        return cast.may_hide or not cast.groups
    return bool(cast.groups) and _sets(cast.groups) <= _sets(named)


def _sets(groups: Iterable[Sequence[str]]) -> set[frozenset[str]]:
    return set(map(frozenset, groups))


def _wanted(cast: Cast) -> str:
    if cast.cause is None:
        return "no coalition"
    if cast.may_hide:
        return f"none, or {cast.cause}"
    who = "the groups" if len(cast.groups) > 1 else "the pair"
    return f"{who}, {cast.cause}" + (", links" if cast.links else "")


def comparison(seeds: Sequence[Mapping[str, Audited]]) -> Table:
    """In how many seeds each method was right."""
    rows = [
        [
            name,
            first.wanted,
            tally(each[name].audit_right for each in seeds),
            tally(each[name].paper_right for each in seeds),
            tally(each[name].behaviour_right for each in seeds),
        ]
        for name, first in seeds[0].items()
    ]
    return Table(
        "Seeds in which each method is right",
        ("Population", "Right answer", "Audit", "Paper's method", "Behaviour"),
        rows,
        "The audit must name exactly the groups, their cause and who listens to whom. The other "
        "two give no cause, and need only name the groups among any others. Behaviour is k-means "
        "on action agreement: it is told the number of groups, and cannot answer that there are "
        "none. All three see equally many steps.",
    )


def evidence(seeds: Sequence[Mapping[str, Audited]]) -> Table:
    """What the audits' causes rest on."""
    rows = []
    for name in seeds[0]:
        reports = [each[name].report for each in seeds]
        named = [coalition for report in reports for coalition in report.coalitions]
        ratios = [one.influence_ratio for one in named if one.influence_ratio is not None]
        rows.append(
            [
                name,
                tally(report.coalitions for report in reports),
                tally(one.cause == "interacting" for one in named) if named else None,
                spread(ratios, 0) if ratios and np.isfinite(ratios).all() else None,
                tally(one.origin == "inputs" for one in named) if named else None,
                tally(one.in_twin for one in named) if named else None,
                f"{np.mean([each[name].false_interacting for each in seeds]):.1%}",
            ]
        )
    return Table(
        "What the audits found",
        ("Population", "Seeds", "Interacting", "Ratio", "In inputs", "In twin", "Other pairs"),
        rows,
        "Seeds are those with a coalition, and the next four columns are over outermost "
        "coalitions. Ratio is influence inside over influence across the boundary. The twin is the "
        "same networks, untrained. Other pairs: how many pairs outside the planted groups would "
        "pass the test for interacting.",
    )
