import importlib

import pytest

from coalition_envs import GAMES


@pytest.fixture(params=list(GAMES))
def name(request):
    return request.param


@pytest.fixture
def module(name):
    return importlib.import_module(f"coalition_envs.{name}")


@pytest.fixture
def gym_id(name):
    return f"coalition/{name.capitalize()}-v0"
