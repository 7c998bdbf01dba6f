import gymnasium
import numpy as np
import pytest

from coalition_envs import hierarchical, swap
from coalition_envs.core.rendering import ACTION, CELL


def test_text_shows_the_round_that_was_played():
    env = swap.parallel_env(swap_at=1, render_mode="ansi")
    seen, _ = env.reset(seed=0)
    env.step(dict.fromkeys(env.agents, 3))
    lines = env.render().splitlines()
    targets = [str(seen["agent_2"][start : start + 4].argmax()) for start in (12, 16)]
    assert lines[0] == "swap, round 0"
    assert lines[4].split() == ["agent_2", "0", *targets, "3", "1.50"]


def test_the_picture_shows_groups_and_actions():
    env = hierarchical.parallel_env(render_mode="rgb_array")
    env.reset(seed=0)
    shape = env.render().shape
    actions = np.arange(12) % 4
    env.step(dict(zip(env.agents, actions, strict=True)))
    assert env.render().shape == shape
    cells = env.render()[CELL // 2 :: CELL, CELL // 2 :: CELL]
    assert [len(np.unique(cells[rows, 0], axis=0)) for rows in (np.s_[:4], np.s_[:])] == [1, 3]
    assert np.argwhere(cells[:, -4:, 0] == ACTION)[:, 1].tolist() == actions.tolist()


def test_render_takes_the_positional_mode_that_rllib_passes():
    env = hierarchical.parallel_env()
    env.reset()
    assert "agent_11" in env.render("ansi")
    with pytest.raises(RuntimeError, match="render_mode"):
        env.render()


def test_a_vector_env_renders_each_copy(gym_id):
    envs = gymnasium.make_vec(gym_id, 3, render_mode="ansi")
    envs.reset(seed=0)
    assert len(set(envs.render())) == 3
