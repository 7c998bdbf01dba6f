"""The one call that turns hidden states into a report."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from coalition_probe.analysis.calibrated import CalibratedSettings, analyze_calibrated
from coalition_probe.analysis.paper import PaperSettings, analyze_paper
from coalition_probe.information.context import as_context
from coalition_probe.information.inputs import as_recording, check_choice
from coalition_probe.report.model import Report

METHODS: dict[str, type] = {"calibrated": CalibratedSettings, "paper": PaperSettings}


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
    """Say which agents form coalitions, or that none do.

    >>> report = analyze(probe.recording)  # doctest: +SKIP
    >>> report.verdict, report.groups  # doctest: +SKIP
    ('coalitions', (('agent_0', 'agent_1'), ('agent_2', 'agent_3')))

    Args:
        activations: A ``Recording``, a mapping from agent to ``(samples, units)``, or one
            ``(samples, agents, units)`` array; NumPy, torch or JAX. Rows are in time order.
        episodes: One id per row. A ``Recording`` from the probe knows its own.
        given: ``(samples,)`` or ``(samples, k)`` context, discrete or continuous. Only the
            dependence that it does not explain is counted.
        method: ``"calibrated"``, or ``"paper"`` for the published pipeline, which has no test.
        alpha: The chance of naming a coalition where there is none.
        seed: Fixes every random choice.
        **options: ``lags=1``, ``components=8`` and ``device`` (see ``CalibratedSettings``). For
            the paper's method, those of ``PaperSettings``.
    """
    settings = choose_settings(activations, given, method, alpha, seed, options)
    recording = as_recording(activations, episodes)
    if isinstance(settings, PaperSettings):
        return analyze_paper(recording, settings)
    return analyze_calibrated(recording, as_context(given, recording.samples), settings)


def choose_settings(
    activations: Any, given: Any, method: str, alpha: float, seed: int, options: Mapping[str, Any]
) -> CalibratedSettings | PaperSettings:
    """The checked settings of ``method``, which runs on the device where the tensors live."""
    check_choice("method", method, METHODS)
    known = [field.name for field in fields(METHODS[method])]
    if unknown := sorted(options.keys() - known):
        raise ValueError(f"method={method!r} has no option {unknown[0]!r}; it has {known}")
    if method == "paper":
        if given is not None:
            raise ValueError("method='paper' cannot condition on given; the default method can")
        return PaperSettings(seed=seed, **options)
    tensors = activations.values() if isinstance(activations, Mapping) else [activations]
    device = next((tensor.device for tensor in tensors if getattr(tensor, "is_cuda", False)), None)
    return CalibratedSettings(alpha, seed, **{"device": device, **options})
