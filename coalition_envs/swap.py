"""The paper's dynamic coalition swap (section 3.1)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from coalition_envs.core.parallel import AECGame, ParallelGame, as_aec
from coalition_envs.hierarchical import Hierarchical


@dataclass(frozen=True, kw_only=True)
class Swap(Hierarchical):
    """The hierarchical game, in which two agents exchange places after ``swap_at`` rounds.

    By default agent 2 joins the second group as the partner of agent 5, and agent 4 joins the
    first as the partner of agent 3. Targets and rewards follow at once; identities stay.
    """

    swap_at: int | Sequence[int] | None = 10_000

    name = "swap"


def parallel_env(
    *, max_cycles: int = 1, render_mode: str | None = None, **rules: Any
) -> ParallelGame:
    """The game as a PettingZoo parallel env. ``rules`` are the arguments of ``Swap``."""
    return ParallelGame(Swap(**rules), max_cycles, render_mode)


def env(**arguments: Any) -> AECGame:
    """The AEC form of ``parallel_env``."""
    return as_aec(parallel_env(**arguments))
