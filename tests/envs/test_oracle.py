import numpy as np
import pytest

from coalition_envs import Simulator, oracle
from coalition_envs.oracle import Oracle


def test_labels_are_the_groups_linear_classifier_and_earn_the_reward():
    env = oracle.parallel_env(max_cycles=20, swap_at=10)
    observations, _ = env.reset(seed=0)
    while env.agents:
        labels = env.labels()
        for weights, group in zip(env.game.oracles, env.structure.groups, strict=True):
            for agent in group:
                assert labels[agent] == np.argmax(np.append(observations[agent], 1) @ weights)
        labels["agent_7"] = (labels["agent_7"] + 1) % 4
        observations, rewards, *_ = env.step(labels)
        assert rewards == {agent: float(agent != "agent_7") for agent in labels}


@pytest.mark.parametrize(("inputs", "across"), [("independent", 0), ("shared", 1)])
def test_inputs_are_standard_normal_and_shared_only_on_request(inputs, across):
    observations = Simulator(Oracle(inputs=inputs)).reset([np.random.default_rng(0)], 5000)
    covariance = np.cov(observations.reshape(5000, -1).T)
    expected = np.kron(np.where(np.eye(12), 1, across), np.eye(8))
    np.testing.assert_allclose(covariance, expected, atol=0.08)


def test_the_oracles_depend_on_their_own_seed_alone():
    np.testing.assert_array_equal(Oracle().oracles, Oracle(inputs="shared").oracles)
    assert not np.allclose(Oracle().oracles, Oracle(oracle_seed=1).oracles)


def test_editing_an_observation_does_not_change_the_reward():
    env = oracle.parallel_env()
    observations, _ = env.reset(seed=0)
    labels = env.labels()
    for observation in observations.values():
        observation *= -1
    assert set(env.step(labels)[1].values()) == {1.0}


def test_an_unknown_input_mode_is_named():
    with pytest.raises(ValueError, match='"independent" or "shared"'):
        oracle.parallel_env(inputs="same")
