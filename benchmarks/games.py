"""The cost of an agent-step in each game and interface, against PettingZoo's rock-paper-scissors.

Resets are included, and so is checking the actions. Choosing them is not.
"""

from collections.abc import Callable, Iterator
from typing import Any

import gymnasium
import numpy as np
from pettingzoo.classic.rps import rps

from benchmarks.timing import Comparison, paired_times
from coalition_envs import GAMES
from coalition_envs.core.parallel import ParallelGame, as_aec

PEER = "rock-paper-scissors"


# Some play, and the number of agent-steps in it.
Load = tuple[Callable[[], object], int]


def parallel(env: Any, steps: int) -> Load:
    agents = env.possible_agents
    draws = np.random.default_rng(0).integers(3, size=(steps, len(agents)))
    plan = [dict(zip(agents, row, strict=True)) for row in draws.tolist()]

    def play() -> None:
        env.reset(seed=0)
        for actions in plan:
            if not env.agents:
                env.reset()
            env.step(actions)

    return play, draws.size


def aec(env: Any, episodes: int) -> Load:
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

    return play, play()


def vector(name: str, copies: int, steps: int) -> Load:
    """Gymnasium's vector API, set so that every step plays."""
    envs = gymnasium.make_vec(
        f"coalition/{name.capitalize()}-v0", copies, autoreset_mode="SameStep"
    )
    plan = np.random.default_rng(0).integers(4, size=(steps, *envs.action_space.shape))

    def play() -> None:
        envs.reset(seed=0)
        for actions in plan:
            envs.step(actions)

    return play, plan.size


def compare(work: str, ours: Load, theirs: Load, target: float | None) -> Comparison:
    times = paired_times({"ours": ours[0], "theirs": theirs[0]}, 15)
    costs = 1e9 * times["ours"] / ours[1], 1e9 * times["theirs"] / theirs[1]
    return Comparison(work, PEER, *costs, target, "ns")


def measure(quick: bool) -> Iterator[Comparison]:
    steps = 300 if quick else 1_000
    peer = parallel(rps.parallel_env(), steps)
    for name, game in GAMES.items():
        yield compare(f"{name}, parallel API", parallel(ParallelGame(game()), steps), peer, 5)
        for copies in (256, 1024):
            ours = vector(name, copies, steps // 10)
            yield compare(f"{name}, {copies:,} copies batched", ours, peer, 300)
    large = ParallelGame(GAMES["hierarchical"](group_sizes=[4] * 64))
    yield compare("hierarchical, 256 agents, parallel API", parallel(large, steps // 5), peer, 5)

    ours = aec(as_aec(ParallelGame(GAMES["hierarchical"]())), steps // 10)
    yield compare("hierarchical, AEC API for both", ours, aec(rps.env(), steps // 30), None)
