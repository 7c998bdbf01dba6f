from itertools import permutations

import numpy as np
import pytest

from coalition_probe.readers.axes import Axes


def arrays(*shapes):
    return {f"agent_{number}": np.empty(shape) for number, shape in enumerate(shapes)}


@pytest.mark.parametrize(
    ("shapes", "samples", "expected"),
    [
        ([(150, 12, 32)], None, "samples,agents,units"),
        ([(150, 12, 8)], None, "samples,agents,units"),
        ([(150, 4, 1024)], 150, "samples,agents,units"),
        ([(150, 32)] * 2, None, "samples,units"),
        ([(20, 32), (20, 64)], None, "samples,units"),
        ([(20, 32)] * 2, 20, "samples,units"),
        ([(150,)] * 2, None, "samples"),
    ],
)
def test_the_documented_order_is_taken_when_shapes_support_it(shapes, samples, expected):
    assert Axes.evident(arrays(*shapes), samples) == Axes.parse(expected)


@pytest.mark.parametrize(
    ("shapes", "samples"),
    [
        ([(12, 150, 32)], None),
        ([(12, 150, 32)], 150),
        ([(32, 12, 150)], None),
        ([(150, 32, 4)], None),
        ([(200, 150, 128)], None),
        ([(64, 64, 64)], 64),
        ([(150, 12)], None),
        ([(150, 4, 12, 32)], None),
        ([(32, 150)] * 2, None),
        ([(32, 150), (64, 150)], None),
        ([(64, 64)] * 2, 64),
        ([(150, 4, 32)] * 2, None),
    ],
)
def test_any_other_shape_is_refused(shapes, samples):
    with pytest.raises(ValueError, match=r"ambiguous.*--axes"):
        Axes.evident(arrays(*shapes), samples)


@pytest.mark.parametrize("order", list(permutations(range(5)))[::7])
def test_every_value_reaches_its_own_row_and_agent(order):
    names = ["episodes", "steps", "envs", "agents", "units"]
    truth = np.random.default_rng(0).normal(size=(2, 3, 4, 5, 6))
    axes, stored = Axes.parse(",".join(names[axis] for axis in order)), truth.transpose(order)
    env, episode, step = axes.index(axes.row_shape("x", stored)).T
    np.testing.assert_array_equal(axes.arrange(stored), truth[episode, step, env])
    assert len(set(zip(env, episode, step, strict=True))) == 24


@pytest.mark.parametrize(
    ("text", "cause"),
    [("samples,layers", "'layers'"), ("agents,units", "no samples"), ("steps,time", "twice")],
)
def test_bad_axis_names(text, cause):
    with pytest.raises(ValueError, match=cause):
        Axes.parse(text)
