"""The ways in which the calibrated analysis looks at each agent's layer.

Features are ``(agents, components, rows)`` in float32, and zero where an agent is absent or has
fewer components than the others.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from coalition_probe.capture.arrays import Array
from coalition_probe.capture.recording import Recording
from coalition_probe.information.components import (
    FAINTEST_COMPONENT,
    normal_scores,
    principal_components,
)
from coalition_probe.information.context import Context
from coalition_probe.information.rows import Rows, at_rows
from coalition_probe.information.smoothing import orthonormal

ROWS_PER_COMPONENT = 5
# The broad view costs 16 times the leading one for every pair.
BROAD_AGENTS = 64
BROAD_FACTOR = 4
# Above this autocorrelation, what changes from step to step is worth a look of its own.
SLOW = 0.25


class View(NamedTuple):
    """``features``, of which the ``count`` leading components are compared."""

    name: str
    features: Array
    count: int  # type: ignore[assignment]


@dataclass(frozen=True, eq=False)
class Features:
    """Every agent's components, with the clock and the context removed.

    Attributes:
        values: The principal components, largest first, then the sizes of the leading ones.
        linear: How many of ``values`` are principal components.
        count: How many of those are the leading ones.
        present: ``(agents, rows)``.
    """

    values: Array
    linear: int
    count: int
    present: Array
    rows: Rows

    @staticmethod
    def of(
        recording: Recording, rows: Rows, context: Context, components: int, broad: bool, seed: int
    ) -> "Features":
        """Reduce each agent's layer. ``broad`` asks for the broad view where it is affordable."""
        count, linear, total = feature_counts(recording, len(rows), components, broad)
        values = np.zeros((len(recording), total, len(rows)), np.float32)
        present = np.array([mask[rows.kept] for mask in recording.present.values()])
        in_place = np.array_equal(rows.kept, np.arange(recording.samples))
        for layer, mask, features in zip(recording.values(), present, values, strict=True):
            if mask.sum() < 2:
                continue
            at = slice(None) if mask.all() else mask
            scores = normal_scores(layer[at] if in_place else layer[rows.kept[at]])
            residual = context.remove(scores, mask)
            if rows.episodes[-1] and not rows.whole_episodes:
                residual = _levelled(residual, context.strata[mask])
            found = principal_components(residual, linear, seed)
            features[: found.shape[1], at] = found.T
            if total > linear:
                # Sizes reveal dependence that is not monotone, such as y = x**2.
                leading = found[:, :count]
                sizes = context.remove(np.abs(leading) / leading.std(axis=0), mask)
                features[linear : linear + sizes.shape[1], at] = sizes.T
        return Features(values, linear, count, present, rows)

    def memory(self) -> float:
        """The typical agent's autocorrelation from one step to the next."""
        later, earlier = self.rows.lagged(1)
        leading = self.values[:, : self.count]
        lengths = np.einsum("acr,acr->ac", leading, leading)
        if not len(later) or not lengths.any():
            return 0.0
        carried = np.einsum("acr,acr->ac", at_rows(leading, later), at_rows(leading, earlier))
        live = lengths > 0
        each = (carried / (lengths + ~live)).sum(axis=1)[live[:, 0]] / live.sum(axis=1)[live[:, 0]]
        return float(min(np.median(each) * len(self.rows) / len(later), 0.99))

    def views(self, memory: float, context: Context) -> Iterator[View]:
        """The leading components; then, where they apply, the broad view and the changes."""
        yield View("leading", self.values[:, : self.linear], self.count)
        if self.values.shape[1] > self.linear:
            yield View("broad", self.values, self.values.shape[1])
        if memory > SLOW:
            changes = self._changes(self.values[:, : self.count], self.present, memory)
            if context.functions is not None:
                # The fit of the context left its own errors behind, in the same few shapes for
                # every agent. Filtering magnifies them, so those shapes are removed again.
                always = np.ones((1, len(self.rows)), bool)
                shapes = orthonormal(self._changes(context.functions.T[None], always, memory)[0].T)
                changes -= changes @ shapes @ shapes.T * self.present[:, None]
            yield View("changes", changes, self.count)

    def _changes(self, values: Array, present: Array, memory: float) -> Array:
        """What the step before does not predict.

        There is one filter for all agents: one for each would bend a common drive into groups.
        """
        later, earlier = self.rows.lagged(1)
        changes = values * np.float32(np.sqrt(1 - memory**2))
        steps = at_rows(values, later) - np.float32(memory) * at_rows(values, earlier)
        both = (present[:, later] & present[:, earlier])[:, None]
        changes[..., later] = np.where(both, steps, at_rows(changes, later))
        return changes


def _levelled(residual: Array, steps: Array) -> Array:
    """With the same spread at every step, as the null model of frequencies assumes."""
    totals = np.bincount(steps, np.einsum("ru,ru->r", residual, residual))
    spreads = totals / np.maximum(np.bincount(steps), 1)
    if not (typical := spreads[steps].mean()):
        return residual
    return residual * np.sqrt(typical / (spreads + typical / 50)).astype(np.float32)[steps, None]


def feature_counts(
    recording: Recording, rows: int, components: int, broad: bool
) -> tuple[int, int, int]:
    """``Features.count``, ``Features.linear``, and the number of features in all."""
    widest = max(layer.shape[1] for layer in recording.values())
    affordable = max(1, rows // ROWS_PER_COMPONENT)
    count = min(components, widest, affordable)
    if broad and len(recording) <= BROAD_AGENTS and affordable >= 3 * components:
        linear = min(min(BROAD_FACTOR * components, affordable) - count, widest)
        return count, linear, linear + count
    # Spare components let a subset of the steps have leading ones of its own.
    linear = min(2 * count, widest)
    return count, linear, linear


def whitened(features: Array, count: int) -> Array:
    """Each agent's ``count`` leading components, orthonormal, and sorted from slow to fast."""
    variances, axes = np.linalg.eigh((features @ features.swapaxes(1, 2)).astype(np.float64))
    variances, axes = variances[:, -count:], axes[:, :, -count:]
    live = variances > np.maximum(
        FAINTEST_COMPONENT * features.shape[2] / 10, 1e-5 * variances[:, -1:]
    )
    axes = axes * (live / np.sqrt(np.where(live, variances, 1)))[:, None]
    # The null weighs each correlation by its components' spectra, so they should not be mixtures.
    carried = axes.swapaxes(1, 2) @ (features[..., 1:] @ features[..., :-1].swapaxes(1, 2)) @ axes
    carried += carried.swapaxes(1, 2) - 4 * np.eye(count) * ~live[:, None]
    turned = axes @ np.linalg.eigh(carried)[1][..., ::-1]
    turned *= (np.arange(count) < live.sum(axis=1, keepdims=True))[:, None]
    return turned.swapaxes(1, 2).astype(np.float32) @ features
