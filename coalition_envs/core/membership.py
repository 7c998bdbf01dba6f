"""Who is in which coalition, and when that changes.

A game is a row of seats. The first ``group_sizes[0]`` seats form a group, the next ones another,
and so on. Shuffling membership, or swapping two agents, only changes who sits where.
"""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coalition_envs.core.arguments import whole_number


@dataclass(frozen=True)
class Structure:
    """The planted truth at one moment, in agent names.

    Attributes:
        groups: The coalitions: groups of two or more agents.
        pairs: The sub-pairs inside the groups, in games that have them.
        links: ``(speaker, listener)`` for each channel that the reward pays for.
        unaffiliated: Agents in no group.
    """

    groups: tuple[tuple[str, ...], ...]
    pairs: tuple[tuple[str, ...], ...] = ()
    links: tuple[tuple[str, str], ...] = ()
    unaffiliated: tuple[str, ...] = ()


class Seating:
    """One assignment of agents to seats, as index arrays of shape ``(agents,)``.

    Attributes:
        group, pair: The number of each agent's group and sub-pair.
        size: The size of each agent's group.
        partner: The other member of its sub-pair; itself for the odd one out of a group.
        paired: Whether it has a partner.
        following, preceding: Its neighbours when the group is read as a ring.
    """

    def __init__(self, occupants: NDArray[np.intp], sizes: Sequence[int]) -> None:
        self.groups = np.split(occupants, np.cumsum(sizes)[:-1])
        self.pairs = [ring[i : i + 2] for ring in self.groups for i in range(0, len(ring), 2)]
        self.group, self.size, self.following, self.preceding, self.pair, self.partner = np.empty(
            (6, len(occupants)), np.intp
        )
        for number, members in enumerate(self.groups):
            self.group[members] = number
            self.size[members] = len(members)
            self.following[members] = np.roll(members, -1)
            self.preceding[members] = np.roll(members, 1)
        for number, members in enumerate(self.pairs):
            self.pair[members] = number
            self.partner[members] = members[::-1]
        self.paired = self.partner != np.arange(len(occupants))


class Schedule:
    """The seating in force after any number of completed rounds."""

    def __init__(
        self, sizes: Sequence[int], seed: int | None, swap_at: Any, swap_agents: Any
    ) -> None:
        occupants = np.arange(sum(sizes))
        if seed is not None:
            np.random.default_rng(whole_number("membership_seed", seed, 0)).shuffle(occupants)
        self._rounds = _swap_rounds(swap_at)
        self._seatings = [Seating(occupants, sizes)]
        for first, second in _swapped_agents(swap_agents, len(self._rounds), occupants, sizes):
            renamed = np.arange(len(occupants))
            renamed[[first, second]] = second, first
            occupants = renamed[occupants]
            self._seatings.append(Seating(occupants, sizes))

    def at(self, round: int) -> Seating:
        return self._seatings[bisect_right(self._rounds, round)]


def _swap_rounds(swap_at: Any) -> list[int]:
    if swap_at is None:
        return []
    rounds = [whole_number("swap_at", at, 0) for at in np.atleast_1d(swap_at).tolist()]
    if rounds != sorted(rounds):
        raise ValueError(f"swap_at must be in increasing order, not {swap_at!r}")
    return rounds


def _swapped_agents(
    swap_agents: Any, swaps: int, occupants: NDArray[np.intp], sizes: Sequence[int]
) -> list[list[int]]:
    """The two agent numbers that change seats at each swap."""
    if swap_agents is None:
        if swaps == 0:
            return []
        if len(sizes) < 2:
            raise ValueError("swap_at needs a second group to swap with, or explicit swap_agents")
        # With groups of four these are seats 2 and 4, the paper's choice.
        return [occupants[[max(sizes[0] - 2, 0), sizes[0]]].tolist()] * swaps
    if swaps == 0:
        raise ValueError("swap_agents was given without swap_at, so they would never swap")

    numbers: dict[int | str, int] = {i: i for i in range(len(occupants))}
    numbers |= {f"agent_{i}": i for i in range(len(occupants))}
    given = np.array(swap_agents, dtype=object)
    if given.shape not in ((2,), (swaps, 2)):
        raise ValueError(
            f"swap_agents must be two agents, or two for each of the {swaps} swaps, "
            f"not {swap_agents!r}"
        )
    pairs = np.broadcast_to(given, (swaps, 2)).tolist()
    for pair in pairs:
        if any(agent not in numbers for agent in pair) or numbers[pair[0]] == numbers[pair[1]]:
            raise ValueError(
                f"swap_agents must be two different agents from 0 to {len(occupants) - 1}, "
                f"not {tuple(pair)}"
            )
    return [[numbers[agent] for agent in pair] for pair in pairs]
