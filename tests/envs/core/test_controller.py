import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.wrappers.vector import RecordEpisodeStatistics


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("max_cycles", [1, 3])
def test_gymnasium_conformance(gym_id, max_cycles):
    check_env(gymnasium.make(gym_id, max_cycles=max_cycles).unwrapped)


def test_the_controller_sees_every_agent_and_gets_the_mean_reward(module, gym_id):
    single, parallel = gymnasium.make(gym_id, max_cycles=3), module.parallel_env(max_cycles=3)
    single.action_space.seed(0)
    np.testing.assert_array_equal(single.reset(seed=2)[0], list(parallel.reset(seed=2)[0].values()))
    while parallel.agents:
        action = single.action_space.sample()
        observation, reward, terminated, *_ = single.step(action)
        seen, rewards, *_ = parallel.step(dict(zip(parallel.agents, action, strict=True)))
        np.testing.assert_array_equal(observation, list(seen.values()))
        assert reward == pytest.approx(np.mean(list(rewards.values())))
        assert terminated == (not parallel.agents)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_the_vector_env_matches_gymnasiums_own_vectoriser(gym_id, mode):
    rules = {"max_cycles": 2, "swap_at": 3}
    native = gymnasium.make_vec(gym_id, 3, autoreset_mode=mode, **rules)
    plain = gymnasium.make_vec(gym_id, 3, "sync", {"autoreset_mode": mode}, **rules)
    assert native.observation_space == plain.observation_space
    assert native.action_space == plain.action_space
    np.testing.assert_equal(native.reset(seed=[5, 6, 7]), plain.reset(seed=[5, 6, 7]))
    native.action_space.seed(0)
    for _ in range(12):
        actions = native.action_space.sample()
        *ours, our_infos = native.step(actions)
        *theirs, their_infos = plain.step(actions)
        for our, their in zip(ours, theirs, strict=True):
            np.testing.assert_allclose(our, their)
            assert our.dtype == their.dtype
        assert our_infos.keys() == their_infos.keys()
        if our_infos:
            np.testing.assert_array_equal(our_infos["final_obs"], list(their_infos["final_obs"]))


def test_one_seed_gives_repeatable_copies_that_differ(gym_id):
    envs = gymnasium.make_vec(gym_id, 8)
    observations = envs.reset(seed=0)[0]
    assert len(np.unique(observations, axis=0)) == 8
    assert not np.array_equal(envs.reset()[0], observations)
    np.testing.assert_array_equal(envs.reset(seed=0)[0], observations)
    np.testing.assert_array_equal(envs.state(), observations.reshape(8, -1))


def test_vector_wrappers_see_whole_episodes():
    envs = RecordEpisodeStatistics(gymnasium.make_vec("coalition/Hierarchical-v0", 2, max_cycles=3))
    envs.reset(seed=0)
    for _ in range(7):
        infos = envs.step(np.zeros((2, 12), int))[4]
    assert infos["episode"]["r"].tolist() == [4.5, 4.5]


def test_bad_vector_input_is_named():
    envs = gymnasium.make_vec("coalition/Hierarchical-v0", 2, autoreset_mode="Disabled")
    actions = np.zeros((2, 12), int)
    with pytest.raises(RuntimeError, match="reset"):
        envs.step(actions)
    with pytest.raises(ValueError, match="one seed, or 2"):
        envs.reset(seed=[1, 2, 3])
    with pytest.raises(ValueError, match="lockstep"):
        envs.reset(options={"reset_mask": np.array([True, False])})
    envs.reset()
    with pytest.raises(ValueError, match=r"shape \(2, 12\)"):
        envs.step(actions.T)
    with pytest.raises(ValueError, match="integers, not float64"):
        envs.step(actions + 0.5)
    with pytest.raises(ValueError, match="agent_7 must be an integer from 0 to 3, not 4"):
        envs.step(actions + 4 * (np.arange(12) == 7))
    envs.step(actions)
    with pytest.raises(RuntimeError, match="reset"):
        envs.step(actions)
