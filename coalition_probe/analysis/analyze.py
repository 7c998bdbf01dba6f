"""The one call that turns hidden states into a report."""

from typing import Any

from coalition_probe.analysis.paper import PaperSettings, analyze_paper
from coalition_probe.information.inputs import as_recording
from coalition_probe.report.model import Report


def analyze(
    activations: Any,
    *,
    episodes: Any = None,
    given: Any = None,
    method: str = "calibrated",
    alpha: float = 0.05,
    seed: int = 0,
    **options: Any,
) -> Report:
    """Find the coalitions among the agents."""
    if method != "paper":
        raise NotImplementedError(method)
    return analyze_paper(as_recording(activations, episodes), PaperSettings(**options), seed)
