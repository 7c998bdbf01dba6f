import numpy as np
import pytest

from coalition_baselines.scorecard.nulls import NULLS
from coalition_probe import analyze, fiedler_cut, mi_matrix


def nested_states(samples=300):
    rng = np.random.default_rng(0)
    halves, pairs = (rng.normal(size=(samples, n, 1)).repeat(8 // n, axis=1) for n in (2, 4))
    return halves + pairs + 0.5 * rng.normal(size=(samples, 8, 12))


def test_it_is_the_published_pipeline():
    states = nested_states()
    report = analyze(states, method="paper", seed=3)
    np.testing.assert_array_equal(report.mi, mi_matrix(states, seed=3))
    assert report.ratio == fiedler_cut(report.mi).ratio
    assert report.groups == (report.agents[:4], report.agents[4:])
    assert [child.members for child in report.coalitions[1].children] == [
        report.agents[4:6],
        report.agents[6:],
    ]
    assert report.coalitions[0].p_value is None


def test_the_stability_stop_keeps_a_real_cut_and_drops_a_chance_one():
    assert analyze(nested_states(), method="paper", min_stability=0.9).coalitions[0].stability == 1
    noise = np.random.default_rng(1).normal(size=(150, 8, 12))
    assert analyze(noise, method="paper", threshold=1).verdict == "coalitions"
    assert analyze(noise, method="paper", threshold=1, min_stability=0.9).verdict == "independent"


def test_it_takes_the_episodes_clock_for_coalitions_and_the_default_does_not():
    recording = NULLS["episode-clock"].draw(0).recording
    assert analyze(recording, method="paper").verdict == "coalitions"
    assert analyze(recording).verdict == "independent"


def test_graphs_without_a_cut():
    rng = np.random.default_rng(2)
    driven = rng.normal(size=(2000, 1, 1)) + 0.5 * rng.normal(size=(2000, 6, 8))
    assert analyze(driven, method="paper", binning="quantile").verdict == "integrated"
    assert analyze(driven[:5], method="paper").verdict == "inconclusive"
    assert analyze(np.ones((50, 4, 3)), method="paper").to_dict()["ratio"] is None
    with pytest.raises(ValueError, match="cannot condition"):
        analyze(driven, method="paper", given=np.arange(2000))
