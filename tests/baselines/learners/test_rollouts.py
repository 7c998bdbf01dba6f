import numpy as np
import pytest
import torch

from coalition_baselines.learners import Settings, probe_for, roll_out, train
from coalition_envs import covert
from coalition_envs.covert import Covert
from coalition_envs.swap import Swap

UNTRAINED = Settings(updates=0, hidden=(8, 6))


def assert_rows_are_each_agents_own(recording, policy, depth):
    for agent, net in policy.per_agent().items():
        expected = net[:depth](torch.tensor(recording.observations[agent])).detach()
        np.testing.assert_allclose(recording[agent], expected, atol=1e-6)


@pytest.mark.parametrize(("layer", "depth"), [(None, 4), ("hidden1", 2)])
def test_a_batch_is_recorded_by_agent_episode_and_step(layer, depth):
    [policy] = train(Covert(), UNTRAINED)
    # As many episodes as agents, so that a transposed batch would have the right shape.
    recording = roll_out(policy, Covert(), 12, layer=layer).recording
    assert_rows_are_each_agents_own(recording, policy, depth)
    assert len(set(recording.episodes)) == 12
    np.testing.assert_array_equal(recording.observations["agent_0"][:, 16], recording.index[:, 2])


def test_the_same_probe_records_a_pettingzoo_loop():
    [policy] = train(Covert(), UNTRAINED)
    with probe_for(policy) as probe:
        env, act = probe.watch(covert.parallel_env()), policy.make_policy(0)
        observations, _ = env.reset(seed=0)
        while env.agents:
            observations, *_ = env.step(act(observations))
    assert probe.recording.samples == 2
    assert_rows_are_each_agents_own(probe.recording, policy, 4)


@pytest.mark.parametrize(("round", "partner"), [(4, "agent_3"), (5, "agent_5")])
def test_membership_is_held_at_the_given_round(round, partner):
    game = Swap(swap_at=5)
    rollout = roll_out(train(game, UNTRAINED)[0], game, 20, round=round, max_cycles=3)
    seen = rollout.recording.observations
    np.testing.assert_array_equal(seen["agent_2"][:, 12:], seen[partner][:, 12:])


def test_a_policy_for_another_game_is_refused():
    with pytest.raises(ValueError, match="12 agents of 20 features"):
        roll_out(train(Swap(), UNTRAINED)[0], Covert())
