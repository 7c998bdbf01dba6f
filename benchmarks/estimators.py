"""``mi_matrix`` beside other libraries. Our times include binning and ranking; theirs do not."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations

import numpy as np
from ennemi import pairwise_mi
from fast_select.mutual_information import calculate_mi_matrices
from frites.core import copnorm_nd, mi_1d_gg
from sklearn.feature_selection import mutual_info_regression

from benchmarks.populations import codes, layers, scikit_learn_matrix
from benchmarks.timing import Comparison, paired_times, seconds
from coalition_probe import mi_matrix


def measure(quick: bool) -> Iterator[Comparison]:
    yield from _binned(quick)
    yield from _gaussian()
    yield from _ksg(quick)


def _binned(quick: bool) -> Iterator[Comparison]:
    states = layers(12, 8, 150)
    np.testing.assert_allclose(mi_matrix(states), scikit_learn_matrix(states), atol=1e-9)
    theirs = seconds(partial(scikit_learn_matrix, states), repeats=1, warm_up=False)
    ours = seconds(partial(mi_matrix, states), repeats=20)
    yield Comparison("Binned, 12 agents x 8 units x 150", "scikit-learn loop", ours, theirs, 1000)

    for agents, samples, target in [(12, 150, 2), (128, 150, 15), (128, 2000, 15)][: 3 - quick]:
        states = layers(agents, 8, samples)
        columns = np.hstack(codes(states))
        peer = partial(calculate_mi_matrices, columns, columns[:, 0], backend="cpu", unit="nat")
        small = samples < 1000
        theirs = seconds(peer, repeats=5 if small else 1, warm_up=small)
        work = f"Binned, {agents} agents x 8 units x {samples:,}"
        yield Comparison(work, "fast-select", seconds(partial(mi_matrix, states)), theirs, target)


def _gaussian() -> Iterator[Comparison]:
    for agents, target in [(12, None), (128, 15)]:
        states = layers(agents, 8, 1000)
        normal = [copnorm_nd(values.T.astype(np.float64)) for values in states.values()]
        works = {
            "ours": partial(mi_matrix, states, estimator="gaussian"),
            "theirs": lambda n=normal: [mi_1d_gg(a, b) for a, b in combinations(n, 2)],
        }
        ours, theirs = paired_times(works, 15).values()
        work = f"Gaussian, {agents} agents x 8 units x 1,000"
        yield Comparison(work, "frites, pair by pair", ours, theirs, target)


def _ksg(quick: bool) -> Iterator[Comparison]:
    for agents, samples in [(12, 1000), (4, 10_000), (2, 100_000)][: 3 - quick]:
        rng = np.random.default_rng(0)
        units = rng.normal(size=(samples, agents)) + rng.normal(size=(samples, 1))

        def scikit_learn(units: np.ndarray = units) -> None:
            for agent in range(1, units.shape[1]):
                mutual_info_regression(units[:, :agent], units[:, agent])

        works = {
            "ours": partial(mi_matrix, units[..., None], estimator="ksg"),
            "scikit-learn": scikit_learn,
            "ennemi": partial(pairwise_mi, units, max_threads=1),
        }
        peers = paired_times(works, 5)
        ours = peers.pop("ours")
        faster = min(peers, key=peers.get)
        work = f"KSG, {agents} agents x 1 unit x {samples:,}"
        yield Comparison(work, f"{faster}, the faster of two", ours, peers[faster], 2)
