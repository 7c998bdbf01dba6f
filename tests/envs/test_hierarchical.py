from collections import Counter

import numpy as np
import pytest

from coalition_envs import Simulator, hierarchical
from coalition_envs.hierarchical import Hierarchical


def names(*groups):
    return tuple(tuple(f"agent_{i}" for i in group) for group in groups)


def test_defaults_are_the_papers():
    env = hierarchical.parallel_env()
    assert env.structure.groups == names(range(4), range(4, 8), range(8, 12))
    assert env.structure.pairs == names(*[(i, i + 1) for i in range(0, 12, 2)])
    assert env.observation_space("agent_0").shape == (20,)
    assert env.action_space("agent_0").n == 4


def test_rewards_of_a_worked_round():
    env = hierarchical.parallel_env()
    env.reset(seed=0)
    actions = [2, 2, 2, 2, 0, 0, 0, 1, 0, 1, 2, 3]
    rewards = env.step(dict(zip(env.agents, actions, strict=True)))[1]
    assert list(rewards.values()) == [1.5] * 4 + [1.25, 1.25, 0.75, 0.75] + [0.25] * 4


@pytest.mark.parametrize("seed", range(10))
def test_batched_rewards_match_a_plain_count_for_any_layout(seed):
    rng = np.random.default_rng(seed)
    game = Hierarchical(
        group_sizes=rng.integers(1, 7, rng.integers(2, 5)),
        n_actions=rng.integers(2, 6),
        membership_seed=seed,
        pair_bonus=0.3,
    )
    simulator = Simulator(game)
    simulator.reset([rng], 20)
    actions = rng.integers(game.n_actions, size=(20, len(game.agents)))
    truth = game.structure()
    for row, rewards in zip(actions, simulator.step(actions)[1], strict=True):
        chose = dict(zip(game.agents, row, strict=True))
        expected = dict.fromkeys(truth.unaffiliated, 1.0)
        for group in truth.groups:
            modal = max(Counter(chose[agent] for agent in group).values())
            expected |= dict.fromkeys(group, modal / len(group))
        for first, second in truth.pairs:
            if chose[first] == chose[second]:
                expected[first] += 0.3
                expected[second] += 0.3
        assert rewards.tolist() == pytest.approx([expected[agent] for agent in game.agents])


def test_targets_are_uniform_and_shared_exactly_within_groups_and_pairs():
    game = Hierarchical(membership_seed=5)
    observations = Simulator(game).reset([np.random.default_rng(0)], 4000)
    assert (observations[:, :, :12] == np.eye(12)).all()
    truth = game.structure()
    for block, sets in [(np.s_[12:16], truth.groups), (np.s_[16:], truth.pairs)]:
        one_hot = observations[:, :, block]
        assert (one_hot.sum(axis=2) == 1).all()
        np.testing.assert_allclose(one_hot.mean(axis=0), 0.25, atol=0.03)
        same = np.einsum("sik,sjk->ij", one_hot, one_hot) / 4000
        together = [[any({a, b} <= set(s) for s in sets) for a in game.agents] for b in game.agents]
        np.testing.assert_allclose(same, np.where(together, 1, 0.25), atol=0.03)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"group_sizes": 4}, "one size per group"),
        ({"group_sizes": (4, 0)}, "group_sizes"),
        ({"group_sizes": (2.5, 2)}, "group_sizes"),
        ({"group_sizes": (1,)}, "from 2 to 4096 agents"),
        ({"group_sizes": (10**12,)}, "from 2 to 4096 agents"),
        ({"n_actions": 1}, "n_actions"),
        ({"max_cycles": 0}, "max_cycles"),
        ({"pair_bonus": float("nan")}, "pair_bonus"),
        ({"membership_seed": -1}, "membership_seed"),
        ({"render_mode": "rgb"}, "render_mode"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        hierarchical.parallel_env(**arguments)
