import numpy as np
import pytest
from sklearn.metrics import mutual_info_score
from sklearn.preprocessing import KBinsDiscretizer

from coalition_probe import Recording, mi_matrix
from coalition_probe.information.binned import sample_units

pytestmark = pytest.mark.filterwarnings("ignore:::sklearn")


def binned(values, bins, binning):
    model = KBinsDiscretizer(
        bins, encode="ordinal", strategy=binning, quantile_method="averaged_inverted_cdf"
    )
    return model.fit_transform(values)


def mean_mi(first, second):
    return np.mean([mutual_info_score(p, q) for p in first.T for q in second.T])


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int16])
@pytest.mark.parametrize(
    ("binning", "bins"), [("uniform", 8), ("uniform", 10), ("quantile", 8), ("quantile", 3)]
)
def test_equals_scikit_learn_with_ties_dead_units_and_unequal_widths(dtype, binning, bins):
    rng = np.random.default_rng(bins)
    shared = rng.normal(size=(150, 1))
    # Rounding puts many values exactly on the edges of bins.
    layers = [np.maximum(shared + rng.normal(size=(150, w)), 0).round(1) * 7 for w in (3, 4)]
    layers[0][:, 0] = 0
    layers = [layer.astype(dtype) for layer in layers]
    matrix = mi_matrix(dict(zip("ab", layers, strict=True)), bins=bins, binning=binning)
    expected = mean_mi(*(binned(layer, bins, binning) for layer in layers))
    np.testing.assert_allclose(matrix, [[0, expected], [expected, 0]], atol=1e-9, rtol=0)


def test_wide_layers_are_read_at_the_sampled_units():
    states = np.random.default_rng(0).normal(size=(100, 2, 30))
    units = sample_units(30, 4, seed=5)
    assert len(set(units)) == 4
    expected = mean_mi(*(binned(states[:, agent, units], 8, "uniform") for agent in (0, 1)))
    assert mi_matrix(states, units=4, seed=5)[0, 1] == pytest.approx(expected, abs=1e-9)
    assert mi_matrix(states, units=4, seed=6)[0, 1] != pytest.approx(expected, abs=1e-9)


def test_a_pair_is_measured_where_both_are_present():
    rng = np.random.default_rng(1)
    states, present = rng.normal(size=(2, 200, 3)) + 5, rng.random((2, 200)) < 0.7
    recording = Recording(dict(enumerate(states)), present=dict(enumerate(present)))
    both = present.all(axis=0)
    codes = [
        binned(s[own], 8, "uniform")[both[own]] for s, own in zip(states, present, strict=True)
    ]
    assert mi_matrix(recording)[0, 1] == pytest.approx(mean_mi(*codes), abs=1e-9)


@pytest.mark.parametrize(
    ("values", "binning", "bins"),
    [
        ([0] * 8 + [1, 2], "quantile", 3),
        ([0.05, 0.05, 0.95], "uniform", 10),
        ([3] * 9, "uniform", 8),
    ],
)
def test_degenerate_units_give_their_entropy_without_warnings(values, binning, bins, recwarn):
    unit = np.array(values, float)[:, None]
    found = mi_matrix({"a": unit, "b": unit}, binning=binning, bins=bins)[0, 1]
    assert not recwarn.list
    codes = binned(unit, bins, binning)
    assert found == pytest.approx(mean_mi(codes, codes), abs=1e-9)
