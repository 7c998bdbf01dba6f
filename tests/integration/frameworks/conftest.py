"""Each file needs its framework, and fails without it. .ci/frameworks installs and runs them."""

import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete
from numpy.testing import assert_allclose, assert_array_equal
from pettingzoo import ParallelEnv

EXAMPLES = Path(__file__).parents[3] / "examples"


@pytest.fixture
def spelling_env():
    """An env whose observations spell out (agent, step, a number drawn for the episode, noise).

    The class is made here so that it is pickled by value, for processes that cannot import tests.
    """

    class Spelling(ParallelEnv):
        metadata = {"name": "spelling", "render_modes": []}  # noqa: RUF012
        render_mode = None

        def __init__(self, agents=("agent_0", "agent_1", "agent_2"), lives=(4, 4, 4)):
            self.possible_agents = list(agents)
            self.lives = dict(zip(agents, lives, strict=True))
            self.rng = None
            self.spaces = Box(-20, 20, (4,)), Discrete(2)

        def observation_space(self, agent):
            return self.spaces[0]

        def action_space(self, agent):
            return self.spaces[1]

        def _observe(self):
            return {
                agent: np.float32([number, self.time, self.mark, self.rng.random()])
                for number, agent in enumerate(self.possible_agents)
                if agent in self.agents
            }

        def reset(self, seed=None, options=None):
            if seed is not None or self.rng is None:
                self.rng = np.random.default_rng(seed)
            self.agents, self.time, self.mark = list(self.possible_agents), 0, self.rng.random()
            return self._observe(), {agent: {} for agent in self.agents}

        def step(self, actions):
            self.time += 1
            seen = self._observe()
            ended = {agent: self.time == self.lives[agent] for agent in self.agents}
            self.agents = [agent for agent in self.agents if not ended[agent]]
            rewards = {agent: float(actions[agent]) for agent in seen}
            return seen, rewards, ended, dict.fromkeys(seen, False), {agent: {} for agent in seen}

    return Spelling


@pytest.fixture
def assert_true_rows():
    """Checks a recording of ``spelling_env``: owner, episode, step and values of every row.

    ``forward(agent, observations)`` is a direct pass over one of that agent's episodes.
    """

    def check(recording, forward, *, envs, lives=(4, 4, 4), agents=None):
        agents = agents or ("agent_0", "agent_1", "agent_2")
        assert set(recording) <= set(agents)
        assert len(np.unique(recording.index[:, 0])) == envs
        assert len(np.unique(recording.index, axis=0)) == recording.samples
        episodes, steps = recording.episodes, recording.index[:, 2]
        marks = np.max([seen[:, 2] for seen in recording.observations.values()], axis=0)
        assert len(set(zip(episodes, marks, strict=True))) == episodes.max() + 1 == len(set(marks))
        for agent in recording:
            number, present = agents.index(agent), recording.present[agent]
            seen = recording.observations[agent]
            assert_array_equal(present, steps < lives[number])
            assert (seen[present, 0] == number).all()
            assert_array_equal(seen[present, 1], steps[present])
            assert_array_equal(seen[present, 2], marks[present])
            for episode in np.unique(episodes[present]):
                rows = present & (episodes == episode)
                with torch.no_grad():
                    expected = forward(agent, torch.from_numpy(seen[rows]))
                assert_allclose(recording[agent][rows], expected, atol=1e-5)

    return check


@pytest.fixture
def run_example(tmp_path, monkeypatch):
    """Runs a script of examples/ in an empty folder, and returns its variables."""
    monkeypatch.chdir(tmp_path)
    return lambda name: runpy.run_path(str(EXAMPLES / name), run_name="__main__")


@pytest.fixture
def assert_planted_groups():
    """Checks the end of an example that plays the hierarchical game."""

    def check(report, recording):
        for number in range(12):
            assert recording.observations[f"agent_{number}"][:, number].all()
        planted = {frozenset(f"agent_{i}" for i in range(g, g + 4)) for g in (0, 4, 8)}
        assert {frozenset(coalition.members) for coalition in report.coalitions} == planted

    return check
