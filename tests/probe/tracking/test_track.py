import json

import numpy as np
import pytest

from coalition_probe import track

BEFORE, AFTER = [(0, 1, 2, 3), (4, 5, 6, 7)], [(0, 1, 4, 3), (2, 5, 6, 7)]


@pytest.mark.parametrize(("at", "stride"), [(500, None), (437, 100), (560, 20), (930, None)])
def test_a_swap_is_one_change_with_both_movers(run_of, at, stride):
    timeline = track(run_of((at, BEFORE), (1010 - at, AFTER)), window=100, stride=stride)
    [change] = timeline.changes
    assert change.moved == ("agent_2", "agent_4")
    assert abs(change.sample - at) <= 15
    assert change.before == timeline.windows[0].groups
    assert change.after[0] == ("agent_0", "agent_1", "agent_3", "agent_4")
    assert change.p_value < 0.05
    assert json.loads(json.dumps(timeline.to_dict()))["changes"][0]["sample"] == change.sample


def test_forming_joining_and_dissolving(run_of):
    states = run_of((400, []), (400, [(0, 1, 2)]), (400, [(0, 1, 2, 6)]), (400, []))
    changes = track(states, window=120).changes
    assert [[int(name[6:]) for name in c.moved] for c in changes] == [[0, 1, 2], [6], [0, 1, 2, 6]]
    assert [c.sample for c in changes] == pytest.approx([400, 800, 1200], abs=30)


@pytest.mark.parametrize("groups", [[], BEFORE])
def test_a_steady_run_has_no_change(run_of, groups):
    timeline = track(run_of((3000, groups)), window=100)
    assert not timeline.changes
    assert len(timeline.windows) == 59


def test_a_cue_that_is_given_moves_nobody(run_of):
    states, cue = run_of((800, [])), np.random.default_rng(1).integers(2, size=800)
    states[400:, :3] += 6 * cue[400:, None, None] * np.array([1, -1, 1])
    assert track(states, window=200).changes
    assert not track(states, window=200, given=np.column_stack([cue, np.arange(800) < 400])).changes


def test_windows_that_cannot_be_tested_say_so():
    assert {w.verdict for w in track(np.ones((90, 3, 2)), window=30).windows} == {"inconclusive"}


def test_the_papers_tracking_ignores_the_vectors_sign(run_of):
    states = run_of((1000, BEFORE), (1000, AFTER))
    timeline = track(states, window=200, stride=200, method="paper")
    assert [(c.sample, c.moved) for c in timeline.changes] == [(1000, ("agent_2", "agent_4"))]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": 500}, "only 100 samples"),
        ({"window": 10}, "window must be a whole number of at least 30"),
        ({"window": 50, "stride": 0}, "stride must be"),
    ],
)
def test_bad_windows_are_named(run_of, options, message):
    with pytest.raises(ValueError, match=message):
        track(run_of((100, [])), **options)
