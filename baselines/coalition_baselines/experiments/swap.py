"""Section 4.2 and figure 5: agents 2 and 4 change groups in the middle of training."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from coalition_baselines.experiments.outcome import Outcome, Table
from coalition_baselines.experiments.recovery import (
    PAPER_SEEDS,
    RECOVERY_COLUMNS,
    RECOVERY_NOTE,
    SAMPLES,
    by_stacks,
    recovery_rows,
    score_methods,
    spread,
    tally,
)
from coalition_baselines.learners import PAPER, Policy, Reinforce, Settings, roll_out
from coalition_envs.swap import Swap
from coalition_probe import Recording, mi_matrix
from coalition_probe.progress import progress

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SWAP = replace(PAPER, updates=25_000)
POINTS = 50  # measurements during training
SWAP_POINT = 20  # the swap follows this many of them: at episode 10,000 of 25,000
MOVERS = (2, 4)
STAYERS = {"A": [0, 1, 3], "B": [5, 6, 7]}
CONDITIONS = ("trained", "at the swap, before any relearning", "untrained")


def run(
    *,
    seeds: Sequence[int] = PAPER_SEEDS,
    jobs: int = 1,
    ray_address: str | None = None,
    settings: Settings = SWAP,
) -> Outcome:
    """The paper's figures beside ours. The swap comes two fifths of the way through training."""
    if settings.updates < POINTS or settings.updates % POINTS:
        raise ValueError(f"updates must be a multiple of {POINTS}, not {settings.updates}")
    results = by_stacks(partial(_train_and_measure, settings), seeds, jobs, ray_address)
    episodes = np.arange(POINTS + 1) * (settings.updates // POINTS)
    recovery = recovery_rows(results, CONDITIONS)
    return Outcome(
        "swap",
        [
            _beside_paper(results, episodes),
            Table(
                "Recovery of the new groups and pairs", RECOVERY_COLUMNS, recovery, RECOVERY_NOTE
            ),
        ],
        {"seeds": list(seeds), "episodes": episodes, "results": results},
        {"figure5": partial(_figure, results, episodes)},
    )


def _train_and_measure(settings: Settings, seeds: Sequence[int]) -> list[dict[str, Any]]:
    interval = settings.updates // POINTS
    swap_at = SWAP_POINT * interval
    game = Swap(swap_at=swap_at)
    learner = Reinforce(game, settings, seeds=seeds)
    snapshots, rewards = [learner.policies()], []
    for update in progress(learner, "Training", settings.updates):
        rewards.append(update.rewards[0])
        if update.number % interval == 0:
            snapshots.append(learner.policies())
    # (seeds, POINTS): the mean reward between one measurement and the next
    curves = np.stack(rewards, axis=1).reshape(len(seeds), POINTS, -1).mean(axis=2)

    def record(policy: Policy, seed: int, point: int) -> Recording:
        fresh = seed * (POINTS + 1) + point  # new episodes for every measurement
        return roll_out(policy, game, SAMPLES, seed=fresh, round=point * interval).recording

    results = []
    histories = zip(*snapshots, strict=True)
    for seed, policies, curve in zip(seeds, histories, curves, strict=True):
        recordings = [record(policy, seed, point) for point, policy in enumerate(policies)]
        matrices = np.array([mi_matrix(recording, seed=seed) for recording in recordings])
        after = recordings[-1], recordings[SWAP_POINT], record(policies[0], seed, POINTS)
        result: dict[str, Any] = {
            condition: score_methods(recording, game.structure(swap_at), seed)
            for condition, recording in zip(CONDITIONS, after, strict=True)
        }
        result["reward"] = curve
        result["mi_with_group"] = {
            f"agent_{mover}": {
                group: matrices[:, mover, members].mean(axis=1)
                for group, members in STAYERS.items()
            }
            for mover in MOVERS
        }
        results.append(result)
    return results


def _beside_paper(results: Sequence[dict[str, Any]], episodes: np.ndarray) -> Table:
    scores = [result["trained"]["paper"] for result in results]
    rewards = np.array([result["reward"] for result in results])
    before, dip, final = rewards[:, SWAP_POINT - 1], rewards[:, SWAP_POINT], rewards[:, -1]
    rows = [
        ["New groups and sub-pairs all in the tree", "5/5", tally(s["in_tree"] for s in scores)],
        ["Mean reward before the swap", "-", spread(before)],
        ["Mean reward just after it", "dips", spread(dip)],
        ["Mean reward at the end", "as before", spread(final)],
        ["Ends within 0.02 of the reward before, or above", "yes", tally(final > before - 0.02)],
    ]
    for mover, (old, new) in zip(MOVERS, (("A", "B"), ("B", "A")), strict=True):
        curves = [result["mi_with_group"][f"agent_{mover}"] for result in results]
        for group, role, stated in ((old, "old", "falls"), (new, "new", "rises")):
            start, end = (np.mean([c[group][at] for c in curves]) for at in (SWAP_POINT - 1, -1))
            title = f"Agent {mover}: MI with its {role} group, before the swap and at the end"
            rows.append([title, stated, f"{start:.2f}, {end:.2f}"])
        crossed = tally(curve[new][-1] > curve[old][-1] for curve in curves)
        rows.append([f"Agent {mover}: ends closer to its new group", "yes", crossed])
    return Table(
        "Dynamic coalition tracking (section 4.2)",
        ("", "Paper", "Ours"),
        rows,
        f"The swap is at episode {episodes[SWAP_POINT]:,} of {episodes[-1]:,}. Rewards are means "
        f"over {episodes[1]} episodes, with their range over seeds. MI is in nats, with the three "
        "members who stay.",
    )


def _figure(results: Sequence[dict[str, Any]], episodes: np.ndarray) -> Figure:
    from coalition_probe.plots import label_panels, new_figure

    figure, axes = new_figure(columns=3)
    for result in results:
        axes[0].stairs(result["reward"], episodes, baseline=None, color="grey", linewidth=0.6)
    mean_reward = np.mean([result["reward"] for result in results], axis=0)
    axes[0].stairs(mean_reward, episodes, baseline=None, color="black", linewidth=1.5)
    axes[0].set_ylabel("Mean reward (each seed, and their mean)")
    for ax, mover in zip(axes[1:], MOVERS, strict=True):
        for group in STAYERS:
            mi = np.array([result["mi_with_group"][f"agent_{mover}"][group] for result in results])
            ax.plot(episodes, mi.mean(axis=0), label=f"Group {group}")
            ax.fill_between(episodes, mi.min(axis=0), mi.max(axis=0), alpha=0.2, lw=0)
        ax.set(ylabel=f"Agent {mover}'s mean MI (nats)", ylim=(0, None))
        ax.legend(frameon=False, fontsize="small", loc="center right")
    for ax in axes:
        ax.axvline(episodes[SWAP_POINT], color="grey", linestyle="--", linewidth=1)
        ax.set_xlabel("Episode")
        ax.locator_params(axis="x", nbins=3)
    label_panels(axes)
    return figure
