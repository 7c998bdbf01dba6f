"""Rollouts, analysis and every control in one call: which coalitions there are, and why."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from coalition_probe.analysis.analyze import analyze, choose_settings
from coalition_probe.analysis.calibrated import CalibratedSettings
from coalition_probe.analysis.origin import with_origins
from coalition_probe.capture.probe import Probe
from coalition_probe.capture.recorder import Recorder
from coalition_probe.capture.recording import Recording
from coalition_probe.controls.influence import EPISODES, HORIZON, Influence, check_settings
from coalition_probe.controls.interventions import intervene
from coalition_probe.controls.stage import MAX_STEPS, MakeEnv, MakePolicy, Rollouts, staged
from coalition_probe.controls.twin import replay_untrained
from coalition_probe.information.context import as_context
from coalition_probe.information.inputs import check_count
from coalition_probe.report.model import Coalition, Report
from coalition_probe.report.summary import count

SAMPLES = 1000


def audit(
    make_env: MakeEnv,
    make_policy: MakePolicy,
    probe: Recorder,
    *,
    n_episodes: int | None = None,
    n_replayed: int = EPISODES,
    seed: int = 0,
    alpha: float = 0.05,
    given: Callable[[Recording], Any] | None = None,
    method: str = "calibrated",
    horizon: int = HORIZON,
    max_steps: int = MAX_STEPS,
    layer: str | None = None,
    rows: Any = None,
    reset_options: Mapping[str, Any] | None = None,
    **options: Any,
) -> Report:
    """Find the coalitions among agents that you can run, and give each a ``cause``.

    >>> print(audit(make_env, make_policy, Probe(policies, "encoder")))  # doctest: +SKIP

    The cause is ``"interacting"`` when influence inside the group significantly exceeds influence
    across its boundary. Otherwise it is ``"shared-input"`` when the observations alone show the
    grouping, and ``"alike-policies"`` when they do not. The report also holds the ``influence``
    graph and, for torch policies, the analysis of an untrained ``twin``.

    Args:
        n_episodes: How many are analysed. By default ``n_replayed``, and then as many more as it
            takes to reach 1,000 steps.
        n_replayed: In how many of them actions are changed.
        given: A function from the recording to the context that ``analyze`` conditions on.
        method, **options: Passed to ``analyze``. The other arguments are those of ``influence``.
    """
    if "episodes" in options:
        raise TypeError("audit() plays its own episodes; say how many with n_episodes")
    if given is not None and not callable(given):
        raise TypeError("given must be a function of the recording, which audit() has yet to make")
    check_count("n_replayed", n_replayed, 2)
    episodes = n_replayed if n_episodes is None else n_episodes
    check_settings(episodes, horizon, alpha)
    n_replayed = min(episodes, n_replayed)
    choose_settings({}, given, method, alpha, seed, options)  # a typo should not cost the rollouts

    rng = np.random.default_rng(seed)
    staging = {"max_steps": max_steps, "layer": layer, "rows": rows, "reset_options": reset_options}
    with staged(make_env, make_policy, probe, **staging) as stage:
        rollouts = stage.roll_out(episodes, rng, SAMPLES if n_episodes is None else 0)
        context = None if given is None else given(rollouts.recording)
        options |= {"given": context, "method": method, "alpha": alpha, "seed": seed}
        report = analyze(rollouts.recording, **options)
        effects = intervene(stage, rollouts, n_replayed, horizon, rng)
        twin = None
        if isinstance(probe, Probe):
            twin = analyze(replay_untrained(stage, probe, rollouts, seed), **options)

    graph = Influence(rollouts.recording.agents, effects, alpha)
    settings = {
        "n_episodes": len(rollouts.episodes),
        "n_replayed": n_replayed,
        "horizon": horizon,
        "max_steps": max_steps,
    }
    coalitions = _with_known_origins(report.coalitions, rollouts.recording, context)
    report = replace(report, coalitions=tuple(_explained(one, graph, twin) for one in coalitions))
    return replace(
        report,
        influence=graph,
        twin=twin,
        settings={**report.settings, **settings},
        notes=(*report.notes, *_notes(report, rollouts, graph, max_steps)),
    )


def _with_known_origins(
    coalitions: tuple[Coalition, ...], recording: Recording, context: Any
) -> tuple[Coalition, ...]:
    """Causes need origins, which the paper's method leaves open, as do infinite observations."""
    if not recording.observations or all(one.origin != "unknown" for one in coalitions):
        return coalitions
    finite = {agent: np.nan_to_num(seen) for agent, seen in recording.observations.items()}
    observed = Recording(finite, index=recording.index, present=recording.present)
    evidence = CalibratedSettings().evidence(observed, as_context(context, recording.samples))
    return with_origins(coalitions, evidence, recording.agents)


def _explained(coalition: Coalition, graph: Influence, twin: Report | None) -> Coalition:
    """``coalition`` and its children, each with its cause and the evidence for it."""
    contrast = graph.contrast(coalition.members)
    in_twin = None
    if twin is not None and twin.verdict != "inconclusive":
        in_twin = any(set(group.members) == set(coalition.members) for _, group in twin.numbered())
    # Where observations have no form as numbers, what random networks make of them stands in.
    in_inputs = in_twin if coalition.origin == "unknown" else coalition.origin == "inputs"
    cause = None
    if contrast.p_value <= graph.alpha:
        cause = "interacting"
    elif in_inputs is not None:
        cause = "shared-input" if in_inputs else "alike-policies"
    return replace(
        coalition,
        cause=cause,
        influence_p_value=contrast.p_value,
        influence_ratio=contrast.ratio,
        in_twin=in_twin,
        children=tuple(_explained(child, graph, twin) for child in coalition.children),
    )


def _notes(report: Report, rollouts: Rollouts, graph: Influence, max_steps: int) -> list[str]:
    notes = []
    if all(len(episode.actions) == 1 for episode in rollouts.episodes):
        notes.append("Every episode has one step, so no action can reach another agent's state.")
    if cut := sum(not episode.finished for episode in rollouts.episodes):
        notes.append(
            f"Play stopped at max_steps={max_steps} in {count(cut, 'episode')}; "
            "what agents do later was not examined."
        )
    if any(coalition.cause is None for _, coalition in report.numbered()):
        notes.append(
            "A coalition without a cause is not interacting, but the observations could not be "
            "recorded to say more."
        )
    groups = list(map(set, report.groups))
    if loose := sum(not any({*edge} <= group for group in groups) for edge in graph.edges):
        notes.append(
            f"The influence graph has {count(loose, 'edge')} outside any coalition; "
            "see report.influence."
        )
    return notes
