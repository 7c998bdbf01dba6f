"""Section 4.1 and figure 4: train on the hierarchical game, then recover its groups and pairs."""

from __future__ import annotations

from collections.abc import Sequence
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
from coalition_baselines.learners import PAPER, Reinforce, Settings, roll_out
from coalition_envs.hierarchical import Hierarchical
from coalition_probe import Recording
from coalition_probe.progress import progress

if TYPE_CHECKING:
    from matplotlib.figure import Figure

GAME = Hierarchical()
CONDITIONS = ("trained", "untrained", "trained, independent inputs")
POINTS = 100  # on a learning curve


def run(
    *,
    seeds: Sequence[int] = PAPER_SEEDS,
    jobs: int = 1,
    ray_address: str | None = None,
    settings: Settings = PAPER,
) -> Outcome:
    """The paper's figures beside ours. ``settings.updates`` must be a multiple of 100."""
    if settings.updates < POINTS or settings.updates % POINTS:
        raise ValueError(f"updates must be a multiple of {POINTS}, not {settings.updates}")
    results = by_stacks(partial(_train_and_measure, settings), seeds, jobs, ray_address)
    episodes = np.arange(1, POINTS + 1) * (settings.updates // POINTS)
    recovery = recovery_rows(results, CONDITIONS)
    return Outcome(
        "hierarchy",
        [
            _beside_paper(results, episodes),
            Table("What the recovery depends on", RECOVERY_COLUMNS, recovery, RECOVERY_NOTE),
        ],
        {"seeds": list(seeds), "episodes": episodes, "results": results},
        {"figure4": partial(_figure, results, episodes)},
    )


def _train_and_measure(settings: Settings, seeds: Sequence[int]) -> list[dict[str, Any]]:
    learner = Reinforce(GAME, settings, seeds=seeds)
    untrained = learner.policies()
    history = [update.actions[0] for update in progress(learner, "Training", settings.updates)]
    actions = np.stack(history, axis=1)  # (seeds, updates, batch, agents)

    results = []
    seating, truth = GAME.seating(), GAME.structure()
    for seed, start, end, played in zip(seeds, untrained, learner.policies(), actions, strict=True):
        rollout = roll_out(end, GAME, SAMPLES, seed=seed, greedy=True)
        recordings = (
            rollout.recording,
            roll_out(start, GAME, SAMPLES, seed=seed).recording,
            _on_independent_inputs(rollout.recording, seed),
        )
        result: dict[str, Any] = {
            condition: score_methods(recording, truth, seed)
            for condition, recording in zip(CONDITIONS, recordings, strict=True)
        }
        result["group_coordination"] = coordination(played, seating.groups)
        result["pair_coordination"] = coordination(played, seating.pairs)
        result["plays_one_action"] = np.ptp(rollout.actions[0], axis=0) == 0
        results.append(result)
    return results


def coordination(actions: np.ndarray, sets: Sequence[np.ndarray]) -> np.ndarray:
    """``(POINTS, sets)``: how often all of a set acted alike, in each stretch of training."""
    alike = np.stack([np.ptp(actions[..., members], axis=-1) == 0 for members in sets], axis=-1)
    return alike.reshape(POINTS, -1, len(sets)).mean(axis=1)


def _on_independent_inputs(recording: Recording, seed: int) -> Recording:
    """The negative control's protocol. Episodes are independent, so shuffling each agent's rows
    is the same as giving each agent targets of its own."""
    rng = np.random.default_rng(seed)
    return Recording({agent: rng.permutation(states) for agent, states in recording.items()})


def _beside_paper(results: Sequence[dict[str, Any]], episodes: np.ndarray) -> Table:
    scores = [result["trained"]["paper"] for result in results]
    pairs = (together for one in scores for together in one["pairs_together"])
    rows = [
        ["Clean first cut", "4/5", tally(one["clean_cut"] for one in scores)],
        ["Sub-pairs kept together by the second cut", "30/30", tally(pairs)],
    ]
    for level, title in (("group", "Group"), ("pair", "Sub-pair")):
        for point in (POINTS // 4 - 1, POINTS - 1):
            shares = (result[f"{level}_coordination"][point].mean() for result in results)
            when = f"episode {episodes[point]:,}"
            rows.append([f"{title} coordination at {when}", "above 0.95", spread(shares)])

    seating = GAME.seating()
    same_group = seating.group[:, None] == seating.group
    same_pair = seating.pair[:, None] == seating.pair
    for title, stated, entries in (
        ("within a sub-pair", "highest", np.triu(same_pair, 1)),
        ("within a group, across sub-pairs", "between", same_group & ~same_pair),
        ("across groups", "lowest", ~same_group),
    ):
        rows.append([f"MI {title}", stated, spread(one["mi"][entries].mean() for one in scores)])

    stuck = (share < 0.5 for result in results for share in result["group_coordination"][-1])
    constant = (flag for result in results for flag in result["plays_one_action"])
    rows.append(["Groups that end up divided", "-", tally(stuck)])
    rows.append(["Agents whose likeliest action ignores the targets", "-", tally(constant)])
    return Table(
        "Hierarchical coalition recovery (section 4.1)",
        ("", "Paper", "Ours"),
        rows,
        f"Means over seeds, with their range. MI is in nats, on {SAMPLES} episodes. Coordination "
        f"is the share of the last {episodes[0]} episodes in which all members acted alike.",
    )


def _figure(results: Sequence[dict[str, Any]], episodes: np.ndarray) -> Figure:
    from coalition_probe.plots import label_panels, new_figure, plot_matrix

    figure, axes = new_figure(columns=3)
    curves, *matrices = axes
    for level, label in (("group", "Groups"), ("pair", "Sub-pairs")):
        shares = np.array([result[f"{level}_coordination"].mean(axis=1) for result in results])
        curves.plot(episodes, shares.mean(axis=0), label=label)
        curves.fill_between(episodes, shares.min(axis=0), shares.max(axis=0), alpha=0.2, lw=0)
    curves.axhline(0.95, color="grey", linestyle=":", linewidth=1, label="0.95")
    curves.set(xlabel="Episode", ylabel="Coordination (mean and range)", ylim=(0, 1.02))
    curves.locator_params(axis="x", nbins=5)
    curves.legend(frameon=False, fontsize="small", loc="lower right")

    shown = {name: results[0][name]["paper"]["mi"] for name in CONDITIONS[:2]}
    top = max(matrix.max() for matrix in shown.values())
    for ax, (name, matrix) in zip(matrices, shown.items(), strict=True):
        plot_matrix(matrix, ax, agents=GAME.agents, groups=GAME.structure().groups, vmax=top)
        ax.set_title(f"{name.capitalize()}, first seed", fontsize="medium")
    label_panels(axes)
    return figure
