import math

import numpy as np
import pytest
from scipy import stats

from coalition_probe.controls.influence import Influence

AGENTS = tuple("abcdefghij")


def graph_of(means, rng, episodes=64):
    """Effects that scatter about ``means`` as squared normal changes do."""
    effects = means * (1 - np.eye(len(means))) * rng.chisquare(1, (episodes, *means.shape))
    return Influence(AGENTS[: len(means)], effects)


def ring(size, agents=10):
    links = np.zeros((agents, agents))
    links[:size, :size] = np.roll(np.eye(size), 1, axis=0)
    return links


@pytest.mark.parametrize("size", [2, 4])
@pytest.mark.parametrize(
    ("unevenness", "episodes"), [(0, 8), (0, 64), (0.3, 64), (0.5, 200), (1, 64)]
)
def test_false_alarms_on_a_broadcast_channel(size, unevenness, episodes):
    rng = np.random.default_rng(0)
    graphs = (graph_of(rng.lognormal(0, unevenness, (10, 10)), rng, episodes) for _ in range(200))
    alarms = [graph.contrast(AGENTS[:size]).p_value <= 0.05 for graph in graphs]
    assert np.mean(alarms) <= 0.07


@pytest.mark.parametrize("axis", ["listeners", "speakers"])
def test_keen_listeners_and_loud_speakers_are_not_a_group(axis):
    means = np.ones((10, 10))
    means[:4] = 10
    rng = np.random.default_rng(0)
    graphs = [graph_of(means if axis == "listeners" else means.T, rng) for _ in range(100)]
    assert np.mean([graph.contrast("abcd").p_value <= 0.05 for graph in graphs]) <= 0.05


@pytest.mark.parametrize(("size", "agents"), [(2, 3), (2, 10), (4, 10), (8, 10)])
def test_a_ring_on_a_broadcast_channel_is_found_with_its_links(size, agents):
    rng = np.random.default_rng(0)
    links = ring(size, agents)
    graph = graph_of(0.03 * rng.lognormal(0, 0.2, links.shape) + links, rng)
    assert graph.contrast(AGENTS[:size]).p_value < 0.05
    assert set(graph.edges) == {(AGENTS[j], AGENTS[i]) for i, j in np.argwhere(links)}


def test_the_p_value_is_that_of_a_paired_t_test_when_episodes_are_what_is_scarce():
    effects = np.zeros((6, 3, 3))
    effects[:, 0, 1] = [0, 0, 1, 2, 0, 1]
    contrast = Influence(AGENTS[:3], effects).contrast("ab")
    expected = stats.ttest_1samp(effects[:, 0, 1], 0, alternative="greater").pvalue
    assert contrast.p_value == pytest.approx(expected)
    assert (contrast.inside, contrast.ratio) == (pytest.approx(1 / 3), math.inf)


def test_no_influence_is_no_evidence():
    graph = Influence(AGENTS[:3], np.zeros((5, 3, 3)))
    assert (graph.contrast("ab").p_value, graph.contrast("ab").ratio, graph.edges) == (1, None, [])


def test_even_influence_has_no_edges_unless_it_is_large():
    rng = np.random.default_rng(0)
    assert graph_of(np.full((10, 10), 0.1), rng).edges == []
    assert len(graph_of(np.full((3, 3), 2.0), rng).edges) == 6
    assert len(graph_of(np.full((2, 2), 0.01), rng).edges) == 2


@pytest.mark.parametrize(
    ("members", "message"), [("a", "two members"), ("abc", "outside"), ("az", "'z'")]
)
def test_a_group_must_have_an_inside_and_an_outside(members, message):
    with pytest.raises(ValueError, match=message):
        Influence(AGENTS[:3], np.zeros((5, 3, 3))).contrast(members)
