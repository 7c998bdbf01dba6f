"""Where a grouping comes from: the agents' observations, or what their policies make of them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from coalition_probe.capture.arrays import Array
from coalition_probe.graph.excess import LEAST_RATIO
from coalition_probe.information.dependence import Dependence
from coalition_probe.information.evidence import Evidence
from coalition_probe.report.model import Coalition

# How many standard errors closer to each other than to the rest the observations must be.
CLEAR = 3.0


def with_origins(
    coalitions: Sequence[Coalition],
    observed: Evidence,
    agents: Sequence[str],
    parent: Sequence[str] = (),
) -> tuple[Coalition, ...]:
    """The same tree, with ``origin`` set from the ``observed`` dependence among ``agents``.

    Each coalition is tested as it stands. Searching the observations anew would call a group
    ``"policy"`` whenever that search missed or added a single member.
    """
    around = np.isin(agents, parent or agents)
    judged = []
    for coalition in coalitions:
        inside = np.isin(agents, coalition.members)
        shown = any(_shows(view, inside, around & ~inside) for view in observed.views.values())
        children = with_origins(coalition.children, observed, agents, coalition.members)
        judged.append(replace(coalition, origin="inputs" if shown else "policy", children=children))
    return tuple(judged)


def _shows(view: Dependence, inside: Array, outside: Array) -> bool:
    """Whether most members are clearly closer to each other than to the agents around them."""
    weight = view.weight[inside]
    variance = view.variance_at(view.weight)[inside]
    variance *= view.count[inside] > 0
    mates = inside.sum() - 1
    within, across = weight[:, inside].sum(axis=1) / mates, weight[:, outside].mean(axis=1)
    # Each pair inside is counted from both of its ends.
    error = np.sqrt(
        2 * variance[:, inside].sum() / mates**2 + variance[:, outside].sum() / outside.sum() ** 2
    )
    closer = within > LEAST_RATIO * np.maximum(across, 0)
    return bool(closer.mean() > 0.5 and (within - across).sum() > CLEAR * error)
