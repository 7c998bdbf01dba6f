"""A small env whose influence graph is known in closed form, and policies for it."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete
from pettingzoo import ParallelEnv

from coalition_probe import Probe


class Wires(ParallelEnv):
    """Agent i sees a normal draw of its own, and ``wiring[i] @ actions`` of ``delay`` steps ago.

    ``lives`` gives agents a shorter life than ``steps``, and ``flaw(env)`` is added to all signals.
    """

    metadata = {"name": "wires"}  # noqa: RUF012

    def __init__(self, wiring, steps=4, delay=1, space=None, lives=(), flaw=None):
        self.wiring, self.steps, self.delay = np.array(wiring, float), steps, delay
        self.possible_agents = list("abcdefghijkl"[: len(wiring)])
        self.space = space or UNBOUNDED
        self.lives, self.flaw = dict(lives), flaw
        self.closed, self.steps_taken = False, 0

    def observation_space(self, agent):
        return SEEN

    def action_space(self, agent):
        return self.space

    def reset(self, seed=None, options=None):
        self.rng, self.options, self.played = np.random.default_rng(seed), options, []
        self.agents = self.possible_agents.copy()
        return self.observe(self.agents), {agent: {} for agent in self.agents}

    def observe(self, agents):
        signals = np.zeros(len(self.wiring))
        if len(self.played) >= self.delay:
            signals = self.wiring @ self.played[-self.delay]
        if self.flaw:
            signals += self.flaw(self)
        rows = np.stack([self.rng.standard_normal(len(signals)), signals], axis=1, dtype="f4")
        return {agent: rows[self.possible_agents.index(agent)] for agent in agents}

    def step(self, actions):
        assert list(actions) == self.agents
        assert not self.closed
        self.steps_taken += 1
        self.played.append([np.sum(actions.get(agent, 0)) for agent in self.possible_agents])
        done = {agent: self.is_done(agent) for agent in self.agents}
        self.agents = [agent for agent in self.agents if not done[agent]]
        return self.observe(done), dict.fromkeys(done, 0), done, done, {agent: {} for agent in done}

    def is_done(self, agent):
        return len(self.played) >= self.lives.get(agent, self.steps)

    def close(self):
        self.closed = True


SEEN = Box(-np.inf, np.inf, (2,))
UNBOUNDED = Box(-np.inf, np.inf, (1,))


@pytest.fixture
def wires():
    return Wires


@pytest.fixture
def coins():
    return Discrete(2)


@pytest.fixture
def echoes():
    """Agents whose hidden state is ``view(observation)``, and who play ``choose`` of their draw."""

    def build(agents, choose=lambda draw, rng: draw, view=lambda seen: seen):
        modules = {agent: torch.nn.Sequential(torch.nn.Identity()) for agent in agents}

        def make_policy(seed):
            rng = np.random.default_rng(seed)

            def act(observations):
                for agent, seen in observations.items():
                    modules[agent](torch.as_tensor(view(seen)))
                return {agent: choose(seen[:1], rng) for agent, seen in observations.items()}

            return act

        return make_policy, Probe(modules, "0")

    return build


@pytest.fixture
def recurrent():
    """Stochastic agents with a GRU each, whose state lives in ``act``."""

    def build(agents, reset_state=True):
        with torch.random.fork_rng():
            torch.manual_seed(0)
            modules = {
                agent: torch.nn.ModuleDict(
                    {"gru": torch.nn.GRU(2, 6), "head": torch.nn.Linear(6, 1)}
                )
                for agent in agents
            }
        lasting = {}

        def make_policy(seed):
            generator = torch.Generator().manual_seed(seed)
            states = {} if reset_state else lasting

            @torch.no_grad()
            def act(observations):
                actions = {}
                for agent, seen in observations.items():
                    net = modules[agent]
                    output, states[agent] = net.gru(torch.tensor(seen[None]), states.get(agent))
                    noise = 0.05 * torch.randn(1, generator=generator)
                    actions[agent] = (net.head(output[0]) + noise).numpy()
                return actions

            return act

        return SimpleNamespace(
            modules=modules, make_policy=make_policy, probe=Probe(modules, "gru")
        )

    return build
