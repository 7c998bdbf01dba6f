"""The published pipeline: Eq. 17, the Fiedler cut, and recursion on each side."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from coalition_probe.analysis.naming import name_groups
from coalition_probe.capture.arrays import Array
from coalition_probe.capture.recording import Recording
from coalition_probe.graph.fiedler import fiedler_cut
from coalition_probe.graph.hierarchy import decompose
from coalition_probe.information.inputs import check_count
from coalition_probe.information.matrix import mi_matrix
from coalition_probe.report.model import Report

STABILITY_RESAMPLES = 20


@dataclass(frozen=True)
class PaperSettings:
    """The options of ``analyze(..., method="paper")``. The first four are ``mi_matrix``'s.

    Attributes:
        threshold: A cut is kept when its ratio R (Eq. 15) exceeds this.
        min_size: The least number of agents on each side of a cut.
        min_stability: If given, a cut must also recur in this share of 20 repeats, each on half
            of the rows and with units sampled anew.
    """

    estimator: str = "binned"
    units: int | None = 8
    bins: int = 8
    binning: str = "uniform"
    threshold: float = 1.05
    min_size: int = 2
    min_stability: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        check_count("min_size", self.min_size, 2)
        if not self.threshold >= 0:
            raise ValueError(f"threshold must not be negative, but is {self.threshold}")
        if self.min_stability is not None and not 0 <= self.min_stability <= 1:
            raise ValueError(f"min_stability must lie in [0, 1], not {self.min_stability}")

    def matrix(self, recording: Recording, seed: int) -> Array:
        """The mutual information between the recording's agents."""
        return mi_matrix(
            recording,
            estimator=self.estimator,
            units=self.units,
            bins=self.bins,
            binning=self.binning,
            seed=seed,
        )

    def to_dict(self) -> dict[str, Any]:
        """Plain values, for a report."""
        return {"method": "paper", **vars(self)}


def analyze_paper(recording: Recording, settings: PaperSettings) -> Report:
    """The sides of the first cut are the coalitions, and later cuts their children."""
    seed = settings.seed
    rng = np.random.default_rng(seed)
    matrix = settings.matrix(recording, seed)
    replicas = [
        settings.matrix(recording[rng.permutation(recording.samples)[::2]], seed + repeat + 1)
        for repeat in range(0 if settings.min_stability is None else STABILITY_RESAMPLES)
    ]
    groups = decompose(
        matrix,
        threshold=settings.threshold,
        min_size=settings.min_size,
        min_stability=settings.min_stability,
        replicas=replicas,
    )
    verdict, reason, needed = "coalitions", None, None
    if recording.samples < 2 * settings.bins:
        verdict, groups, needed = "inconclusive", (), 2 * settings.bins
        reason = f"{recording.samples} samples are too few to fill {settings.bins} bins."
    elif not groups:
        # The paper has no words for a graph without a cut. Shuffled rows tell the two kinds apart.
        floor = settings.matrix(_shuffled(recording, rng), seed).sum()
        verdict = "integrated" if matrix.sum() > 1.5 * floor else "independent"
    return Report(
        verdict=verdict,
        coalitions=name_groups(groups, recording.agents),
        agents=recording.agents,
        mi=matrix,
        cut=fiedler_cut(matrix),
        samples=recording.samples,
        settings=settings.to_dict(),
        reason=reason,
        samples_needed=needed,
    )


def _shuffled(recording: Recording, rng: np.random.Generator) -> Recording:
    orders = {agent: rng.permutation(recording.samples) for agent in recording}
    return Recording(
        {agent: recording[agent][order] for agent, order in orders.items()},
        present={agent: recording.present[agent][order] for agent, order in orders.items()},
    )
