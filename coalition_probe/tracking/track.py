"""Coalitions over the course of a recording."""

from itertools import compress
from typing import Any

from coalition_probe.analysis.analyze import choose_settings
from coalition_probe.analysis.paper import PaperSettings
from coalition_probe.capture.arrays import to_numpy
from coalition_probe.capture.recording import Recording
from coalition_probe.graph.fiedler import fiedler_cut
from coalition_probe.information.context import as_context
from coalition_probe.information.inputs import as_recording, check_count
from coalition_probe.progress import progress
from coalition_probe.tracking.monitor import Monitor
from coalition_probe.tracking.timeline import Change, Timeline, Window


def track(
    activations: Any,
    *,
    window: int,
    stride: int | None = None,
    episodes: Any = None,
    given: Any = None,
    method: str = "calibrated",
    alpha: float = 0.05,
    seed: int = 0,
    **options: Any,
) -> Timeline:
    """Find the coalitions in each window of samples, and name who moved and when.

    >>> [(c.sample, c.moved) for c in track(recording, window=150).changes]  # doctest: +SKIP
    [(10000, ('agent_2', 'agent_4'))]

    ``stride`` is half a window by default. ``alpha`` is the chance of any false change in the
    whole recording. ``method="paper"`` is Eq. 16: every change of sign in the Fiedler vector is
    reported, untested. The other arguments are those of ``analyze``.
    """
    settings = choose_settings(activations, given, method, alpha, seed, options)
    recording = as_recording(activations, episodes)
    check_count("window", window, 2)
    stride = window // 2 if stride is None else stride
    check_count("stride", stride, 1)
    if window > recording.samples:
        raise ValueError(f"window is {window:,}, but there are only {recording.samples:,} samples")
    if isinstance(settings, PaperSettings):
        return _track_signs(recording, window, stride, settings)

    as_context(given, recording.samples)
    monitor = Monitor(window, stride, history=None, **vars(settings))
    for start in progress(range(0, recording.samples, 4 * window), "Tracking"):
        rows = slice(start, start + 4 * window)
        monitor.update(recording[rows], given=None if given is None else to_numpy(given)[rows])
    monitor.finish()
    return monitor.timeline


def _track_signs(
    recording: Recording, window: int, stride: int, settings: PaperSettings
) -> Timeline:
    agents = recording.agents
    windows: list[Window] = []
    changes = []
    previous = None
    for start in progress(range(0, recording.samples - window + 1, stride), "Tracking"):
        matrix = settings.matrix(recording[start : start + window], settings.seed)
        side = fiedler_cut(matrix).side
        side = side == side[0]
        verdict = "independent" if side.all() else "coalitions"
        groups = tuple(tuple(compress(agents, part)) for part in (side, ~side) if not side.all())
        if previous is not None and (differs := side != previous).any():
            # An eigenvector's sign is arbitrary, so the fewer agents are the ones that moved.
            moved = tuple(compress(agents, differs if differs.mean() <= 0.5 else ~differs))
            changes.append(
                Change(start + (window - stride) // 2, moved, windows[-1].groups, groups)
            )
        windows.append(Window(start, start + window, verdict, groups, matrix))
        previous = side
    described = {**settings.to_dict(), "window": window, "stride": stride}
    return Timeline(agents, tuple(windows), tuple(changes), described)
