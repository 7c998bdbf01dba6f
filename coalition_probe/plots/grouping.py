"""Where each agent goes in a figure: beside the others of its coalition."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes

from coalition_probe.plots.style import FONT_SIZE, LINE_SPACING, size_in_points, spaced
from coalition_probe.report.model import Coalition

Groups = Sequence[Coalition | Sequence[str]]


@dataclass(frozen=True)
class Grouping:
    """Agents and the coalitions among them."""

    agents: tuple[str, ...]
    coalitions: tuple[Coalition, ...]

    @classmethod
    def of(cls, count: int, agents: Sequence[str] | None, groups: Groups) -> "Grouping":
        """Check a caller's names and groups against ``count`` rows. Names default to numbers."""
        names = tuple(map(str, range(count) if agents is None else agents))
        if len(names) != count or len(set(names)) != count:
            raise ValueError(f"{count} agents need {count} different names, not {names}")
        coalitions = tuple(
            group if isinstance(group, Coalition) else Coalition(tuple(map(str, group)))
            for group in groups
        )
        strangers = {agent for group in coalitions for agent in group.members} - set(names)
        if strangers:
            raise ValueError(f"the groups name {sorted(strangers)}, who are not among the agents")
        return cls(names, coalitions)

    @property
    def ordered(self) -> list[str]:
        """All names, with every coalition at every depth in one run and the unaffiliated last."""
        return _ordered(self.agents, self.coalitions)

    @property
    def rows(self) -> list[int]:
        """The index in ``agents`` of each name in ``ordered``."""
        row = {agent: index for index, agent in enumerate(self.agents)}
        return [row[agent] for agent in self.ordered]

    @property
    def group_of(self) -> dict[str, int]:
        """The index of each affiliated agent's outermost coalition."""
        return {
            agent: index for index, group in enumerate(self.coalitions) for agent in group.members
        }

    def name_groups(self, ax: Axes) -> None:
        """Number the coalitions down the y axis, for when the agents' names do not fit."""
        sizes = np.array([len(group.members) for group in self.coalitions])
        centres = (np.cumsum(sizes) - sizes / 2 - 0.5).tolist()
        kept = spaced(centres, len(self.agents) * FONT_SIZE * LINE_SPACING / size_in_points(ax)[1])
        ax.set_yticks([centres[index] for index in kept], [str(index + 1) for index in kept])
        ax.tick_params(axis="y", length=0)
        ax.set_ylabel(f"{len(self.agents):,} agents" + (", by coalition" if kept else ""))


def _ordered(members: Sequence[str], inside: Sequence[Coalition]) -> list[str]:
    grouped = [agent for group in inside for agent in _ordered(group.members, group.children)]
    return list(dict.fromkeys([*grouped, *members]))
