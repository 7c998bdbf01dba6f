from dataclasses import replace

import numpy as np
import pytest

from coalition_baselines.experiments.recovery import by_stacks, score, spread, tally
from coalition_envs.hierarchical import Hierarchical
from coalition_probe import Coalition, Report, fiedler_cut

GAME = Hierarchical()
TRUTH = GAME.structure()


def report_on(game, coalitions=()):
    seating = game.seating()
    mi = 0.1 + sum(labels[:, None] == labels for labels in (seating.group, seating.pair))
    mi[:8, :8] += 0.05  # so that the three groups do not tie
    np.fill_diagonal(mi, 0)
    return Report("coalitions", tuple(coalitions), game.agents, mi, fiedler_cut(mi), 150)


def test_the_papers_criteria_hold_for_the_planted_matrix_and_fail_for_another():
    right = score(report_on(GAME), TRUTH)
    assert right["clean_cut"]
    assert right["pairs_together"] == [True] * 6
    swapped = replace(GAME, swap_at=0, swap_agents=(0, 11))
    wrong = score(report_on(swapped), TRUTH)
    assert not wrong["clean_cut"]
    assert wrong["pairs_together"] == [False, True, True, True, True, False]


def test_exact_recovery_allows_nothing_more_and_nothing_less():
    groups = [
        Coalition(group, children=(Coalition(group[:2]), Coalition(group[2:])))
        for group in TRUTH.groups
    ]
    chain = [Coalition(TRUTH.groups[0] + TRUTH.groups[1], children=tuple(groups[:2])), groups[2]]
    flat = [Coalition(group) for group in TRUTH.groups]
    scores = [score(report_on(GAME, tree), TRUTH) for tree in (groups, chain, flat)]
    assert [one["in_tree"] for one in scores] == [True, True, False]
    assert [one["exact"] for one in scores] == [True, False, False]


def test_stacks_keep_the_seeds_in_order():
    results = by_stacks(lambda seeds: [(s, len(seeds)) for s in seeds], range(23), 1, None)
    assert results == [(seed, 10 if seed < 20 else 3) for seed in range(23)]
    with pytest.raises(ValueError, match="at least one seed"):
        by_stacks(list, [], 1, None)


def test_summaries():
    assert tally(iter([True, False, [1], []])) == "2/4"
    assert spread([1, 2, 6]) == "3.00 (1.00 to 6.00)"
    assert spread([0.5, 0.501]) == "0.50"
