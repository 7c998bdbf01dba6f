"""From a recording to everything that the calibrated analysis knows about each pair."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from coalition_probe.capture.arrays import Array
from coalition_probe.capture.recording import Recording
from coalition_probe.information.context import Context
from coalition_probe.information.dependence import LEAST_OVERLAP, Dependence
from coalition_probe.information.limits import check_memory
from coalition_probe.information.products import Series, products
from coalition_probe.information.rows import arrange, at_rows, blocks_needed
from coalition_probe.information.views import Features, View, feature_counts, whitened

# The share of the tests' error rate that goes to the leading view, and within a view to lag 0.
FIRST_SHARE = 0.5


@dataclass(frozen=True, eq=False)
class Evidence:
    """All views of all pairs.

    Attributes:
        views: By name, ``"leading"`` first. A pair's values are those of lag 0, unless a delayed
            dependence is both significant and stronger.
        shares: Each view's share of the error rate.
        p_values: ``(agents, agents)``, adjusted for views and lags but not for the other pairs.
        features: What was compared.
        null: The kind of data that the null model took the rows for.
    """

    views: dict[str, Dependence]
    shares: Array
    p_values: Array
    features: Features
    null: str

    @property
    def tested(self) -> Array:
        """The agents that could be compared with at least one other."""
        return np.flatnonzero(self.views["leading"].count.any(axis=1))

    @property
    def too_short(self) -> bool:
        """Whether there are too few distinct rows for any test to succeed."""
        return len(self.features.rows) < blocks_needed(len(self.p_values))

    @property
    def effective_samples(self) -> float:
        """How many independent rows the best view of a typical pair is worth."""
        worth = [
            np.median(view.count[tested] / view.chance[tested])
            for view in self.views.values()
            if (tested := view.count > 0).any()
        ]
        return float(max(worth, default=0))


def gather(
    recording: Recording,
    given: Array | None,
    *,
    lags: int,
    components: int,
    alpha: float,
    seed: int,
    device: Any = None,
    broad: bool = True,
) -> Evidence:
    """Compare every pair of agents, in every view, at every delay up to ``lags`` steps."""
    check_memory(_bytes_needed(recording, given, components, broad))
    rows = arrange(recording)
    context = Context.of(recording, rows, given, seed)
    features = Features.of(recording, rows, context, components, broad, seed)
    memory = features.memory()
    views = list(features.views(memory, context))
    delays = [rows.lagged(lag) for lag in range(1, min(lags, int(np.ptp(rows.steps))) + 1)]
    delays = [pair for pair in delays if len(pair[0]) >= LEAST_OVERLAP]

    pairs = len(recording) * (len(recording) - 1) / 2
    shares = _shares(len(views) - 1)
    lag_shares = _shares(2 * len(delays))
    p_values = np.ones((len(recording),) * 2)
    found = {}
    for view, share in zip(views, shares, strict=True):
        shortfall = context.shortfall(0 if view.name == "changes" else memory)
        dependence = _compare(view, features, None, shortfall, device)
        p_values = np.minimum(p_values, dependence.p_values / (share * lag_shares[0]))
        for delay in delays:
            delayed = _compare(view, features, delay, shortfall, device)
            adjusted = delayed.p_values / (share * lag_shares[1])
            dependence = dependence.overlaid(delayed, adjusted * pairs < alpha)
            p_values = np.minimum(p_values, np.minimum(adjusted, adjusted.T))
        found[view.name] = dependence

    null = "one long run" if memory > 0.1 else "independent rows"
    if rows.episodes[-1] and np.ptp(rows.steps):
        null = "episodes" if rows.whole_episodes else "few long episodes"
    return Evidence(found, shares, p_values, features, null)


def _shares(others: int) -> Array:
    if not others:
        return np.ones(1)
    return np.r_[FIRST_SHARE, np.full(others, (1 - FIRST_SHARE) / others)]


def _compare(
    view: View,
    features: Features,
    delay: tuple[Array, Array] | None,
    shortfall: tuple[float, float],
    device: Any,
) -> Dependence:
    """All pairs at lag 0, or each agent's later rows against each other's earlier ones."""
    rows = features.rows
    if delay is None:
        scores = whitened(view.features, view.count)
        first = second = Series.of(scores, rows.blocks, rows.stretches, device)
        present = features.present, features.present
    else:
        blocks, stretches = rows.blocks[delay[0]], rows.stretches[delay[0]]
        first, second = (
            Series.of(whitened(at_rows(view.features, at), view.count), blocks, stretches, device)
            for at in delay
        )
        present = features.present[:, delay[0]], features.present[:, delay[1]]
    return Dependence.of(products(first, second), len(first.blocks), shortfall, present)


def _bytes_needed(recording: Recording, given: Array | None, components: int, broad: bool) -> int:
    count, linear, total = feature_counts(recording, recording.samples, components, broad)
    widest = max(layer.shape[1] for layer in recording.values())
    compared = total if total > linear else count
    floats = len(recording) * (2 * total + 5 * compared) + 4 * widest + 40
    floats += 0 if given is None else 2048
    return 4 * floats * recording.samples + 500 * len(recording) ** 2
