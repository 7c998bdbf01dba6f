import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from coalition_probe.capture.recording import Recording


def shuffled(seed):
    """Three episodes of three steps in two envs, in random order. bob misses some rows."""
    rng = np.random.default_rng(seed)
    index = rng.permutation([(e, n, s) for e, n in [(0, 0), (0, 1), (5, 0)] for s in range(3)])
    present = {"bob": (index[:, 0] == 0) & (index[:, 2] < 2)}
    tables = {"ann": rng.normal(size=(9, 2)), "bob": rng.normal(size=(9, 4))}
    return Recording(tables, index=index, present=present, observations=tables)


def test_one_array_of_any_framework():
    values = torch.arange(24.0, requires_grad=True).reshape(2, 3, 2, 2).bfloat16()
    recording = Recording(values, observations=values)
    assert list(recording) == ["agent_0", "agent_1", "agent_2"]
    assert recording["agent_1"].tolist() == [[4, 5, 6, 7], [16, 17, 18, 19]]
    assert not recording.indexed
    assert recording.episodes.tolist() == [0, 1]
    assert "agent_3" not in recording


def test_absent_rows_hold_zeros_and_the_input_is_untouched():
    values = np.array([[1.0], [np.nan]])
    assert Recording({"a": values}, present={"a": [1, 0]})["a"].tolist() == [[1], [0]]
    assert np.isnan(values[1, 0])


@pytest.mark.parametrize(
    ("activations", "more", "message"),
    [
        ({}, {}, "at least one agent"),
        ({"a": [1, 2], "b": [1]}, {}, "'b' have 1 rows"),
        ({"a": ["x"]}, {}, "'a' must be real numbers"),
        ({"a": [[1], [1, 2]]}, {}, "'a' do not form one array"),
        ({"a": 1}, {}, "one row per sample"),
        ({1: [1], "1": [1]}, {}, "two agents are named '1'"),
        (np.ones((4, 3)), {}, "samples, agents, units"),
        ({"a": [1]}, {"index": [[0.5, 0, 0]]}, "integers"),
        ({"a": [1]}, {"present": {"b": [True]}}, "'b', which has no"),
        ({"a": [1]}, {"present": {"a": [True, True]}}, "shape"),
        ({"a": [1]}, {"observations": {"b": [1]}}, "same agents"),
    ],
)
def test_bad_input(activations, more, message):
    with pytest.raises(ValueError, match=message):
        Recording(activations, **more)


@pytest.mark.parametrize("rows", [slice(2, 7, 2), [4, 0], np.arange(9) % 2 == 0, slice(0)])
def test_slicing_keeps_everything_aligned(rows):
    whole = shuffled(0)
    part = whole[rows].select(["bob"])
    assert list(part) == ["bob"]
    assert_array_equal(part["bob"], whole["bob"][rows])
    assert_array_equal(part.observations["bob"], whole["bob"][rows])
    assert_array_equal(part.present["bob"], whole.present["bob"][rows])
    assert_array_equal(part.index, whole.index[rows])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("how", "reduce"),
    [("mean", lambda x: x.mean(0)), ("last", lambda x: x[-1]), ("concat", np.ravel)],
)
def test_by_episode_against_a_loop(seed, how, reduce):
    recording = shuffled(seed)
    reduced = recording.by_episode(how)
    assert reduced.samples == 3
    for agent in recording:
        for row, (env, episode, _) in enumerate(reduced.index):
            mine = (recording.index[:, :2] == (env, episode)).all(1) & recording.present[agent]
            assert reduced.present[agent][row] == mine.any()
            if mine.any():
                expected = reduce(recording[agent][mine][recording.index[mine, 2].argsort()])
                assert_allclose(reduced[agent][row], expected)
                assert_allclose(reduced.observations[agent][row], expected)


def test_unequal_episodes_cannot_be_laid_side_by_side():
    with pytest.raises(ValueError, match="'ann' has episodes of 2 and 3 steps"):
        shuffled(0)[:8].by_episode("concat")


def test_by_round():
    turns = "abab" + "bba"
    recording = Recording(
        {agent: np.arange(1, 8) for agent in "ab"},
        index=[(0, 0, s) for s in range(4)] + [(0, 1, s) for s in range(3)],
        present={agent: [turn == agent for turn in turns] for agent in "ab"},
    ).by_round()
    assert recording.index.tolist() == [[0, 0, 0], [0, 0, 1], [0, 1, 0], [0, 1, 1]]
    assert recording["a"].ravel().tolist() == [1, 3, 0, 7]
    assert recording["b"].ravel().tolist() == [2, 4, 5, 6]
    assert recording.present["a"].tolist() == [True, True, False, True]


def test_merging_goes_by_name_and_keeps_episodes_apart():
    first, second = shuffled(0), shuffled(1)
    merged = Recording.merge([first, second.select(["bob", "ann"]), first.select(["ann"])])
    assert len(set(merged.episodes)) == 9
    assert_array_equal(merged["bob"][9:18], second["bob"])
    assert not merged.present["bob"][18:].any()
    assert first == shuffled(0)
    assert Recording.concatenate([first[:4], first[4:]]) == first != second


def test_what_cannot_be_merged():
    with pytest.raises(ValueError, match="'a' has 2 units in one recording and 3"):
        Recording.merge([Recording({"a": np.ones((1, n))}) for n in (2, 3)])
    with pytest.raises(ValueError, match="index"):
        Recording.merge([shuffled(0), Recording({"ann": np.ones((1, 2))})])
