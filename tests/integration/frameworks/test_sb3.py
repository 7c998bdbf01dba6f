import copy

import numpy as np
import pytest
import supersuit
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.vec_env import VecMonitor

import coalition_envs
from coalition_envs.frameworks.sb3 import make_env
from coalition_probe.integrations.sb3 import SB3Probe

LAYER = "mlp_extractor.policy_net"


def direct(policy):
    return lambda agent, seen: policy.mlp_extractor.policy_net(seen)


@pytest.mark.parametrize("algorithm", [PPO, A2C])
def test_rows_of_a_plain_supersuit_env(spelling_env, assert_true_rows, algorithm):
    rows = supersuit.pettingzoo_env_to_vec_env_v1(spelling_env())
    env = supersuit.concat_vec_envs_v1(rows, 3, base_class="stable_baselines3")
    # Minibatches have the shape of a rollout step, and the weights stay put.
    options = {"batch_size": 9, "n_epochs": 1} if algorithm is PPO else {}
    model = algorithm("MlpPolicy", VecMonitor(env), n_steps=5, learning_rate=0, **options)
    probe = SB3Probe(LAYER)
    model.learn(135, callback=probe)
    assert probe.recording.samples == 45
    assert_true_rows(probe.recording, direct(model.policy), envs=3)
    assert not any(module._forward_hooks for module in model.policy.modules())


@pytest.mark.filterwarnings("ignore:Evaluation environment")
def test_an_evaluation_of_the_same_shape_is_not_recorded(spelling_env, assert_true_rows):
    model = PPO("MlpPolicy", make_env(spelling_env(), 3), n_steps=8, batch_size=72, seed=0)
    before = copy.deepcopy(model.policy)
    evaluations = [EvalCallback(make_env(spelling_env(), 3), eval_freq=2, verbose=0) for _ in "ab"]
    with SB3Probe(LAYER) as probe:
        model.learn(72, callback=[evaluations[0], probe, evaluations[1]])
    assert probe.recording.samples == 24
    assert_true_rows(probe.recording, direct(before), envs=3)


def test_agents_that_die(spelling_env, assert_true_rows):
    env = make_env(supersuit.black_death_v3(spelling_env(lives=(3, 1, 2))), 2)
    model = PPO("MlpPolicy", env, n_steps=8, batch_size=48, learning_rate=0)
    with SB3Probe(LAYER, black_death=True) as probe:
        model.learn(48, callback=probe)
    # The wrapper shows an agent its final observation for one step before the zeros begin.
    assert_true_rows(probe.recording, direct(model.policy), envs=2, lives=(4, 2, 3))


def test_what_is_refused(spelling_env):
    env = make_env(spelling_env(), 2)
    with pytest.raises(ValueError, match="the env's rows are"):
        A2C("MlpPolicy", env).learn(1, SB3Probe(LAYER, agents=["agent_1", "agent_0", "agent_2"]))
    with pytest.raises(TypeError, match="explores without"):
        DQN("MlpPolicy", env, buffer_size=10).learn(1, SB3Probe("q_net.q_net.1"))


@pytest.mark.parametrize("name", coalition_envs.register("sb3"))
def test_our_games_train_and_follow_a_seed(name):
    runs = [A2C("MlpPolicy", make_env(name, 2), seed=0).learn(100) for _ in range(2)]
    first, second = (run.rollout_buffer.observations for run in runs)
    assert np.array_equal(first, second)
    assert not np.array_equal(*np.split(first, 2))


def test_the_example(run_example, assert_planted_groups):
    example = run_example("sb3_ppo.py")
    assert_planted_groups(example["report"], example["probe"].recording)
