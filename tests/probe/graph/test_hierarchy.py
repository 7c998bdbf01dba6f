import numpy as np

from coalition_probe.graph.hierarchy import decompose

AGENTS = np.arange(8)
# Across the halves 1, inside a half 3, inside a pair 4.
NESTED = 1 + 2.0 * (AGENTS[:, None] // 4 == AGENTS // 4) + (AGENTS[:, None] // 2 == AGENTS // 2)
HALVES = [[0, 1, 2, 3], [4, 5, 6, 7]]


def nodes(matrix=NESTED, threshold=1.05, min_size=2, **options):
    tree = decompose(matrix, threshold=threshold, min_size=min_size, **options)
    return [group.members.tolist() for outermost in tree for group in outermost.walk()]


def test_recursion_finds_both_levels():
    assert nodes() == [HALVES[0], [0, 1], [2, 3], HALVES[1], [4, 5], [6, 7]]


def test_each_stop_ends_it():
    assert nodes(threshold=1.5) == HALVES
    assert nodes(min_size=3) == HALVES
    other_pairs = NESTED[np.ix_(*[[0, 2, 1, 3, 4, 6, 5, 7]] * 2)]
    assert nodes(min_stability=0.8, replicas=[NESTED, other_pairs]) == HALVES
    assert nodes(np.ones((8, 8))) == nodes(np.zeros((8, 8))) == []
