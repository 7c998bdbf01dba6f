"""Groups of row numbers, as coalitions of named agents."""

from collections.abc import Iterable, Sequence

from coalition_probe.graph.hierarchy import Group
from coalition_probe.report.model import Coalition


def name_groups(groups: Iterable[Group], agents: Sequence[str]) -> tuple[Coalition, ...]:
    """The same tree with the agents' names, each level in the order of its first members."""
    return tuple(
        Coalition(
            members=tuple(agents[member] for member in sorted(group.members)),
            p_value=group.p_value,
            stability=group.stability,
            ratio=group.ratio,
            children=name_groups(group.children, agents),
        )
        for group in sorted(groups, key=lambda group: min(group.members))
    )
