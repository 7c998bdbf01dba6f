import itertools

import numpy as np
import pytest

from coalition_envs import swap
from coalition_probe.controls.influence import influence
from coalition_probe.controls.replay import ReplayError

A_TO_B = [[0, 0], [1, 0]]


@pytest.mark.parametrize("first_flawed_step", [0, 1])
def test_an_env_with_noise_of_its_own_is_refused(wires, echoes, first_flawed_step):
    stray = np.random.default_rng(0)

    def flaw(env):
        return 0.01 * stray.normal() * (len(env.played) >= first_flawed_step)

    with pytest.raises(ReplayError, match=f"env does not.*else at step {first_flawed_step}"):
        influence(lambda: wires(A_TO_B, 2, flaw=flaw), *echoes("ab"), n_episodes=3)


def test_an_env_whose_episodes_end_by_chance_is_refused(wires, echoes):
    lengths = itertools.count(20, -2)
    with pytest.raises(ReplayError, match=r"env does not replay.*alive in one run only"):
        influence(lambda: wires(A_TO_B, next(lengths)), *echoes("ab"), n_episodes=3)


def test_an_env_that_counts_rounds_is_refused_unless_it_is_frozen(echoes):
    env = swap.parallel_env(swap_at=4)
    policy = echoes(env.possible_agents, lambda draw, rng: 0)
    with pytest.raises(ReplayError, match="env does not replay"):
        influence(lambda: env, *policy, n_episodes=4)
    graph = influence(
        lambda: env, *policy, n_episodes=4, reset_options={"round": 0, "frozen": True}
    )
    assert not graph.matrix.any()


def test_a_policy_that_ignores_its_seed_is_refused(wires, echoes, coins):
    stray = np.random.default_rng(0)
    policy = echoes("ab", lambda draw, rng: stray.integers(2))
    with pytest.raises(ReplayError, match=r"policy does not replay.*chose another action"):
        influence(lambda: wires(A_TO_B, space=coins), *policy, n_episodes=3)


def test_recurrent_state_that_outlasts_an_episode_is_refused(wires, recurrent):
    team = recurrent("ab", reset_state=False)
    with pytest.raises(ReplayError, match=r"policy does not replay.*hidden state at step 0"):
        influence(lambda: wires(A_TO_B), team.make_policy, team.probe, n_episodes=3)


def test_noise_in_a_unit_of_small_scale_is_refused(wires, echoes):
    stray = np.random.default_rng(0)
    policy = echoes("ab", view=lambda seen: np.r_[1e6 * seen, 1e-6 * stray.normal()])
    with pytest.raises(ReplayError, match="policy does not replay"):
        influence(lambda: wires(A_TO_B), *policy, n_episodes=3)


def test_a_single_stray_replay_is_refused(wires, echoes):
    plays = itertools.count()

    def make_env():
        # After three first plays and one check, this is the first replay with a changed action.
        return wires(A_TO_B, flaw=(lambda env: 1.0) if next(plays) == 4 else None)

    with pytest.raises(ReplayError, match="env or the policy does not replay"):
        influence(make_env, *echoes("ab"), n_episodes=3)


def test_rounding_is_neither_refused_nor_taken_for_influence(wires, echoes):
    stray = np.random.default_rng(0)

    def jittered(seen):
        values = np.r_[seen, 3].astype("f4")
        return np.nextafter(values, values + stray.choice([-1, 1], 3).astype("f4"))

    graph = influence(lambda: wires(A_TO_B), *echoes("ab", view=jittered), n_episodes=4)
    assert graph.edges == [("a", "b")]
