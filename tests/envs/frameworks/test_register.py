import sys

import gymnasium
import pytest

import coalition_envs
from coalition_envs.frameworks import parallel_env


def test_the_names_that_are_returned_make_the_games():
    names = coalition_envs.register("TorchRL")
    assert [parallel_env(name).game.name for name in names] == list(coalition_envs.GAMES)
    assert set(coalition_envs.register("gymnasium")) <= set(gymnasium.registry)


def test_unknown_names():
    with pytest.raises(ValueError, match="rllib"):
        coalition_envs.register("ray")
    with pytest.raises(ValueError, match="hierarchical"):
        parallel_env("hierarchy")


def test_a_missing_framework_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "coalition_envs.frameworks.rllib", None)
    with pytest.raises(ImportError, match=r"\.\[rllib\]"):
        coalition_envs.register("rllib")
