"""Tests on measured effects: which single ones stand out, and whether a group's do.

On a broadcast channel everyone moves everyone, so the question is never whether an effect is zero.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from coalition_probe.capture.arrays import Array

# An edge is this many times its target's background, or else large whatever the background.
TIMES_BACKGROUND = 3.0
LARGE_EFFECT = 0.5
# So few sources say little about a background. One pair with no effect then shows there is none.
FEW_AGENTS = 4


@dataclass(frozen=True)
class Contrast:
    """A group's mean effects on itself and across its boundary.

    Attributes:
        inside: Members on members.
        incoming: Outsiders on members.
        outgoing: Members on outsiders.
        p_value: For ``inside`` being no greater than one of the other two.
    """

    inside: float
    incoming: float
    outgoing: float
    p_value: float

    @property
    def ratio(self) -> float | None:
        """``inside`` over the larger of the other two; None if all three are zero."""
        boundary = max(self.incoming, self.outgoing)
        if boundary:
            return self.inside / boundary
        return math.inf if self.inside else None


def inside_against_boundary(effects: Array, members: Array) -> Contrast:
    """Test a group, given as a mask over the agents, on ``(episodes, targets, sources)`` effects.

    Inside must beat each direction across the boundary: agents who listen to everyone beat the
    outgoing effects only, and agents whom everyone hears beat the incoming ones only. It must do
    so against two kinds of chance, the episodes drawn and the unevenness of the edges, since with
    enough episodes any group of random networks differs from its boundary. As all four tests must
    pass, the largest of their p-values is a valid one for the whole.
    """
    on_members, on_others = effects[:, members], effects[:, ~members]
    inside = on_members[:, :, members][:, ~np.eye(members.sum(), dtype=bool)]
    incoming = on_members[:, :, ~members].reshape(len(effects), -1)
    outgoing = on_others[:, :, members].reshape(len(effects), -1)
    p_values = []
    for boundary in (incoming, outgoing):
        p_values.append(float(_mean_is_positive(inside.mean(axis=1) - boundary.mean(axis=1))))
        p_values.append(_unlike_boundary_edges(inside.mean(axis=0), boundary.mean(axis=0)))
    means = (float(edges.mean()) for edges in (inside, incoming, outgoing))
    return Contrast(*means, p_value=max(p_values))  # type: ignore[misc]


def standing_out(effects: Array, alpha: float) -> Array:
    """``(targets, sources)`` flags from ``(episodes, targets, sources)`` effects.

    A target's background is the lower quartile of the effects of its other sources. Where that is
    zero, any effect at all stands out: replays are exact, so chance cannot have made it.
    """
    matrix = effects.mean(axis=0)
    agents = len(matrix)
    ranked = np.sort(matrix + np.diag(np.full(agents, np.inf)), axis=1)
    if agents <= 2 or (agents <= FEW_AGENTS and ranked.min() == 0):
        return matrix > 0
    quartile = (agents - 3) // 4
    low, next_up = ranked[:, [quartile]], ranked[:, [quartile + 1]]
    background = np.where(matrix <= low, next_up, low)  # each source leaves itself out
    bar = np.minimum(TIMES_BACKGROUND * background, LARGE_EFFECT)
    significant = _mean_is_positive(effects - bar) <= alpha / (agents * (agents - 1))
    return np.where(bar > 0, significant, matrix > 0)


def _mean_is_positive(values: Array) -> Array:
    """One-sided t-tests along the first axis."""
    error = values.std(axis=0, ddof=1) / np.sqrt(len(values))
    return _upper_tail(values.mean(axis=0), error, len(values) - 1)


def _unlike_boundary_edges(inside: Array, boundary: Array) -> float:
    """The chance of so high a mean, were the inside edges drawn like those of the boundary."""
    # Effects are squares, and skewed: compared as they are, chance pairs pass too often.
    inside, boundary = np.cbrt(inside), np.cbrt(boundary)
    error = boundary.std(ddof=1) * np.sqrt(1 / len(inside) + 1 / len(boundary))
    return float(_upper_tail(inside.mean() - boundary.mean(), error, len(boundary) - 1))


def _upper_tail(excess: Array, error: Array, freedom: int) -> Array:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.nan_to_num(stdtr(freedom, -excess / error), nan=1.0)
