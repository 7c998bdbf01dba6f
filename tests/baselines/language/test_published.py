import numpy as np
import pytest

from coalition_baselines.language.arms import ARMS, SCRAMBLED, TRAINED
from coalition_baselines.language.published import Condition, Replicates
from coalition_baselines.language.templates import bundled

TEAMS, CROSSED = (("A", "B"), ("C", "D")), (("A", "C"), ("B", "D"))
BLOCKS = 1 + np.kron(np.eye(2), np.ones((2, 2))) - 2 * np.eye(4)
OTHER = BLOCKS[np.ix_([0, 2, 1, 3], [0, 2, 1, 3])]


def test_statistics_of_two_ideal_blocks():
    result = Replicates(tuple("ABCD"), [BLOCKS, OTHER])
    assert result.found(TEAMS).tolist() == [True, False]
    assert result.found(CROSSED[::-1]).tolist() == [False, True]
    assert result.separation(TEAMS) == pytest.approx([1, 0])
    assert result.ratio_under(TEAMS) == pytest.approx([2, 2 / 3])
    assert (result.ratio.tolist(), result.total_mi.tolist()) == ([2, 2], [8, 8])


@pytest.mark.parametrize(
    ("model", "control", "verdict"),
    [
        (5, 2, "no control finds A B | C D"),
        (4, 3, "artefact A B | C D"),
        (3, 0, "no consistent split"),
    ],
)
def test_verdict(model, control, verdict):
    finds = {TRAINED: model, SCRAMBLED: control}
    seeds = [
        {("last", arm): BLOCKS if seed < finds.get(arm, 0) else OTHER for arm in ARMS}
        for seed in range(5)
    ]
    assert Condition.of(bundled("paper/modular"), seeds).verdict("last") == verdict
