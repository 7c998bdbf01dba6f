import pickle

import numpy as np
import pytest
from pettingzoo import test as conformance
from pettingzoo.test.state_test import state_test

from coalition_envs import hierarchical

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.mark.parametrize("max_cycles", [1, 3])
def test_pettingzoo_conformance(module, max_cycles):
    def aec(**arguments):
        return module.env(max_cycles=max_cycles, **arguments)

    def parallel():
        return module.parallel_env(max_cycles=max_cycles)

    conformance.parallel_api_test(parallel(), num_cycles=10)
    conformance.api_test(aec(), num_cycles=10)
    conformance.parallel_seed_test(parallel)
    conformance.seed_test(aec)
    conformance.render_test(aec)
    state_test(aec(), parallel())


def test_an_episode_has_max_cycles_rounds_and_valid_values_to_the_end(module):
    env = module.parallel_env()
    env.max_cycles = 3
    _, first_infos = env.reset(seed=0)
    ends = []
    while env.agents:
        seen, rewards, terminated, truncated, infos = env.step(dict.fromkeys(env.agents, 1))
        assert list(seen) == list(rewards) == env.possible_agents
        assert all(env.observation_space(agent).contains(seen[agent]) for agent in seen)
        assert {observation.dtype.name for observation in seen.values()} == {"float32"}
        assert infos == first_infos == {agent: {} for agent in seen}
        assert not any(truncated.values())
        np.testing.assert_array_equal(env.state(), np.concatenate(list(seen.values())))
        ends.append(all(terminated.values()))
    assert ends == [False] * (3 * env.game.steps_per_round - 1) + [True]


def stream(env, episodes=5):
    return np.array([list(env.reset()[0].values()) for _ in range(episodes)])


@pytest.mark.parametrize("used", [False, True])
def test_unseeded_pickled_copies_differ(module, used):
    env = module.parallel_env()
    if used:
        env.reset()
    first, second = (pickle.loads(pickle.dumps(env)) for _ in range(2))
    assert not np.array_equal(stream(first), stream(second))


def test_a_seeded_stream_continues_across_resets_and_pickling(module):
    env = module.parallel_env()
    env.reset(seed=7)
    twin = pickle.loads(pickle.dumps(env))
    episodes = stream(env)
    np.testing.assert_array_equal(episodes, stream(twin))
    assert len(np.unique(episodes, axis=0)) == 5


@pytest.mark.parametrize("action", [4, -1, 1.0, 1.5, np.nan, None, "1", [0, 1], True, 2**70])
def test_a_bad_action_is_named_and_costs_nothing(module, action):
    env = module.parallel_env()
    env.reset(seed=0)
    good = dict.fromkeys(env.agents, 0)
    with pytest.raises(ValueError, match="agent_3 must be an integer from 0 to 3"):
        env.step(good | {"agent_3": action})
    twin = module.parallel_env()
    twin.reset(seed=0)
    np.testing.assert_equal(env.step(good), twin.step(good))


@pytest.mark.parametrize("two", [np.uint8(2), np.array(2), np.array([2]), np.int32(2)])
def test_actions_come_in_any_integer_form_and_order(two):
    env = hierarchical.parallel_env()
    env.reset()
    actions = {agent: two if agent < "agent_2" else 2 for agent in reversed(env.agents)}
    assert set(env.step(actions)[1].values()) == {1.5}


def test_missing_and_unknown_agents_and_steps_out_of_turn():
    env = hierarchical.parallel_env()
    actions = dict.fromkeys(env.possible_agents, 0)
    with pytest.raises(RuntimeError, match="reset"):
        env.step(actions)
    with pytest.raises(RuntimeError, match="reset"):
        env.state()
    env.reset()
    with pytest.raises(ValueError, match=r"no action was given for agent_11$"):
        env.step(dict.fromkeys(env.agents[:-1], 0))
    with pytest.raises(ValueError, match=r"not in the game.*player"):
        env.step(actions | {"player": 0})
    with pytest.raises(TypeError, match="map agent names"):
        env.step([0] * 12)
    env.step(actions)
    with pytest.raises(RuntimeError, match="reset"):
        env.step(actions)


def test_the_aec_form_refuses_a_bad_action_on_its_own_turn():
    env = hierarchical.env()
    env.reset()
    for action in 9, None:
        with pytest.raises(ValueError, match="agent_0 must be an integer"):
            env.step(action)
    assert env.agent_selection == "agent_0"


def test_the_aec_form_pays_what_the_parallel_form_pays(module):
    plan = {f"agent_{i}": i % 3 for i in range(12)}
    parallel, aec = module.parallel_env(max_cycles=4), module.env(max_cycles=4)
    parallel.reset(seed=1)
    aec.reset(seed=1)
    owed = dict.fromkeys(plan, 0.0)
    while parallel.agents:
        for agent, reward in parallel.step(plan)[1].items():
            owed[agent] += reward
    assert any(owed.values())
    for agent in aec.agent_iter():
        _, reward, terminated, *_ = aec.last()
        owed[agent] -= reward
        aec.step(None if terminated else plan[agent])
    assert not any(owed.values())


def test_the_aec_form_names_calls_out_of_order():
    env = hierarchical.env()
    for call in env.agent_iter, lambda: env.step(0):
        with pytest.raises(RuntimeError, match="reset"):
            call()
    env.reset()
    for _ in range(12):
        env.step(0)
    with pytest.raises(ValueError, match="must be None"):
        env.step(0)
