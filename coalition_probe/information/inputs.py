"""The door of every analysis: what users pass, checked once."""

from collections.abc import Collection
from numbers import Integral
from typing import Any

import numpy as np

from coalition_probe.capture.arrays import to_numpy
from coalition_probe.capture.recording import Recording
from coalition_probe.information.limits import check_size


def as_recording(activations: Any, episodes: Any = None) -> Recording:
    """``activations`` as a ``Recording`` of two or more agents with finite values.

    ``episodes``, one id per row, replaces the index: rows with one id are that episode's steps,
    in the order they stand.
    """
    recording = activations if isinstance(activations, Recording) else Recording(activations)
    if len(recording) < 2:
        raise ValueError(f"at least two agents are needed, but there is only {recording.agents}")
    if not recording.samples:
        raise ValueError("there are no samples to analyse")
    check_size(recording)
    for agent, values in recording.items():
        if not values.shape[1]:
            raise ValueError(f"{agent!r} has no units")
        if not np.isfinite(values).all():
            row, unit = np.argwhere(~np.isfinite(values))[0]
            raise ValueError(
                f"{agent!r} has the value {values[row, unit]} at sample {row}, unit {unit}: "
                "NaN and infinity cannot be analysed"
            )
    return recording if episodes is None else _with_episodes(recording, episodes)


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Refuse a ``value`` that is not among ``choices``."""
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def check_count(name: str, value: object, least: int) -> None:
    """Refuse a ``value`` that is not a whole number of at least ``least``."""
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")


def _with_episodes(recording: Recording, episodes: Any) -> Recording:
    ids = to_numpy(episodes)
    if ids.shape not in [(recording.samples,), (recording.samples, 1)]:
        raise ValueError(
            f"episodes must hold one id for each of the {recording.samples} samples, "
            f"but its shape is {ids.shape}"
        )
    if ids.dtype.kind == "f" and not np.isfinite(ids).all():
        raise ValueError("episodes holds NaN or infinity")
    _, first_rows, numbers = np.unique(ids.ravel(), return_index=True, return_inverse=True)
    index = np.zeros((recording.samples, 3), np.int64)
    index[:, 1] = np.argsort(np.argsort(first_rows))[numbers]
    order = np.argsort(index[:, 1], kind="stable")
    in_order = index[order, 1]
    index[order, 2] = np.arange(len(order)) - np.searchsorted(in_order, in_order)
    return Recording(
        recording,
        index=index,
        present=recording.present,
        observations=recording.observations,
        provenance=recording.provenance,
    )
