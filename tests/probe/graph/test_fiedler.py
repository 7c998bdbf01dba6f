import math

import networkx
import numpy as np
import pytest

from coalition_probe import fiedler_cut
from coalition_probe.graph.scores import group_ratio, team_separation, total_mi


def planted(labels, within=1.0, across=0.0):
    labels = np.asarray(labels)
    return np.where(labels[:, None] == labels, within, across) * (1 - np.eye(len(labels)))


def random_graph(rng, agents):
    weights = np.triu(rng.random((agents, agents)), 1)
    return weights + weights.T


def test_the_two_block_case_has_its_closed_form():
    matrix = planted([0, 0, 0, 1, 1, 1], 0.8, 0.2)
    cut = fiedler_cut(matrix)
    assert (cut.side == cut.side[0]).tolist() == [True] * 3 + [False] * 3
    assert total_mi(matrix) == pytest.approx(6 * 0.8 + 9 * 0.2)
    assert cut.phi == pytest.approx(9 * 0.2 / 6.6)
    assert [cut.ratio, group_ratio(matrix, [0, 1, 2])] == pytest.approx([4, 4])
    assert team_separation(cut.vector, [0, 1, 2], [3, 4, 5]) == pytest.approx(2 / math.sqrt(6))


@pytest.mark.parametrize("seed", range(5))
def test_the_vector_is_the_second_of_networkxs_normalized_laplacian(seed):
    matrix = random_graph(np.random.default_rng(seed), 9)
    laplacian = networkx.normalized_laplacian_matrix(networkx.from_numpy_array(matrix)).toarray()
    assert abs(fiedler_cut(matrix).vector @ np.linalg.eigh(laplacian)[1][:, 1]) == pytest.approx(1)


@pytest.mark.parametrize("seed", range(5))
def test_the_sweep_never_cuts_worse_than_the_signs(seed):
    matrix = random_graph(np.random.default_rng(seed), 11) ** 4
    graph = networkx.from_numpy_array(matrix)
    swept, signed = (
        networkx.normalized_cut_size(graph, set(np.flatnonzero(cut.side)), weight="weight")
        for cut in (fiedler_cut(matrix, sweep=True), fiedler_cut(matrix))
    )
    assert swept <= signed + 1e-12


@pytest.mark.parametrize("sweep", [False, True])
@pytest.mark.parametrize(("blocks", "across"), [(2, 0), (3, 0), (2, 1e-18)])
def test_disconnected_graphs_are_always_cut_between_their_parts(blocks, across, sweep):
    for seed in range(60):
        rng = np.random.default_rng(seed)
        labels = rng.permutation(np.arange(12) % blocks)
        cut = fiedler_cut(planted(labels, 1, across) * random_graph(rng, 12), sweep=sweep)
        assert cut.side.any()
        assert not cut.side.all()
        assert not set(labels[cut.side]) & set(labels[~cut.side])
        assert cut.phi < 1e-15


def test_three_tied_groups_are_never_cut_through():
    for seed in range(30):
        labels = np.random.default_rng(seed).permutation(np.arange(12) % 3)
        side = fiedler_cut(planted(labels, 1, 0.2)).side
        assert not set(labels[side]) & set(labels[~side])


def test_an_empty_graph_is_left_whole():
    cut = fiedler_cut(np.zeros((4, 4)))
    assert cut.phi == 0
    assert cut.side.all()
    assert math.isnan(cut.ratio)


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (np.ones((2, 3)), "square"),
        ([[0, 1], [2, 0]], "symmetric"),
        ([[0, -1], [-1, 0]], r"\[0, 1\] is -1"),
        ([[0, np.nan], [np.nan, 0]], "finite"),
    ],
)
def test_bad_matrices_are_named(matrix, message):
    with pytest.raises(ValueError, match=message):
        fiedler_cut(matrix)
