"""Between a PettingZoo env's dictionaries and the rectangular arrays that stacked networks need."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from pettingzoo import ParallelEnv

# A MultiDiscrete action gets one logit for each combination of its parts.
MAX_ACTIONS = 4096


class Spaces:
    """Flattens and pads observations, and numbers actions from zero.

    Agents may have different spaces. An ``"action_mask"`` in an observation or an info is obeyed.

    Attributes:
        n_features, n_actions: Those of the widest agent.
        plain: Whether observations are used as they are, and all agents have actions 0 to n - 1.
    """

    def __init__(self, observation: Mapping[str, Any], action: Mapping[str, Any]) -> None:
        self.agents = tuple(observation)
        self._observation = dict(observation)
        self._action = dict(action)
        self._counts = np.array([_count_actions(agent, action[agent]) for agent in self.agents])
        self.n_features = max(spaces.flatdim(space) for space in observation.values())
        self.n_actions = int(self._counts.max())
        self.plain = all(
            isinstance(observation[agent], spaces.Box)
            and observation[agent].shape == (self.n_features,)
            and action[agent] == spaces.Discrete(self.n_actions)
            for agent in self.agents
        )

    @classmethod
    def of(cls, env: ParallelEnv[Any, Any, Any]) -> Self:
        agents = env.possible_agents
        return cls(
            {agent: env.observation_space(agent) for agent in agents},
            {agent: env.action_space(agent) for agent in agents},
        )

    @classmethod
    def uniform(cls, agents: Sequence[str], n_features: int, n_actions: int) -> Self:
        """Plain spaces: a vector in and a number out, the same for all agents."""
        vector = spaces.Box(-np.inf, np.inf, (n_features,), np.float32)
        return cls(dict.fromkeys(agents, vector), dict.fromkeys(agents, spaces.Discrete(n_actions)))

    def encode(
        self, observations: Mapping[str, Any], infos: Mapping[str, Any] | None = None
    ) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        """Features ``(agents, n_features)``, zero for absent agents, and the forbidden actions
        ``(agents, n_actions)``."""
        features = np.zeros((len(self.agents), self.n_features), np.float32)
        forbidden = np.arange(self.n_actions) >= self._counts[:, None]
        for row, agent in enumerate(self.agents):
            if agent not in observations:
                continue
            seen = observations[agent]
            flat: Any = seen if self.plain else spaces.flatten(self._observation[agent], seen)
            if self.plain and len(flat) != self.n_features:
                raise ValueError(
                    f"{agent} observed {len(flat)} features, but its policy takes {self.n_features}"
                )
            features[row, : len(flat)] = flat
            mask = seen.get("action_mask") if isinstance(seen, dict) else None
            if mask is None and infos:
                mask = infos.get(agent, {}).get("action_mask")
            if mask is not None and len(mask) != self._counts[row]:
                raise ValueError(f"the action mask of {agent} must have one flag for each action")
            # An agent that waits for its turn is often shown a mask with no legal action.
            if mask is not None and np.any(mask):
                forbidden[row, : len(mask)] = np.logical_not(mask)
        return features, forbidden

    def decode(self, choices: Sequence[int], acting: Any) -> dict[str, Any]:
        """The env's actions for the agents in ``acting``, from one number per agent."""
        return {
            agent: choice if self.plain else _action(self._action[agent], choice)
            for agent, choice in zip(self.agents, choices, strict=True)
            if agent in acting
        }


def _count_actions(agent: str, space: Any) -> int:
    if isinstance(space, spaces.Discrete):
        count = int(space.n)
    elif isinstance(space, spaces.MultiDiscrete):
        count = math.prod(space.nvec.ravel().tolist())
    else:
        raise ValueError(f"the learner needs discrete actions, but {agent} has {space}")
    if count > MAX_ACTIONS:
        raise ValueError(f"{agent} has {count} distinct actions; the limit is {MAX_ACTIONS}")
    return count


def _action(space: Any, choice: int) -> Any:
    if isinstance(space, spaces.Discrete):
        return int(space.start) + choice
    parts = np.reshape(np.unravel_index(choice, space.nvec.ravel()), space.shape)
    return (space.start + parts).astype(space.dtype)
