"""The same question asked of several layers, at one error rate for all."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from coalition_probe.analysis.analyze import analyze
from coalition_probe.progress import progress
from coalition_probe.report.model import Coalition, Report
from coalition_probe.report.plain import json_ready, printable


@dataclass(frozen=True, eq=False)
class LayerSweep:
    """A report for each layer. Their p-values allow for all the layers having been tried."""

    reports: Mapping[Any, Report]

    @property
    def best(self) -> Hashable | None:
        """The layer that places the most agents, by the smallest p-value; None if none does."""

        def rank(layer: Hashable) -> tuple[int, float]:
            report = self.reports[layer]
            return len(report.unaffiliated), max(c.p_value or 0 for c in report.coalitions)

        found = [layer for layer, report in self.reports.items() if report.coalitions]
        return min(found, key=rank, default=None)

    def __str__(self) -> str:
        lines = []
        for layer, report in self.reports.items():
            found = " | ".join(", ".join(group) for group in report.groups) or report.verdict
            lines.append(printable(f"Layer {layer}: {found}") + " (best)" * (layer == self.best))
        return "\n".join(lines)

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for strict JSON."""
        reports = {str(layer): report.to_dict() for layer, report in self.reports.items()}
        return json_ready({"best": self.best, "reports": reports})


def sweep_layers(layers: Mapping[Any, Any], *, alpha: float = 0.05, **options: Any) -> LayerSweep:
    """Analyse each layer's activations, such as ``probe.recordings``, by Bonferroni's rule.

    The chance of naming a false coalition in any layer is at most ``alpha``. ``options`` are
    those of ``analyze``.
    """
    if not layers:
        raise ValueError("there are no layers to compare")
    if options.get("method") == "paper":
        raise ValueError("method='paper' has no p-values to adjust; call analyze on each layer")

    def adjusted(coalitions: tuple[Coalition, ...]) -> tuple[Coalition, ...]:
        return tuple(
            replace(c, p_value=(c.p_value or 0) * len(layers), children=adjusted(c.children))
            for c in coalitions
        )

    reports = {}
    for layer in progress(layers, "Layers", len(layers)):
        report = analyze(layers[layer], alpha=alpha / len(layers), **options)
        settings = {**report.settings, "alpha": alpha, "layers_compared": len(layers)}
        reports[layer] = replace(report, coalitions=adjusted(report.coalitions), settings=settings)
    return LayerSweep(reports)
