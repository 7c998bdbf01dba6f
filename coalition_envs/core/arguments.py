"""Checks on the numbers and actions that callers pass to a game."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray


def whole_number(name: str, value: Any, least: int) -> int:
    """``value`` as an int, or a ValueError that names the argument."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def checked_action(agent: str, action: Any, n_actions: int) -> int:
    """One agent's action as an int. Arrays and tensors of one element are accepted."""
    value = np.asarray(action)
    if value.size != 1 or value.dtype.kind not in "iu" or not 0 <= value.item() < n_actions:
        raise ValueError(
            f"the action of {agent} must be an integer from 0 to {n_actions - 1}, not {action!r}"
        )
    return int(value.item())


def checked_actions(
    actions: Any, shape: tuple[int, ...], agents: Sequence[str], n_actions: int
) -> NDArray[np.intp]:
    """An array of actions whose last axis is the agents, as ``(copies, agents)``."""
    values = np.asarray(actions)
    if values.shape != shape:
        raise ValueError(f"actions must have shape {shape}, one per agent, not {values.shape}")
    if values.dtype.kind not in "iu":
        raise ValueError(f"actions must be integers, not {values.dtype}")
    values = values.reshape(-1, len(agents))
    if values.min() < 0 or values.max() >= n_actions:
        copy, agent = np.argwhere((values < 0) | (values >= n_actions))[0]
        checked_action(agents[agent], values[copy, agent].item(), n_actions)
    return values.astype(np.intp)
