import subprocess
import sys

import gymnasium
import pettingzoo
import pytest

from coalition_envs.core.controller import VectorGame


@pytest.mark.skipif(not hasattr(pettingzoo, "make"), reason="this PettingZoo has no registry")
@pytest.mark.parametrize(
    ("form", "kind"), [("parallel", pettingzoo.ParallelEnv), ("aec", pettingzoo.AECEnv)]
)
def test_pettingzoo_makes_both_forms(name, form, kind):
    env = pettingzoo.make(form, f"coalition/{name}-v0", group_sizes=(2, 3), max_cycles=7)
    assert isinstance(env, kind)
    assert (env.unwrapped.game.name, env.unwrapped.max_cycles) == (name, 7)
    assert len(env.possible_agents) == 5


def test_gymnasium_makes_a_single_and_a_natively_batched_env(name, gym_id):
    env = gymnasium.make(gym_id, group_sizes=(2, 3))
    assert env.unwrapped.game.name == name
    assert env.action_space.shape == (5,)
    assert gymnasium.make(env.spec).unwrapped.game == env.unwrapped.game
    assert isinstance(gymnasium.make_vec(gym_id, num_envs=3).unwrapped, VectorGame)


def test_importing_is_light_and_leaves_global_randomness_alone():
    script = """
import sys, numpy
before = numpy.random.get_state()[1].tolist()
import coalition_envs
coalition_envs.covert.parallel_env().reset(seed=0)
assert numpy.random.get_state()[1].tolist() == before
assert not {"torch", "matplotlib", "coalition_probe"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
