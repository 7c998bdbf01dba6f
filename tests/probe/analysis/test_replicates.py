import math

import numpy as np
import pytest
from scipy import stats

from coalition_probe.analysis.replicates import bootstrap_interval, paired_t_test

FIRST, SECOND = np.random.default_rng(0).normal(size=(2, 9))


def test_the_t_test_equals_scipys():
    assert paired_t_test(FIRST, SECOND) == pytest.approx(tuple(stats.ttest_rel(FIRST, SECOND)))
    assert all(map(math.isnan, paired_t_test(FIRST, FIRST)))
    with pytest.raises(ValueError, match="equally many"):
        paired_t_test(FIRST, SECOND[:3])


def test_the_interval_agrees_with_scipys():
    expected = stats.bootstrap([FIRST], np.mean, method="percentile", rng=1).confidence_interval
    assert bootstrap_interval(FIRST) == pytest.approx(tuple(expected), abs=0.03)
