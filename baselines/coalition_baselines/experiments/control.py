"""Section 4.3 and figure 6: agents that act alike because they copy one oracle, and no more."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from coalition_baselines.behaviour import adjusted_rand_index, agreement_matrix, cluster_behaviour
from coalition_baselines.experiments.outcome import Outcome, Table
from coalition_baselines.experiments.recovery import (
    PAPER_SEEDS,
    RECOVERY_COLUMNS,
    RECOVERY_NOTE,
    SAMPLES,
    by_stacks,
    pair_means,
    recovery_rows,
    score_methods,
    spread,
    tally,
)
from coalition_baselines.learners import IMITATION, Settings, imitate, roll_out
from coalition_envs.oracle import Oracle
from coalition_probe.progress import progress

if TYPE_CHECKING:
    from matplotlib.figure import Figure

AGENTS, TRUTH = Oracle().agents, Oracle().structure()
CONDITIONS = (
    "trained, independent inputs",
    "trained, shared inputs",
    "untrained, independent inputs",
    "untrained, shared inputs",
)
BEHAVIOUR_SAMPLES = 2000


def run(
    *,
    seeds: Sequence[int] = PAPER_SEEDS,
    jobs: int = 1,
    ray_address: str | None = None,
    settings: Settings = IMITATION,
) -> Outcome:
    """The paper's figures beside ours. Each seed has oracles of its own."""
    results = by_stacks(partial(_train_and_measure, settings), seeds, jobs, ray_address)
    recovery = recovery_rows(results, CONDITIONS)
    return Outcome(
        "control",
        [
            _beside_paper(results),
            Table("What each method reports", RECOVERY_COLUMNS, recovery, RECOVERY_NOTE),
        ],
        {"seeds": list(seeds), "results": results},
        {"figure6": partial(_figure, results[0])},
    )


def _train_and_measure(settings: Settings, seeds: Sequence[int]) -> list[dict[str, Any]]:
    results = []
    for seed in progress(seeds, "Training"):
        games = {"independent": Oracle(oracle_seed=seed)}
        games["shared"] = replace(games["independent"], inputs="shared")
        [trained] = imitate(games["independent"], settings, seeds=[seed])
        [untrained] = imitate(games["independent"], replace(settings, updates=0), seeds=[seed])
        result: dict[str, Any] = {
            f"{state}, {inputs} inputs": score_methods(
                roll_out(policy, game, SAMPLES, seed=seed).recording, TRUTH, seed
            )
            for state, policy in (("trained", trained), ("untrained", untrained))
            for inputs, game in games.items()
        }
        behaviour = roll_out(trained, games["shared"], BEHAVIOUR_SAMPLES, seed=seed, greedy=True)
        agreement = result["agreement"] = agreement_matrix(behaviour.actions)
        groupings = {
            "kmeans": cluster_behaviour(agreement, AGENTS, len(TRUTH.groups), "kmeans", seed),
            "spectral": cluster_behaviour(agreement, AGENTS, len(TRUTH.groups), "spectral", seed),
            "mi": result[CONDITIONS[0]]["paper"]["sides"],
        }
        result["ari"] = {
            name: adjusted_rand_index(found, TRUTH.groups, AGENTS)
            for name, found in groupings.items()
        }
        results.append(result)
    return results


def _beside_paper(results: Sequence[dict[str, Any]]) -> Table:
    independent, shared = ([result[name]["paper"] for result in results] for name in CONDITIONS[:2])
    group = Oracle().seating().group
    agreement = (pair_means(result["agreement"], group)[0] for result in results)
    contrasts = [pair_means(one["mi"], group) for one in shared]
    ari = {name: spread(result["ari"][name] for result in results) for name in results[0]["ari"]}
    rows = [
        ["Agreement within groups, shared inputs", "0.984", spread(agreement, 3)],
        ["R, independent inputs", "1.01", spread(one["ratio"] for one in independent)],
        ["The cut isolates a planted group", "no", tally(one["clean_cut"] for one in independent)],
        [
            "MI within groups over MI across, shared inputs",
            "clear blocks",
            spread(within / across for within, across in contrasts),
        ],
        ["ARI, k-means on behaviour", "1.00", ari["kmeans"]],
        ["ARI, spectral clustering of behaviour", "1.00", ari["spectral"]],
        ["ARI, Fiedler cut of MI, independent inputs", "0.22", ari["mi"]],
    ]
    return Table(
        "Negative control (section 4.3)",
        ("", "Paper", "Ours"),
        rows,
        f"Means over seeds, with their range. MI is on {SAMPLES} episodes; behaviour is each "
        f"agent's likeliest action on {BEHAVIOUR_SAMPLES:,}.",
    )


def _figure(result: dict[str, Any]) -> Figure:
    from coalition_probe.plots import label_panels, new_figure, plot_matrix

    figure, axes = new_figure(columns=3)
    draw = partial(plot_matrix, agents=AGENTS, groups=TRUTH.groups)
    matrices = [result[name]["paper"]["mi"] for name in CONDITIONS[:2]]
    draw(result["agreement"], axes[0], label="Share of equal actions", vmax=1)
    for ax, matrix in zip(axes[1:], matrices, strict=True):
        draw(matrix, ax, vmax=max(one.max() for one in matrices))
    titles = ("Behaviour, shared inputs", "MI, independent inputs", "MI, shared inputs")
    for ax, title in zip(axes, titles, strict=True):
        ax.set_title(title, fontsize="medium")
    label_panels(axes)
    return figure
