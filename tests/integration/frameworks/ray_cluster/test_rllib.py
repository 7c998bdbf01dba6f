import numpy as np
import pytest
import ray
import torch
from pettingzoo.utils import parallel_to_aec
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.env.wrappers.pettingzoo_env import ParallelPettingZooEnv, PettingZooEnv
from ray.tune.registry import register_env

import coalition_envs
from coalition_envs.frameworks.rllib import make_env
from coalition_probe.capture.rows import CaptureError
from coalition_probe.integrations.rllib import RLlibProbe

AGENTS = ("agent_0", "agent_1", "agent_2")
LAYER = "encoder.actor_encoder"

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture
def build(spelling_env, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    register_env("spelling", lambda config: ParallelPettingZooEnv(spelling_env(**config)))
    register_env("turns", lambda config: PettingZooEnv(parallel_to_aec(spelling_env(**config))))
    built = []

    def build(env="spelling", *, shared=True, runners=0, lr=0.0, model=None, change=None, **config):
        policies = {"shared"} if shared else set(AGENTS)
        settings = (
            PPOConfig()
            # The env check seeds every copy alike, which only our own games are proof against.
            .environment(env, env_config=config, disable_env_checking="coalition" not in env)
            .env_runners(num_env_runners=runners, num_envs_per_env_runner=3)
            .multi_agent(
                policies=policies, policy_mapping_fn=lambda a, *_, **__: "shared" if shared else a
            )
            .rl_module(model_config={"fcnet_hiddens": [5], **(model or {})})
            .training(train_batch_size_per_learner=30, minibatch_size=9, num_epochs=1, lr=lr)
        )
        built.append((change(settings) if change else settings).build_algo())
        return built[-1]

    yield build
    for algorithm in built:
        algorithm.stop()


def encoder(algorithm, agent):
    modules = algorithm.env_runner.module
    return modules["shared" if "shared" in modules else agent].encoder.actor_encoder


def direct(algorithm):
    return lambda agent, seen: encoder(algorithm, agent).net(seen)


@pytest.mark.parametrize("shared", [True, False])
def test_training_rollouts_in_which_agents_die(build, assert_true_rows, shared):
    algorithm = build(shared=shared, lives=(4, 2, 3))
    algorithm.train()  # so that recording starts in the middle of episodes
    with RLlibProbe(algorithm, LAYER) as probe:
        algorithm.train()
        halfway = probe.recording.samples
        algorithm.train()
    algorithm.train()
    assert probe.recording.agents == AGENTS
    assert probe.recording.index[0, 2] > 0
    assert (halfway, probe.recording.samples) == (30, 60)
    assert_true_rows(probe.recording, direct(algorithm), envs=3, lives=(4, 2, 3))


@pytest.mark.parametrize("shared", [True, False])
def test_a_recurrent_policy(build, assert_true_rows, shared):
    algorithm = build(
        shared=shared, model={"use_lstm": True, "lstm_cell_size": 6, "max_seq_len": 4}
    )
    with RLlibProbe(algorithm, [LAYER, f"{LAYER}.lstm"]) as probe:
        algorithm.train()
        algorithm.train()

    def forward(agent, seen):
        net = encoder(algorithm, agent)
        return net.lstm(net.tokenizer.net(seen))[0]

    for recording in probe.recordings.values():
        assert_true_rows(recording, forward, envs=3)


def test_turns_are_joined_into_rounds(build, assert_true_rows):
    algorithm = build("turns")
    with RLlibProbe(algorithm, LAYER) as probe:
        algorithm.env_runner.sample(num_timesteps=36)
    assert probe.recording.samples == 36
    assert_true_rows(probe.recording.by_round(), direct(algorithm), envs=3)


def test_evaluation_and_a_choice_of_modules(build, assert_true_rows):
    algorithm = build(shared=False, change=lambda c: c.evaluation(evaluation_interval=1))
    with RLlibProbe(algorithm, LAYER, modules=["agent_2", "agent_0"], evaluation=True) as probe:
        algorithm.evaluate()
    assert probe.recording.agents == ("agent_0", "agent_2")
    assert_true_rows(probe.recording, direct(algorithm), envs=3)


def test_remote_runners_merge_and_a_lost_one_is_reported(build, assert_true_rows, tmp_path):
    algorithm = build(runners=2, lives=(4, 2, 3))
    streaming = RLlibProbe(algorithm, LAYER, stream_to=tmp_path / "run", chunk_samples=8)
    with RLlibProbe(algorithm, LAYER) as probe, streaming:
        algorithm.train()
        algorithm.train()
    assert probe.recording.samples == 60
    assert streaming.recording == probe.recording
    assert len(list(tmp_path.glob("run/*/chunk-*"))) > 2
    assert_true_rows(probe.recording, direct(algorithm), envs=6, lives=(4, 2, 3))

    with pytest.raises(ValueError, match="Did you mean"), RLlibProbe(algorithm, "encodr"):
        pass
    probe = RLlibProbe(algorithm, LAYER).__enter__()
    algorithm.train()
    # The group offers no public handle on its actors.
    ray.kill(algorithm.env_runner_group._worker_manager.actors()[2])
    with pytest.raises(CaptureError, match=r"env runners \[2\]"):
        probe.__exit__(None)
    assert_true_rows(probe.recording, direct(algorithm), envs=3, lives=(4, 2, 3))


def assert_copies_differ(recording, envs):
    seen = np.hstack(list(recording.observations.values()))
    assert len({seen[recording.index[:, 0] == env][:8].tobytes() for env in range(envs)}) == envs


@pytest.mark.parametrize("name", coalition_envs.register("rllib"))
def test_our_games_train(build, name):
    algorithm = build(name, lr=1e-2)
    before = next(encoder(algorithm, "agent_0").parameters()).clone()
    with RLlibProbe(algorithm, LAYER) as probe:
        algorithm.train()
    assert not torch.equal(before, next(encoder(algorithm, "agent_0").parameters()))
    assert_copies_differ(probe.recording, 3)


def test_our_games_render_through_its_wrapper():
    env = make_env("hierarchical", {"render_mode": "rgb_array"})
    assert np.ndim(env.render()) == 3


def test_the_example(run_example, assert_planted_groups, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    example = run_example("rllib_ppo.py")
    assert_planted_groups(example["report"], example["probe"].recording)
    assert_copies_differ(example["probe"].recording, 4)
