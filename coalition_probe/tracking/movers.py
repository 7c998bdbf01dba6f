"""Who moved between two windows, and whether that is more than noise."""

from collections.abc import Iterable

import numpy as np
from scipy.special import ndtr

from coalition_probe.capture.arrays import Array
from coalition_probe.graph.hierarchy import Group
from coalition_probe.information.evidence import Evidence

# As policies learn, a pair's weight wanders by about this share with no change of membership.
DRIFT = 0.1
# A pair that was joined or parted counts towards a move if its weight followed by this many
# standard deviations.
FOLLOWED = 2.0


def depths(groups: Iterable[Group], agents: int) -> Array:
    """``(agents, agents)``: how many of the nested groups hold both agents."""
    shared = np.zeros((agents, agents), np.int8)
    for outermost in groups:
        for group in outermost.walk():
            shared[np.ix_(group.members, group.members)] += 1
    np.fill_diagonal(shared, 0)
    return shared


def shifts(before: Evidence, after: Evidence) -> Array:
    """``(views, agents, agents)``: each pair's gain in weight, in standard deviations."""
    found = []
    for name in before.views.keys() & after.views.keys():
        old, new = before.views[name], after.views[name]
        level = np.maximum(old.weight + new.weight, 0) / 2
        variance = old.variance_at(level) + new.variance_at(level) + 2 * (DRIFT * level) ** 2
        tested = (old.count > 0) & (new.count > 0)
        found.append((new.weight - old.weight) / np.sqrt(variance) * tested)
    return np.array(found)


def movers(shift: Array, regrouped: Array, alpha: float) -> tuple[Array, float]:
    """The agents that moved, and the p-value of the clearest, adjusted for agents and views.

    ``regrouped`` is the change in ``depths``. A search can regroup a pair by chance, so the pair's
    weight must have moved the same way.
    """
    followed = shift * np.sign(regrouped)
    pairs = np.count_nonzero(regrouped, axis=1)
    # An agent's own noise enters all of its pairs; a correlation of a half allows for that.
    z = followed.sum(axis=2) / np.sqrt(np.maximum(pairs * (pairs + 1) / 2, 1))
    p_values = ndtr(-z.max(axis=0)) * z.size

    unexplained = followed.max(axis=0) > FOLLOWED
    moved = np.zeros(len(pairs), bool)
    while unexplained.any():
        counts = unexplained.sum(axis=1)
        moved |= counts == counts.max()
        unexplained &= np.outer(~moved, ~moved)
    return np.flatnonzero(moved & (p_values < alpha)), float(p_values.min())
