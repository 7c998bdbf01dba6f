"""The matrix of mutual information between agents (Eq. 3), by any of three estimators."""

from collections.abc import Callable
from functools import partial
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from coalition_probe.capture.arrays import Array
from coalition_probe.capture.recording import Recording
from coalition_probe.information.binned import BINNINGS, binned_mi
from coalition_probe.information.gaussian import gaussian_mi
from coalition_probe.information.inputs import as_recording, check_choice, check_count
from coalition_probe.information.ksg import ksg_mi
from coalition_probe.information.limits import check_memory

ESTIMATORS = ("binned", "gaussian", "ksg")


def mi_matrix(
    activations: Any,
    *,
    estimator: str = "binned",
    units: int | None = 8,
    bins: int = 8,
    binning: str = "uniform",
    neighbours: int = 3,
    seed: int = 0,
) -> Array:
    """``(agents, agents)`` mutual information in nats, with a zero diagonal.

    Args:
        activations: A ``Recording``, a mapping from agent to ``(samples, units)``, or one
            ``(samples, agents, units)`` array. A pair is measured where both are present.
        estimator: ``"binned"`` is the paper's mean over pairs of single units (Eq. 17).
            ``"gaussian"`` and ``"ksg"`` measure between whole layers: the first needs far fewer
            samples, the second also sees dependence that is not monotone.
        units: How many units are sampled from each agent (``"binned"``), or how many of its
            leading components are kept (the others). None takes all.
        bins: Bins per unit, for ``"binned"``.
        binning: ``"uniform"`` or ``"quantile"``, as in scikit-learn's ``KBinsDiscretizer``.
        neighbours: The k of ``"ksg"``.
        seed: Fixes the sampled units, the reduction of wide layers and the breaking of ties.
    """
    check_choice("estimator", estimator, ESTIMATORS)
    check_choice("binning", binning, BINNINGS)
    check_count("bins", bins, 2)
    check_count("neighbours", neighbours, 1)
    if units is not None:
        check_count("units", units, 1)
    recording = as_recording(activations)
    if estimator == "binned":
        return binned_mi(recording, units, bins, binning, seed)

    widest = max(values.shape[1] for values in recording.values())
    units = min(units or widest, widest)
    columns = len(recording) * units
    working = 16 * recording.samples * (columns + widest)
    if estimator == "gaussian":
        check_memory(working + 8 * columns**2)
        return _where_present(recording, partial(gaussian_mi, units=units, seed=seed))
    check_memory(working)
    return _where_present(recording, partial(ksg_mi, units=units, seed=seed, neighbours=neighbours))


def _where_present(recording: Recording, estimate: Callable[[list[Array]], Array]) -> Array:
    """Run ``estimate`` once for each two patterns of presence, on the rows that they share."""
    layers, masks = list(recording.values()), list(recording.present.values())
    patterns: dict[bytes, list[int]] = {}
    for number, mask in enumerate(masks):
        patterns.setdefault(mask.tobytes(), []).append(number)

    matrix = np.zeros((len(layers), len(layers)))
    for first, second in combinations_with_replacement(patterns.values(), 2):
        rows = masks[first[0]] & masks[second[0]]
        agents = first if first is second else first + second
        if len(agents) > 1 and rows.sum() > 2:
            found = estimate([layers[i] if rows.all() else layers[i][rows] for i in agents])
            block = found[: len(first), -len(second) :]
            matrix[np.ix_(first, second)], matrix[np.ix_(second, first)] = block, block.T
    return matrix
