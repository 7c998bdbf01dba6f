"""Does coupling show inside the agents before it shows in what they do?

The paper says so and does not test it. Here covert agents are recorded as they learn, and one
detector is shown either their hidden states or their actions, from the very same episodes. Its
alarm level for each is the highest score in as many runs of honest agents, so that the chance of a
false alarm anywhere in a run is 1 / (seeds + 1) for both.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.cluster.hierarchy import cut_tree, linkage
from scipy.stats import binomtest

from coalition_baselines.behaviour import agreement_matrix
from coalition_baselines.experiments.outcome import Table
from coalition_baselines.experiments.recovery import pair_means, tally
from coalition_baselines.learners import COVERT, Reinforce, Rollout, roll_out
from coalition_envs.covert import Covert
from coalition_probe import Recording, analyze, mi_matrix
from coalition_probe.capture.arrays import Array

LOOKS = tuple(range(20, 501, 20))
EPISODES = (100, 500)
# Enough for any one-hot action, and the earliest to detect of 4, 8 and 16 for hidden states.
COMPONENTS = 4
GROUPS = len(Covert().group_sizes)

HIDDEN, ACTIONS, AGREEMENT = "hidden states", "actions", "action agreement"
MATCHED, DEFAULT = "matched", "analyze()"


class Detector(NamedTuple):
    """A way of testing, what it is shown, and from how many episodes."""

    method: str
    view: str
    episodes: int


class Reading(NamedTuple):
    """One detector at one look: the strength of its grouping, and whether that is the truth."""

    score: float
    exact: bool


@dataclass(frozen=True)
class Run:
    """One training run. Each field has an entry for every look."""

    readings: dict[Detector, list[Reading]]
    accuracy: list[float]


@dataclass(frozen=True)
class Timing:
    """The results over all seeds.

    Attributes:
        first: For each seed, the first update at which the detector raised an alarm and named
            exactly the planted groups; infinite if it never did.
        false_alarms: For ``analyze()``, which sets its own alarm level: the share of looks at
            honest agents in which it named a coalition.
        accuracy: The mean share of right guesses at each look.
    """

    looks: Sequence[int]
    first: dict[Detector, Array]
    false_alarms: dict[Detector, float]
    accuracy: Array

    def to_dict(self) -> dict[str, Any]:
        detectors = [
            {**detector._asdict(), "first": first, "false_alarms": self.false_alarms.get(detector)}
            for detector, first in self.first.items()
        ]
        return {"looks": self.looks, "accuracy": self.accuracy, "detectors": detectors}


def measure(looks: Sequence[int], seed: int) -> tuple[Run, Run]:
    """A run of covert agents, and one of as many honest agents trained in the same way."""
    covert = Covert(membership_seed=seed)
    honest = Covert(group_sizes=(), n_honest=len(covert.agents))
    return _watch(covert, looks, seed), _watch(honest, looks, seed)


def _watch(game: Covert, looks: Sequence[int], seed: int) -> Run:
    run = Run({}, [])
    rng = np.random.default_rng(seed)
    learner = Reinforce(game, replace(COVERT, updates=max(looks)), seeds=[seed])
    for update in learner:
        if update.number in looks:
            [policy] = learner.policies()
            rollout = roll_out(policy, game, max(EPISODES), seed=int(rng.integers(2**31)))
            run.accuracy.append(float(rollout.rewards[-1].mean()))
            for detector, reading in _read(rollout, game).items():
                run.readings.setdefault(detector, []).append(reading)
    return run


def _read(rollout: Rollout, game: Covert) -> dict[Detector, Reading]:
    steps, episodes, agents = rollout.actions.shape
    views = {  # each (steps, episodes, agents, units)
        HIDDEN: np.stack(list(rollout.recording.values()), 1).reshape(steps, episodes, agents, -1),
        ACTIONS: np.eye(game.n_actions, dtype=np.float32)[rollout.actions],
    }
    truth = game.seating().group
    readings = {}
    for size in EPISODES:
        matrices = {view: message_information(values[:, :size]) for view, values in views.items()}
        matrices[AGREEMENT] = agreement_matrix(rollout.actions[:, :size])
        for view, matrix in matrices.items():
            readings[Detector(MATCHED, view, size)] = strongest_grouping(matrix, truth)
    for view, values in views.items():
        rows = values.reshape(steps * episodes, agents, -1)
        groups = analyze(Recording(rows, index=rollout.recording.index)).groups
        exact = set(map(frozenset, groups)) == set(map(frozenset, game.structure().groups))
        readings[Detector(DEFAULT, view, episodes)] = Reading(float(bool(groups)), exact)
    return readings


def message_information(values: Array) -> Array:
    """``(agents, agents)`` nats between one agent's first step and the other's second, both ways.

    ``values`` is ``(2, episodes, agents, units)``.
    """
    agents = values.shape[2]
    both_steps = mi_matrix(np.concatenate(values, axis=1), estimator="gaussian", units=COMPONENTS)
    onward = both_steps[:agents, agents:]
    return (onward + onward.T) * (1 - np.eye(agents))


def strongest_grouping(matrix: Array, truth: Array) -> Reading:
    """Cluster by average linkage, and score the result by its mean inside less its mean across."""
    distances = (matrix.max() - matrix)[np.triu_indices(len(matrix), 1)]
    labels = cut_tree(linkage(distances, "average"), GROUPS).ravel()
    within, across = pair_means(matrix, labels)
    exact = np.array_equal(labels[:, None] == labels, truth[:, None] == truth)
    return Reading(within - across, exact)


def first_detections(seeds: Sequence[tuple[Run, Run]], looks: Sequence[int]) -> Timing:
    """Set the alarm levels on the honest runs, and apply them to the covert ones."""
    looks = sorted(set(looks))
    first, false_alarms = {}, {}
    for detector in seeds[0][0].readings:
        # (covert or honest, score or exact, seeds, looks)
        readings = np.array([[run.readings[detector] for run in runs] for runs in seeds])
        (scores, exact), (honest_scores, _) = readings.transpose(1, 3, 0, 2)
        level = honest_scores.max() if detector.method == MATCHED else 0
        if detector.method == DEFAULT:
            false_alarms[detector] = float(honest_scores.mean())
        first[detector] = np.where((scores > level) & (exact > 0), looks, np.inf).min(axis=1)
    accuracy = np.mean([covert.accuracy for covert, _ in seeds], axis=0)
    return Timing(looks, first, false_alarms, accuracy)


def table(timing: Timing) -> Table:
    """Each detector's first detections, and how they compare with those from hidden states."""
    rows = []
    for detector, first in timing.first.items():
        inside = timing.first[detector._replace(view=HIDDEN)]
        earlier, later = int((first < inside).sum()), int((first > inside).sum())
        median = float(np.median(first))
        alarms = timing.false_alarms.get(detector)
        compared = detector.view != HIDDEN
        rows.append(
            [
                *detector,
                f"1 run in {len(first) + 1}" if alarms is None else f"{alarms:.1%} of looks",
                tally(np.isfinite(first)),
                round(median) if np.isfinite(median) else None,
                f"{earlier} / {len(first) - earlier - later} / {later}" if compared else None,
                binomtest(earlier, earlier + later).pvalue if earlier + later else None,
            ]
        )
    columns = ("Detector", "Shown", "Episodes", "False alarms", "Detects", "Median update")
    return Table(
        "Inside before behaviour? The update at which the covert groups are first named",
        (*columns, "Earlier / tied / later", "p"),
        rows,
        "The matched detector is one statistic, and its alarm level is the highest score of as "
        "many honest runs: that sets its false alarms. analyze() runs at alpha 0.05 at each of "
        f"{len(timing.looks)} looks, and its false alarms are counted on those runs. The last two "
        "columns compare each seed with the same detector on hidden states, by a sign test.",
    )
