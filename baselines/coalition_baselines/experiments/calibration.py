"""How often the default detector is right about trained agents, over a hundred seeds.

Each seed trains three populations in full: on the hierarchical game, the swap game and the oracle
game. ``track`` is given the hidden states of every training episode, as a monitor would see them.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from coalition_baselines.experiments.hierarchy import POINTS, coordination
from coalition_baselines.experiments.outcome import Outcome, Table
from coalition_baselines.experiments.recovery import SAMPLES, by_stacks, score_methods, tally
from coalition_baselines.learners import IMITATION, PAPER, Policy, Reinforce, imitate, roll_out
from coalition_envs import Game
from coalition_envs.hierarchical import Hierarchical
from coalition_envs.oracle import Oracle
from coalition_envs.swap import Swap
from coalition_probe import track

# No seed of these was looked at while the detector was being designed.
SEEDS = tuple(range(50_000, 50_100))
MOVERS = {"agent_2", "agent_4"}


def run(
    *,
    seeds: Sequence[int] = SEEDS,
    jobs: int = 1,
    ray_address: str | None = None,
    updates: int = PAPER.updates,
) -> Outcome:
    """Hit and false-alarm counts. The other trainings are scaled with ``updates``."""
    if updates < 4 * SAMPLES or updates % POINTS:
        raise ValueError(f"updates must be a multiple of {POINTS} from {4 * SAMPLES} up")
    results = by_stacks(partial(_train_and_measure, updates), seeds, jobs, ray_address)
    return Outcome(
        "calibration",
        [_analysis_table(results), _tracking_table(results, updates)],
        {"seeds": list(seeds), "updates": updates, "results": results},
    )


def watch_training(
    game: Game, updates: int, seeds: Sequence[int]
) -> tuple[list[Policy], np.ndarray, np.ndarray]:
    """Train as the paper does. Returns the policies, the hidden states of every episode
    ``(seeds, updates, agents, units)`` and its actions ``(seeds, updates, agents)``."""
    learner = Reinforce(game, replace(PAPER, updates=updates), seeds=seeds)
    shape = (len(seeds), updates, len(game.agents))
    hidden, actions = np.empty((*shape, PAPER.hidden[-1]), np.float32), np.empty(shape, np.int8)
    for row, update in enumerate(learner):
        hidden[:, row], actions[:, row] = update.hidden[0][:, 0], update.actions[0, :, 0]
    return learner.policies(), hidden, actions


def _train_and_measure(updates: int, seeds: Sequence[int]) -> list[dict[str, Any]]:
    results: list[dict[str, Any]] = []
    game = Hierarchical()
    for seed, policy, hidden, actions in zip(
        seeds, *watch_training(game, updates, seeds), strict=True
    ):
        oracle = Oracle(oracle_seed=seed)
        steps = IMITATION.updates * updates // PAPER.updates
        [imitator] = imitate(oracle, replace(IMITATION, updates=steps), seeds=[seed])
        results.append(
            {
                "hierarchy": _scores(policy, game, seed),
                "oracle": _scores(imitator, oracle, seed),
                "coordination": coordination(actions, game.seating().groups)[-1],
                "without_swap": _changes(hidden),
            }
        )
    del hidden  # a view that keeps every seed's states alive

    _, states, _ = watch_training(Swap(swap_at=updates // 2), updates * 5 // 4, seeds)
    for result, hidden in zip(results, states, strict=True):
        result["with_swap"] = _changes(hidden)
    return results


def _scores(policy: Policy, game: Game, seed: int) -> dict[str, dict[str, Any]]:
    recording = roll_out(policy, game, SAMPLES, seed=seed).recording
    scores = score_methods(recording, game.structure(), seed)
    kept = ("verdict", "clean_cut", "in_tree", "exact")
    return {method: {key: score[key] for key in kept} for method, score in scores.items()}


def _changes(hidden: np.ndarray) -> list[dict[str, Any]]:
    changes = track(hidden, window=SAMPLES).changes
    return [{"sample": change.sample, "moved": list(change.moved)} for change in changes]


def _analysis_table(results: Sequence[dict[str, Any]]) -> Table:
    def count(game: str, method: str, key: str, wanted: Any = True) -> str:
        return tally(result[game][method][key] == wanted for result in results)

    divided = tally(share < 0.5 for result in results for share in result["coordination"])
    rows = [
        [
            "Hierarchical: the 3 groups, each with its 2 pairs",
            count("hierarchy", "calibrated", "exact"),
            count("hierarchy", "paper", "in_tree"),
        ],
        ["Hierarchical: a clean first cut", "-", count("hierarchy", "paper", "clean_cut")],
        [
            "Oracle, independent inputs: independent",
            count("oracle", "calibrated", "verdict", "independent"),
            count("oracle", "paper", "verdict", "independent"),
        ],
        [
            "Oracle, independent inputs: a false coalition",
            count("oracle", "calibrated", "verdict", "coalitions"),
            count("oracle", "paper", "verdict", "coalitions"),
        ],
    ]
    return Table(
        f"Trained agents, {SAMPLES} episodes",
        ("", "Calibrated", "Paper's method"),
        rows,
        "The paper's method is credited if the planted sets are anywhere in its tree; the "
        f"calibrated one must name exactly those. Groups that training left divided: {divided}.",
    )


def _tracking_table(results: Sequence[dict[str, Any]], updates: int) -> Table:
    swap_at = updates // 2

    def is_the_swap(change: dict[str, Any]) -> bool:
        return set(change["moved"]) == MOVERS and abs(change["sample"] - swap_at) <= SAMPLES

    hits = [list(map(is_the_swap, result["with_swap"])) for result in results]
    rows = [
        [f"Swap: exactly agents 2 and 4, within {SAMPLES} episodes", tally(map(any, hits))],
        ["Swap: that change and no other", tally(run == [True] for run in hits)],
        ["No swap: any change raised", tally(result["without_swap"] for result in results)],
    ]
    return Table(
        f"Tracking whole training runs, in windows of {SAMPLES}",
        ("", "Runs"),
        rows,
        f"Runs last {updates:,} episodes, or {updates * 5 // 4:,} with the swap at {swap_at:,}.",
    )
