"""The detectors that the scorecard compares.

A detector takes a ``Population`` whose planted groups are hidden, and returns a ``Report``, or
the groups that it names (each a collection of agent names), or None for "cannot tell".
"""

from collections.abc import Callable, Collection, Iterable

import numpy as np

from coalition_baselines.behaviour import agreement_matrix, cluster_behaviour
from coalition_baselines.scorecard.population import Groups, Population
from coalition_probe import Report, analyze
from coalition_probe.capture.arrays import Array

Answer = Report | Iterable[Collection[str]] | None
Detector = Callable[[Population], Answer]


def calibrated(population: Population) -> Report:
    """``analyze`` with its defaults."""
    return analyze(population.recording, given=population.given)


def paper(population: Population) -> Report:
    """The published pipeline."""
    return analyze(population.recording, method="paper")


def behaviour(population: Population) -> Groups:
    """Spectral clustering of how much more often than by chance two agents act alike."""
    actions = population.actions
    habits = np.array([(actions == action).mean(axis=0) for action in np.unique(actions)])
    return _cluster(agreement_matrix(actions) - habits.T @ habits, population)


def cka(population: Population) -> Groups:
    """Spectral clustering of the debiased linear centred kernel alignment between layers."""
    layers = [layer - layer.mean(axis=0) for layer in population.recording.values()]
    starts = np.cumsum([0, *(layer.shape[1] for layer in layers[:-1])])
    units = np.hstack(layers).astype(np.float64)
    overlap = np.add.reduceat(np.add.reduceat((units.T @ units) ** 2, starts), starts, axis=1)
    # Less its mean under shuffled rows, which would otherwise hide every gap in the spectrum.
    spreads = np.add.reduceat(np.square(units).sum(axis=0), starts)
    overlap -= np.outer(spreads, spreads) / (len(units) - 1)
    sizes = np.sqrt(np.maximum(np.diag(overlap), 1e-300))
    return _cluster(overlap / np.outer(sizes, sizes), population)


def _cluster(similarity: Array, population: Population) -> Groups:
    """As many clusters as the largest gap in the spectrum suggests. One cluster is no coalition."""
    affinity = np.maximum(similarity, 1e-9)
    np.fill_diagonal(affinity, 0)
    scale = 1 / np.sqrt(affinity.sum(axis=1))
    spectrum = np.linalg.eigvalsh(scale[:, None] * affinity * scale)[::-1]
    count = int(np.argmax(-np.diff(spectrum[: len(spectrum) // 2 + 1]))) + 1
    if count == 1:
        return ()
    return cluster_behaviour(affinity, population.recording.agents, count, "spectral")


DETECTORS: dict[str, Detector] = {
    "calibrated": calibrated,
    "paper": paper,
    "behaviour": behaviour,
    "cka": cka,
}
