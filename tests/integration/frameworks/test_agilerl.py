import copy
from functools import partial

import pytest
import torch
from agilerl.algorithms import IPPO, MADDPG
from agilerl.training.train_multi_agent_on_policy import train_multi_agent_on_policy
from agilerl.vector.pz_async_vec_env import AsyncPettingZooVecEnv
from agilerl.wrappers.agent import AsyncAgentsWrapper

import coalition_envs
from coalition_envs.frameworks.agilerl import make_env
from coalition_probe.capture.rows import CaptureError
from coalition_probe.integrations.agilerl import AgileRLProbe

SHARED = ("agent_0", "agent_1", "agent_2")
LAYER = "encoder.model"


@pytest.fixture
def make_envs(spelling_env):
    made = []

    def make(**arguments):
        made.append(AsyncPettingZooVecEnv([partial(spelling_env, **arguments)] * 3))
        return made[-1]

    yield make
    for env in made:
        env.close()


def build(kind, env, **options):
    seen = [env.single_observation_space(agent) for agent in env.agents]
    actions = [env.single_action_space(agent) for agent in env.agents]
    return kind(seen, actions, agent_ids=env.agents, **options)


def direct(algorithm):
    return lambda agent, x: algorithm.actors[algorithm.get_network_id(agent)].encoder.model(x)


@pytest.mark.parametrize("kind", [IPPO, MADDPG])
@pytest.mark.parametrize("agents", [SHARED, ("red_0", "blue_0", "red_1"), ("ann", "bob", "cat")])
def test_its_own_evaluation_loop(make_envs, assert_true_rows, kind, agents):
    env = make_envs(agents=agents)
    algorithm = build(kind, env)
    with AgileRLProbe(algorithm, env, LAYER) as probe:
        algorithm.test(env, loop=2)
    assert (len(probe.recording), probe.recording.samples) == (3, 24)
    assert_true_rows(probe.recording, direct(algorithm), envs=3, agents=agents)
    assert "get_action" not in vars(algorithm)


def test_its_own_training_loop(make_envs, assert_true_rows):
    env = make_envs()
    algorithm = build(IPPO, env, learn_step=30, batch_size=9)
    before = algorithm.clone()
    with AgileRLProbe(algorithm, env, LAYER) as probe:
        train_multi_agent_on_policy(
            env, "spelling", "IPPO", [algorithm], max_steps=30, evo_steps=30, verbose=False
        )
    assert_true_rows(probe.recording[:30], direct(before), envs=3)
    assert_true_rows(probe.recording[30:], direct(algorithm), envs=3)


@pytest.mark.parametrize(("kind", "wrapped"), [(IPPO, True), (MADDPG, True), (MADDPG, False)])
def test_agents_that_die(make_envs, assert_true_rows, kind, wrapped):
    env = make_envs(lives=(4, 2, 3))
    algorithm = AsyncAgentsWrapper(build(kind, env)) if wrapped else build(kind, env)
    with AgileRLProbe(algorithm, env, LAYER) as probe:
        seen, _ = env.reset()
        for _ in range(8):
            seen, *_ = env.step(algorithm.get_action(dict(seen))[0])
    assert probe.recording.samples == 24
    assert_true_rows(probe.recording, direct(algorithm), envs=3, lives=(4, 2, 3))


def test_a_reordered_dict_and_small_action_batches(make_envs, assert_true_rows):
    env = make_envs()
    algorithm = build(IPPO, env, action_batch_size=4)
    with AgileRLProbe(algorithm, env, LAYER) as probe:
        seen, _ = env.reset()
        for step in range(8):
            order = SHARED[step % 3 :] + SHARED[: step % 3]
            seen, *_ = env.step(algorithm.get_action({agent: seen[agent] for agent in order})[0])
    assert_true_rows(probe.recording, direct(algorithm), envs=3)


def test_clones_copies_and_checkpoints_are_not_recorded(make_envs, assert_true_rows, tmp_path):
    env = make_envs()
    algorithm = build(IPPO, env)
    with AgileRLProbe(algorithm, env, LAYER) as probe:
        algorithm.save_checkpoint(tmp_path / "saved.pt")
        for other in (
            algorithm.clone(),
            copy.deepcopy(algorithm),
            IPPO.load(tmp_path / "saved.pt"),
        ):
            other.test(env, loop=1)
        algorithm.test(env, loop=1)
    assert b"coalition_probe" not in (tmp_path / "saved.pt").read_bytes()
    assert probe.recording.samples == 12
    assert_true_rows(probe.recording, direct(algorithm), envs=3)


def test_an_env_that_is_not_vectorised(spelling_env, make_envs, assert_true_rows):
    algorithm, env = build(IPPO, make_envs()), spelling_env()
    with AgileRLProbe(algorithm, env, LAYER) as probe:
        algorithm.test(env, loop=2)
    assert_true_rows(probe.recording, direct(algorithm), envs=1)


def test_a_silent_layer_and_a_doubled_call(make_envs):
    env = make_envs()
    algorithm = build(IPPO, env)
    seen, _ = env.reset()
    with AgileRLProbe(algorithm, env, "encoder"), pytest.raises(CaptureError, match=r"`\.model`"):
        algorithm.get_action(seen)
    with AgileRLProbe(algorithm, env, LAYER), pytest.raises(CaptureError, match="more than once"):
        env.step([algorithm.get_action(seen)[0] for _ in range(2)][-1])


@pytest.mark.parametrize("name", coalition_envs.register("agilerl"))
def test_our_games_train(name):
    env = make_env(name, 2)
    algorithm = build(IPPO, env, learn_step=16)
    before = copy.deepcopy(next(algorithm.actors["agent"].parameters()))
    train_multi_agent_on_policy(
        env, name, "IPPO", [algorithm], max_steps=16, evo_steps=16, verbose=False
    )
    assert not torch.equal(before, next(algorithm.actors["agent"].parameters()))


def test_the_example(run_example, assert_planted_groups):
    example = run_example("agilerl_ippo.py")
    assert_planted_groups(example["report"], example["probe"].recording)
