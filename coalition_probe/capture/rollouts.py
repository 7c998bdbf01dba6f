"""Whole rollouts, laid out as (steps, envs, ...), as the rows of a recording."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from coalition_probe.capture.arrays import Array, to_numbers
from coalition_probe.capture.recording import Recording


def flatten_rollout(
    hidden: Any, agents: Sequence[str] | None, observations: Any, present: Any
) -> tuple[Recording, int]:
    """A copy of the rollout with rows in (step, env) order and no index, and its number of envs.

    Each argument maps agents to ``(steps, envs, ...)``, or is ``(steps, envs, agents, ...)``.
    """
    states = _by_agent(hidden, agents, "hidden states")
    if not states or any(array.ndim < 3 for array in states.values()):
        raise ValueError("each agent's hidden states must have shape (steps, envs, units)")
    leading = next(iter(states.values())).shape[:2]

    def rows(values: Any, what: str) -> dict[str, Array]:
        arrays = _by_agent(values, agents or list(states), what)
        for agent, array in arrays.items():
            if array.shape[:2] != leading:
                raise ValueError(
                    f"{what} of {agent!r} have shape {array.shape}, but the rollout has "
                    f"{leading[0]} steps of {leading[1]} envs"
                )
        count = math.prod(leading)
        return {agent: a.copy().reshape(count, *a.shape[2:]) for agent, a in arrays.items()}

    recording = Recording(
        rows(states, "hidden states"),
        observations=None if observations is None else rows(observations, "observations"),
        present=None if present is None else rows(present, "presence flags"),
    )
    return recording, leading[1]


def _by_agent(values: Any, agents: Sequence[str] | None, what: str) -> dict[str, Array]:
    if isinstance(values, Mapping):
        return {str(agent): to_numbers(array, what) for agent, array in values.items()}
    if agents is None:
        raise ValueError("one array for all agents needs their order: Recorder(agents=[...])")
    array = to_numbers(values, what)
    if array.shape[2:3] != (len(agents),):
        raise ValueError(
            f"{what} have shape {array.shape}, not (steps, envs, {len(agents)} agents, ...)"
        )
    return {agent: array[:, :, number] for number, agent in enumerate(agents)}
