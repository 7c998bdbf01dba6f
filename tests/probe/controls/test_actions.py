import numpy as np
import pytest
import torch
from gymnasium import spaces

from coalition_probe.controls.actions import kept, other_action, same_action

SPACES = [
    spaces.Discrete(2),
    spaces.Discrete(3, start=-1),
    spaces.MultiDiscrete([2, 3]),
    spaces.MultiBinary(2),
    spaces.Box(0, 1, (2, 2)),
    spaces.Box(-np.inf, np.inf, ()),
    spaces.Tuple([spaces.Discrete(2), spaces.Box(0, 1, (3,))]),
    spaces.Dict(move=spaces.Discrete(2), say=spaces.Text(2)),
]


@pytest.mark.parametrize("space", SPACES, ids=str)
def test_another_action_is_in_the_space_and_differs(space):
    rng = np.random.default_rng(0)
    space.seed(0)
    for _ in range(10):
        action = space.sample()
        state = space.np_random.bit_generator.state
        other = other_action(action, [kept(action)], space, None, rng)
        assert space.contains(other)
        assert repr(other) != repr(action)
        assert space.np_random.bit_generator.state == state


def test_masks_limit_the_choice():
    rng = np.random.default_rng(0)
    shifted, two = spaces.Discrete(4, start=10), spaces.MultiDiscrete([2, 3])
    assert other_action(10, [11, 13], shifted, [1, 0, 1, 1], rng) == 13
    assert other_action(10, [11], shifted, [True, False, True, False], rng) == 12
    assert other_action(10, [11], shifted, [1, 0, 0, 0], rng) == 10
    for mask in (([1, 0], [1, 0, 1]), np.array([1, 0, 1, 0, 1])):
        assert other_action(np.array([0, 0]), [], two, mask, rng).tolist() == [0, 2]


def test_equality_ignores_types_and_rounding_but_not_scale():
    assert same_action(1, np.int32(1))
    assert same_action(torch.tensor([1]), np.int64(1))
    assert same_action(np.float32([0.1, 0]), [0.1, 1e-9])
    assert not same_action(np.array([1e-9]), np.array([2e-9]))
    assert not same_action({"x": (1, 0.5)}, {"x": (1, 0.6)})


def test_a_kept_action_is_a_copy():
    action = {"array": np.ones(2), "tensor": torch.ones(2, requires_grad=True) * 1}
    copy = kept(action)
    action["array"][:] = 0
    action["tensor"].data.zero_()
    assert copy["array"].tolist() == copy["tensor"].tolist() == [1, 1]
