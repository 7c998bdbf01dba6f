"""Who belongs to which coalition, over time."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from numpy.typing import NDArray

from coalition_probe.plots.grouping import Grouping
from coalition_probe.plots.style import INK, colour, name_rows, styled

if TYPE_CHECKING:
    from coalition_probe.tracking.timeline import Groups, Timeline

NO_GROUP = -1
NO_GROUP_COLOUR = "#EBEBEB"


def plot_membership(timeline: Timeline, ax: Axes | None = None) -> Axes:
    """Draw a row for each agent, coloured by its coalition in each window; pale is none.

    A dashed line marks each change, with a dot on every agent that moved.
    """
    windows = timeline.windows
    if not windows:
        raise ValueError("the timeline has no finished window to draw")
    first = next((window.groups for window in windows if window.groups), ())
    grouping = Grouping.of(len(timeline.agents), timeline.agents, first)
    names = grouping.ordered
    edges, partitions = _stretches(timeline)
    identities = lasting_identities(names, partitions)

    ax = styled(ax)
    colours = [NO_GROUP_COLOUR, *map(colour, range(identities.max() + 1))]
    ax.pcolormesh(
        edges,
        np.arange(len(names) + 1) - 0.5,
        identities,
        cmap=ListedColormap(colours),
        vmin=NO_GROUP - 0.5,
        vmax=identities.max() + 0.5,
        rasterized=True,
    )
    named = name_rows(ax, names)
    if named:
        ax.hlines(np.arange(len(names) - 1) + 0.5, edges[0], edges[-1], color="white", linewidth=1)
    else:
        grouping.name_groups(ax)
    for change in timeline.changes:
        ax.axvline(change.sample, color=INK, linestyle="--", linewidth=0.8)
        rows = [names.index(agent) for agent in change.moved]
        size = 22 if named else 10
        ax.scatter([change.sample] * len(rows), rows, size, "white", edgecolors=INK, zorder=3)
    ax.set(xlim=(edges[0], edges[-1]), xlabel="Sample")
    ax.spines["left"].set_visible(False)
    return ax


def _stretches(timeline: Timeline) -> tuple[list[float], list[Groups]]:
    """The edges of consecutive stretches of samples, and the groups to draw in each.

    Windows overlap, so each stands for the samples nearest its centre. One that spans a confirmed
    change mixes two arrangements, and gives way to those on either side of the change.
    """
    windows = timeline.windows
    centres = np.array([(window.start + window.stop) / 2 for window in windows])
    changes = [change for change in timeline.changes if change.p_value is not None]
    ends = windows[0].start, windows[-1].stop
    moments = [change.sample for change in changes if ends[0] < change.sample < ends[1]]
    edges = sorted({*ends, *(centres[1:] + centres[:-1]) / 2, *moments})
    partitions = []
    for middle in map(np.mean, pairwise(edges)):
        window = windows[np.abs(centres - middle).argmin()]
        spanned = [change for change in changes if window.start < change.sample < window.stop]
        past = [change.after for change in spanned if change.sample < middle]
        partitions.append(past[-1] if past else spanned[0].before if spanned else window.groups)
    return edges, partitions


def lasting_identities(
    agents: Sequence[str], partitions: Sequence[Sequence[Sequence[str]]]
) -> NDArray[np.int64]:
    """(agents, windows) group numbers, which a group keeps while its members change.

    Each group takes the number of the earlier group that it overlaps most, best matches first.
    """
    row = {agent: index for index, agent in enumerate(agents)}
    identities = np.full((len(agents), len(partitions)), NO_GROUP)
    last_members: dict[int, set[str]] = {}
    for column, partition in enumerate(partitions):
        groups = [set(group) for group in partition]
        matches = sorted(
            (-len(group & members) / len(group | members), index, identity)
            for index, group in enumerate(groups)
            for identity, members in last_members.items()
            if not group.isdisjoint(members)
        )
        identity_of: dict[int, int] = {}
        for _, index, identity in matches:
            if index not in identity_of and identity not in identity_of.values():
                identity_of[index] = identity
        for index, group in enumerate(groups):
            identity = identity_of.get(index, len(last_members))
            last_members[identity] = group
            identities[[row[agent] for agent in group], column] = identity
    return identities
