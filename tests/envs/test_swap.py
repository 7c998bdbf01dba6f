import copy

import numpy as np
import pytest

from coalition_envs import swap
from coalition_envs.swap import Swap

BEFORE = ("agent_0", "agent_1", "agent_2", "agent_3")
AFTER = ("agent_0", "agent_1", "agent_3", "agent_4")


def play(env, episodes, **reset):
    """Agents 0 to 3 vote together. Returns what agent 0 is paid in each round."""
    paid = []
    for _ in range(episodes):
        env.reset(**reset)
        while env.agents:
            paid.append(env.step({a: int(a in BEFORE) for a in env.agents})[1]["agent_0"])
    return paid


def test_the_default_swap_is_the_papers():
    game = Swap()
    assert game.structure(9_999).groups[0] == BEFORE
    after = game.structure(10_000)
    assert after.groups[:2] == (AFTER, ("agent_2", "agent_5", "agent_6", "agent_7"))
    assert {("agent_2", "agent_5"), ("agent_3", "agent_4")} < set(after.pairs)


def test_seeded_resets_do_not_rewind_the_count():
    assert play(swap.parallel_env(swap_at=3), 5, seed=0) == [1.5, 1.5, 1.5, 1.25, 1.25]


def test_rounds_count_and_resets_do_not():
    env = swap.parallel_env(swap_at=3, max_cycles=2)
    for _ in range(10):
        env.reset()
    assert play(env, 2) == [1.5, 1.5, 1.5, 1.25]
    assert env.round == 4


def test_observations_follow_the_swap_in_the_same_round_as_rewards():
    env = swap.parallel_env(swap_at=30, max_cycles=60, n_actions=500)
    observations, _ = env.reset(seed=0)
    partners = []
    while env.agents:
        partners.append(np.array_equal(observations["agent_2"][12:], observations["agent_5"][12:]))
        observations = env.step(dict.fromkeys(env.agents, 0))[0]
    assert partners == [False] * 30 + [True] * 30


def test_a_frozen_count_holds_until_it_is_released():
    env = swap.parallel_env(swap_at=3)
    env.reset(options={"round": 2, "frozen": True})
    assert play(env, 4, seed=1) == [1.5] * 4
    env.reset(options={"frozen": False})
    assert play(env, 2) == [1.5, 1.25]
    env.reset(options={"round": 0})
    assert env.structure.groups[0] == BEFORE


def test_each_copy_counts_for_itself():
    env = swap.parallel_env(swap_at=1)
    other = copy.deepcopy(env)
    play(env, 1)
    assert (env.structure.groups[0], other.structure.groups[0]) == (AFTER, BEFORE)


def test_a_schedule_of_several_swaps():
    assert play(swap.parallel_env(swap_at=[1, 2]), 3) == [1.5, 1.25, 1.5]
    game = Swap(swap_at=(1, 2), swap_agents=[(2, 4), ("agent_4", 11)])
    assert game.structure(2).groups[0] == ("agent_0", "agent_1", "agent_3", "agent_11")
    assert "agent_4" in game.structure(2).groups[2]


@pytest.mark.parametrize("seed", range(5))
def test_the_default_swap_crosses_groups_under_shuffled_membership(seed):
    game = Swap(swap_at=1, membership_seed=seed, group_sizes=(3, 5))
    before, after = (set(game.structure(round).groups[0]) for round in (0, 1))
    assert len(before - after) == len(after - before) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"swap_at": -1}, "swap_at"),
        ({"swap_at": 1.5}, "swap_at"),
        ({"swap_at": (5, 2)}, "increasing"),
        ({"swap_agents": (2, 12)}, "from 0 to 11"),
        ({"swap_agents": (2, "agent_2")}, "different"),
        ({"swap_agents": (1, 2, 3)}, "two agents"),
        ({"swap_agents": (1, 5), "swap_at": None}, "without swap_at"),
        ({"group_sizes": (4,)}, "second group"),
    ],
)
def test_bad_schedules_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        swap.parallel_env(**arguments)
