import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete
from pettingzoo import ParallelEnv
from torch import nn

AGENTS = ("ann", "bob", "cat")


class Mortals(ParallelEnv):
    """Four steps, of which ann takes all, bob the first two and cat the last three.

    An observation spells out (agent, episode, step), and one buffer per agent is overwritten.
    """

    possible_agents = list(AGENTS)  # noqa: RUF012
    metadata = {"name": "mortals"}  # noqa: RUF012
    render_mode = None
    lives = {"ann": range(4), "bob": range(2), "cat": range(1, 4)}  # noqa: RUF012

    def __init__(self):
        self.episode = -1
        self.buffers = {agent: np.zeros(3, np.float32) for agent in AGENTS}

    def observation_space(self, agent):
        return Box(0, np.inf, (3,))

    def action_space(self, agent):
        return Discrete(2)

    def _observe(self, agents):
        for agent in agents:
            self.buffers[agent][:] = AGENTS.index(agent), self.episode, self.time
        return {agent: self.buffers[agent] for agent in agents}

    def reset(self, seed=None, options=None):
        self.episode += 1
        self.time = 0
        self.agents = ["ann", "bob"]
        return self._observe(self.agents), {agent: {} for agent in self.agents}

    def step(self, actions):
        self.time += 1
        before = self.agents
        self.agents = [agent for agent in AGENTS if self.time in self.lives[agent]]
        told = [agent for agent in AGENTS if agent in before or agent in self.agents]
        ended = {agent: agent not in self.agents for agent in told}
        nothing = dict.fromkeys(told, False)
        return self._observe(told), dict.fromkeys(told, 0), ended, nothing, {a: {} for a in told}


@pytest.fixture
def mortals():
    return Mortals


@pytest.fixture
def make_net():
    """Builds a seeded Linear, Tanh, Linear network, whose layer "1" is the hidden one."""

    def make(seed=0, inputs=3, units=5):
        with torch.random.fork_rng():
            torch.manual_seed(seed)
            return nn.Sequential(nn.Linear(inputs, units), nn.Tanh(), nn.Linear(units, 2))

    return make


@pytest.fixture
def nets(make_net):
    return {agent: make_net(seed) for seed, agent in enumerate(AGENTS)}


@pytest.fixture
def noise():
    generator = torch.Generator().manual_seed(0)
    return lambda *shape: torch.randn(shape, generator=generator)
