import numpy as np
import pytest
from gymnasium import spaces
from pettingzoo import ParallelEnv


class Motley(ParallelEnv):
    """Unlike agents, in episodes of random length. Each is paid for echoing the cue it sees.

    "early" leaves after one step and has actions 5 to 7; "late" joins on the second step and has
    a two-part action; "masked" sees a dictionary and may never play action 2.
    """

    possible_agents = ("early", "late", "masked")

    def observation_space(self, agent):
        if agent == "masked":
            return spaces.Dict(observation=spaces.Discrete(2), action_mask=spaces.MultiBinary(3))
        return spaces.Discrete(2) if agent == "early" else spaces.Box(0, 1, (2, 2))

    def action_space(self, agent):
        if agent == "late":
            return spaces.MultiDiscrete([2, 2])
        return spaces.Discrete(3, start=5 if agent == "early" else 0)

    def reset(self, seed=None, options=None):
        if seed is not None:
            self.rng = np.random.default_rng(seed)
        self.steps_left = self.rng.integers(2, 5)
        self.agents = ["early", "masked"]
        return self._observe(), {}

    def _observe(self):
        self.cue = int(self.rng.integers(2))
        seen = {
            "early": self.cue,
            "late": np.full((2, 2), self.cue, np.float32),
            "masked": {"observation": self.cue, "action_mask": np.array([1, 1, 0], np.int8)},
        }
        return {agent: seen[agent] for agent in self.agents}

    def step(self, actions):
        assert set(actions) == set(self.agents)
        assert all(self.action_space(agent).contains(actions[agent]) for agent in actions)
        assert actions["masked"] != 2
        right = {"early": 5 + self.cue, "late": [self.cue, 1 - self.cue], "masked": self.cue}
        rewards = {agent: float(np.array_equal(actions[agent], right[agent])) for agent in actions}
        self.steps_left -= 1
        self.agents = ["late", "masked"] if self.steps_left else []
        gone = {agent: agent not in self.agents for agent in actions}
        return self._observe(), rewards, gone, dict.fromkeys(actions, False), {}


@pytest.fixture(scope="session")
def motley():
    return Motley
