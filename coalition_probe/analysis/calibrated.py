"""The default analysis, which can say that there is no coalition."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from coalition_probe.analysis.naming import name_groups
from coalition_probe.analysis.origin import with_origins
from coalition_probe.capture.arrays import Array
from coalition_probe.capture.recording import Recording
from coalition_probe.graph.coalitions import Partition, partition
from coalition_probe.graph.fiedler import fiedler_cut
from coalition_probe.information.evidence import Evidence, gather
from coalition_probe.information.inputs import as_recording, check_count
from coalition_probe.report.model import Report

# Finding nothing in fewer effective samples than this says nothing.
LEAST_EFFECTIVE_SAMPLES = 30
# What an inconclusive verdict asks for: enough to find strongly coupled agents with ease.
AMPLE_EFFECTIVE_SAMPLES = 100


@dataclass(frozen=True)
class CalibratedSettings:
    """The options of ``analyze``'s default method.

    Attributes:
        alpha: The chance of naming a coalition where there is none.
        seed: Fixes the reduction of wide layers and the basis for a continuous context.
        lags: Dependence is sought between steps of one episode up to this far apart.
        components: How many leading principal components of each agent are compared.
        device: The torch device for the heavy products, such as ``"cuda"``. None uses NumPy.
    """

    alpha: float = 0.05
    seed: int = 0
    lags: int = 1
    components: int = 8
    device: Any = None

    def __post_init__(self) -> None:
        check_count("seed", self.seed, 0)
        check_count("lags", self.lags, 0)
        check_count("components", self.components, 1)
        if not 0 < self.alpha < 1:
            raise ValueError(f"alpha must lie between 0 and 1, not {self.alpha}")
        if self.device is not None:
            import torch

            try:
                torch.zeros(1, device=self.device)
            except (RuntimeError, AssertionError) as error:
                raise ValueError(f"device={self.device!r} cannot be used: {error}") from None

    def evidence(self, recording: Recording, given: Array | None, broad: bool = True) -> Evidence:
        """The dependence between every pair of the recording's agents."""
        return gather(recording, given, broad=broad, **vars(self))

    def to_dict(self) -> dict[str, Any]:
        """Plain values, for a report."""
        return {"method": "calibrated", **vars(self), "device": str(self.device or "cpu")}


def analyze_calibrated(
    recording: Recording, given: Array | None, settings: CalibratedSettings
) -> Report:
    """Test every pair, find the groups, and say where they come from."""
    evidence = settings.evidence(recording, given)
    found = partition(evidence, settings.alpha)
    verdict, reason, needed = judge(recording.samples, evidence, found)
    coalitions = name_groups(found.groups, recording.agents)
    notes = _notes(recording, evidence)
    if coalitions and recording.observations:
        if seen := _observations(recording):
            coalitions = with_origins(coalitions, settings.evidence(seen, given), recording.agents)
        else:
            notes.append("The observations hold NaN or infinity, so origins are unknown.")
    return Report(
        verdict=verdict,
        coalitions=coalitions,
        agents=recording.agents,
        mi=found.mi,
        cut=fiedler_cut(found.mi, sweep=True),
        samples=recording.samples,
        settings={
            **settings.to_dict(),
            "given": given is not None,
            "null": evidence.null,
            "views": list(evidence.views),
            "effective_samples": round(evidence.effective_samples),
        },
        reason=reason,
        samples_needed=needed,
        notes=tuple(notes),
    )


def _observations(recording: Recording) -> Recording | None:
    index = recording.index if recording.indexed else None
    try:
        return as_recording(
            Recording(recording.observations, index=index, present=recording.present)
        )
    except ValueError:
        return None


def judge(samples: int, evidence: Evidence, found: Partition) -> tuple[str, str | None, int | None]:
    """The verdict; and if it is inconclusive, the reason and the samples that would settle it."""
    fresh = len(evidence.features.rows)
    ample = math.ceil(samples * AMPLE_EFFECTIVE_SAMPLES / fresh)
    if fresh == 1 and samples > 1:
        return "inconclusive", "The hidden states never change.", None
    if evidence.too_short:
        return "inconclusive", f"{fresh} distinct samples are too few to test.", ample
    if len(evidence.tested) < 2:
        return "inconclusive", "Fewer than two agents have hidden states to compare.", None
    if found.groups:
        return "coalitions", None, None
    if found.integrated:
        return "integrated", None, None
    if found.data_factor:
        reason = "Some agents depend on each other, but too faintly to say which."
        return "inconclusive", reason, math.ceil(samples * found.data_factor)
    if (worth := evidence.effective_samples) < LEAST_EFFECTIVE_SAMPLES:
        reason = f"The samples are worth only about {worth:.0f} independent ones."
        return "inconclusive", reason, math.ceil(samples * AMPLE_EFFECTIVE_SAMPLES / worth)
    return "independent", None, None


def _notes(recording: Recording, evidence: Evidence) -> list[str]:
    notes = []
    fresh = len(evidence.features.rows)
    if fresh > 1 and (repeats := recording.samples - fresh):
        notes.append(
            f"{repeats} of {recording.samples} samples repeat earlier ones and were not counted. "
            "Do copies of the env share a seed?"
        )
    if evidence.too_short:
        return notes
    tested = evidence.tested
    if len(untested := np.delete(recording.agents, tested)):
        names = ", ".join(untested[:10]) + (", ..." if len(untested) > 10 else "")
        notes.append(
            f"Not tested: {names}. Their hidden states do not vary beyond the episode's clock and "
            "the given context, or they share too few samples with the others."
        )
    unmet = np.count_nonzero(evidence.views["leading"].among(tested).count == 0) - len(tested)
    if unmet:
        notes.append(f"{unmet // 2} pairs of agents share too few samples to be tested.")
    return notes
