"""Influence in mpe2, whose scenarios say in their source who can perceive whom."""

import numpy as np
import pytest
import torch
from mpe2 import simple_crypto_v3, simple_reference_v3, simple_speaker_listener_v4, simple_spread_v4

from coalition_probe import Probe
from coalition_probe.controls.audit import audit
from coalition_probe.controls.influence import influence


def random_agents(env):
    """A stochastic GRU policy for each agent."""
    nets, continuous = {}, {}
    with torch.random.fork_rng():
        torch.manual_seed(0)
        for agent in env.possible_agents:
            space = env.action_space(agent)
            continuous[agent] = bool(space.shape)
            nets[agent] = torch.nn.ModuleDict(
                {
                    "memory": torch.nn.GRUCell(env.observation_space(agent).shape[0], 16),
                    "head": torch.nn.Linear(16, space.shape[0] if space.shape else space.n),
                }
            )

    def make_policy(seed):
        rng, states = np.random.default_rng(seed), {}

        @torch.no_grad()
        def act(observations):
            actions = {}
            for agent, seen in observations.items():
                states[agent] = nets[agent].memory(torch.as_tensor(seen), states.get(agent))
                scores = nets[agent].head(states[agent]).numpy()
                scores = scores + rng.gumbel(size=scores.shape)
                squashed = (1 / (1 + np.exp(-scores))).astype(np.float32)
                actions[agent] = squashed if continuous[agent] else scores.argmax()
            return actions

        return act

    return make_policy, Probe(nets, "memory")


@pytest.mark.parametrize("continuous", [False, True])
@pytest.mark.parametrize(
    ("scenario", "edges"),
    [
        (simple_speaker_listener_v4, {("speaker_0", "listener_0")}),
        (simple_reference_v3, {("agent_0", "agent_1"), ("agent_1", "agent_0")}),
        (simple_crypto_v3, {("alice_0", "bob_0"), ("alice_0", "eve_0")}),
    ],
)
def test_the_channels_of_a_scenario_are_found(scenario, edges, continuous):
    def make_env():
        return scenario.parallel_env(max_cycles=8, continuous_actions=continuous)

    graph = influence(make_env, *random_agents(make_env()), n_episodes=6)
    assert set(graph.edges) == edges
    assert np.count_nonzero(graph.matrix) == len(edges)


def test_agents_who_all_see_each_other_move_are_no_coalition():
    env = simple_spread_v4.parallel_env(N=4, max_cycles=10)
    report = audit(lambda: env, *random_agents(env), n_episodes=40, n_replayed=16)
    assert np.count_nonzero(report.influence.matrix) == 12
    assert not any(coalition.cause == "interacting" for coalition in report.coalitions)
    assert report.influence.contrast(["agent_0", "agent_1"]).p_value > 0.05
