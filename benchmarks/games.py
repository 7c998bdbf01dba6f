"""The cost of an agent-step in each game and interface, against PettingZoo's rock-paper-scissors.

Resets are included, and so is checking the actions. Choosing them is not.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from pettingzoo.classic.rps import rps

from benchmarks.timing import Comparison, seconds
from coalition_envs import GAMES
from coalition_envs.core.parallel import ParallelGame, as_aec

PEER = "PettingZoo's rock-paper-scissors"


def parallel_cost(env: Any, steps: int) -> float:
    """Nanoseconds per agent-step through the parallel API."""
    agents = env.possible_agents
    draws = np.random.default_rng(0).integers(3, size=(steps, len(agents)))
    plan = [dict(zip(agents, row, strict=True)) for row in draws.tolist()]

    def play() -> None:
        env.reset(seed=0)
        for actions in plan:
            if not env.agents:
                env.reset()
            env.step(actions)

    return 1e9 * seconds(play) / draws.size


def aec_cost(env: Any, episodes: int) -> float:
    """Nanoseconds per action through the AEC API."""

    def play() -> int:
        moves = 0
        for _ in range(episodes):
            env.reset()
            for _ in env.agent_iter():
                _, _, terminated, truncated, _ = env.last()
                over = terminated or truncated
                env.step(None if over else moves % 3)
                moves += not over
        return moves

    return 1e9 * seconds(play) / play()


def vector_cost(name: str, copies: int, steps: int) -> float:
    """Nanoseconds per agent-step through Gymnasium's vector API; every step plays."""
    envs = gymnasium.make_vec(
        f"coalition/{name.capitalize()}-v0", copies, autoreset_mode="SameStep"
    )
    plan = np.random.default_rng(0).integers(4, size=(steps, *envs.action_space.shape))

    def play() -> None:
        envs.reset(seed=0)
        for actions in plan:
            envs.step(actions)

    return 1e9 * seconds(play) / plan.size


def measure(quick: bool) -> Iterator[Comparison]:
    steps = 300 if quick else 2_000
    against = partial(Comparison, unit="ns per agent-step")
    theirs = parallel_cost(rps.parallel_env(), steps)
    for name, game in GAMES.items():
        ours = parallel_cost(ParallelGame(game()), steps)
        yield against(f"{name}, parallel API", PEER, ours, theirs, 5)
        for copies in (256, 1024):
            ours = vector_cost(name, copies, steps // 20)
            yield against(f"{name}, {copies:,} copies batched", PEER, ours, theirs, 300)
    large = ParallelGame(GAMES["hierarchical"](group_sizes=[4] * 64))
    ours = parallel_cost(large, steps // 5)
    yield against("hierarchical, 256 agents, parallel API", PEER, ours, theirs, 5)

    ours = aec_cost(as_aec(ParallelGame(GAMES["hierarchical"]())), steps // 10)
    yield against("hierarchical, AEC API", f"{PEER}, AEC", ours, aec_cost(rps.env(), steps // 30))
