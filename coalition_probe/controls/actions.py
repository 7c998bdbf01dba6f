"""Comparing actions of any Gymnasium space, and finding another one to play."""

import copy
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from coalition_probe.capture.arrays import to_numpy

# Two runs of one float32 network may differ by this share, as kernels are chosen by alignment.
ROUNDING = 1e-5
# With two actions to choose from, this many draws all miss the other one time in 4 billion.
DRAWS = 32


def kept(action: Any) -> Any:
    """``action`` out of reach of an env that clips it in place, or a policy that reuses it."""
    if isinstance(action, int | float | np.generic):
        return action
    if isinstance(action, Mapping):
        return {key: kept(part) for key, part in action.items()}
    if hasattr(action, "detach"):
        return action.detach().clone()
    return copy.deepcopy(action)


def same_action(first: Any, second: Any) -> bool:
    """Whether two actions are equal up to rounding, whatever their number types."""
    if isinstance(first, int | np.integer | str | None):
        return bool(first == second)
    if isinstance(first, Mapping):
        return first.keys() == second.keys() and all(
            same_action(part, second[key]) for key, part in first.items()
        )
    if isinstance(first, tuple):
        return len(first) == len(second) and all(map(same_action, first, second))
    one, other = to_numpy(first).ravel(), to_numpy(second).ravel()
    if one.dtype.kind != "f" or one.shape != other.shape:
        return np.array_equal(one, other)
    return bool(np.all(np.abs(one - other) <= ROUNDING * np.abs(one).max(initial=0)))


def action_mask(observation: Any, info: Any) -> Any:
    """An agent's mask, from either place where PettingZoo keeps one; None if it has none."""
    for holder in (observation, info):
        if isinstance(holder, Mapping) and "action_mask" in holder:
            return holder["action_mask"]
    return None


def is_allowed(action: Any, mask: Any, space: Any) -> bool:
    """Whether ``mask`` permits an action of a ``Discrete`` or ``MultiDiscrete`` space."""
    if mask is None or not hasattr(space, "start"):
        return True
    choices = to_numpy(action).ravel() - np.ravel(space.start)
    sizes = np.ravel(space.nvec if hasattr(space, "nvec") else space.n)
    flags = np.concatenate(mask) if isinstance(mask, tuple) else to_numpy(mask).ravel()
    return bool(flags[np.cumsum(sizes) - sizes + choices].all())


def other_action(
    action: Any, usual: Iterable[Any], space: Any, mask: Any, rng: np.random.Generator
) -> Any:
    """An allowed action that is not ``action``; ``action`` itself if there is none.

    The first of ``usual``, the agent's own actions elsewhere, is preferred: it is a change of the
    size that the others really meet, however wide the space is. Failing that it is a random one.
    """
    for candidate in usual:
        if not same_action(action, candidate) and is_allowed(candidate, mask, space):
            return candidate
    space = copy.deepcopy(space)  # sampling must not move the env's own generator
    space.seed(int(rng.integers(2**31)))
    # Drawn with the mask, so that two legal actions among thousands are still found.
    options = {"mask": np.asarray(mask, np.int8)} if _masks_one_choice(mask, space) else {}
    for _ in range(DRAWS):
        candidate = space.sample(**options)
        if not same_action(action, candidate) and is_allowed(candidate, mask, space):
            return candidate
    return action


def _masks_one_choice(mask: Any, space: Any) -> bool:
    return mask is not None and hasattr(space, "start") and not hasattr(space, "nvec")
