import numpy as np
import pytest
from sklearn.feature_selection import mutual_info_regression

from coalition_probe import Recording, mi_matrix

ESTIMATORS = ["binned", "gaussian", "ksg"]


def gaussian_pair(samples, correlations, seed=0):
    """Two layers with these canonical correlations, and the information between them."""
    first, own = np.random.default_rng(seed).normal(size=(2, samples, len(correlations)))
    rho = np.array(correlations)
    return first, rho * first + np.sqrt(1 - rho**2) * own, -np.log(1 - rho**2).sum() / 2


@pytest.mark.parametrize("estimator", ["gaussian", "ksg"])
@pytest.mark.parametrize("correlations", [[0.0], [0.6], [0.9], [0.7, 0.4]])
def test_matches_the_closed_form(estimator, correlations):
    first, second, truth = gaussian_pair(4000, correlations)
    found = mi_matrix({"a": first, "b": second}, estimator=estimator)[0, 1]
    assert found == pytest.approx(truth, abs=0.04)


def test_gaussian_survives_scales_curves_dead_units_and_outliers():
    first, second, truth = gaussian_pair(3000, [0.8, 0.5, 0.0])
    first = np.column_stack([np.exp(3 * first) * [1e-6, 1, 1e6], np.zeros(3000)])
    second[:3] = 1e12
    found = mi_matrix({"a": first, "b": second}, estimator="gaussian")[0, 1]
    assert found == pytest.approx(truth, abs=0.05)


def test_gaussian_removes_a_bias_as_large_as_the_information():
    pairs = [gaussian_pair(80, [0.8] + [0.0] * 7, seed) for seed in range(60)]
    found = [mi_matrix({"a": a, "b": b}, estimator="gaussian")[0, 1] for a, b, _ in pairs]
    assert np.mean(found) == pytest.approx(pairs[0][2], abs=0.07)


def test_only_ksg_sees_a_parabola_and_it_agrees_with_scikit_learn():
    x, noise = np.random.default_rng(0).normal(size=(2, 800, 1))
    states = {"x": x, "y": x**2 + 0.3 * noise}
    expected = mutual_info_regression(x, states["y"].ravel(), random_state=0)[0]
    assert mi_matrix(states, estimator="ksg")[0, 1] == pytest.approx(expected, abs=1e-6)
    assert expected > 0.7
    assert mi_matrix(states, estimator="gaussian")[0, 1] < 0.02


@pytest.mark.parametrize("estimator", ["gaussian", "ksg"])
def test_ties_in_sparse_units_are_not_dependence(estimator):
    states = np.maximum(np.random.default_rng(0).normal(size=(1000, 3, 1)) - 1, 0)
    assert mi_matrix(states, estimator=estimator).max() < 0.05


@pytest.mark.parametrize("estimator", ["gaussian", "ksg"])
def test_absent_rows_are_left_out(estimator):
    first, second, _ = gaussian_pair(400, [0.7, 0.2])
    alive = np.arange(400) < 250
    recording = Recording({"a": first, "b": second, "c": first[::-1]}, present={"b": alive})
    expected = mi_matrix({"a": first[alive], "b": second[alive]}, estimator=estimator)
    assert mi_matrix(recording, estimator=estimator)[0, 1] == pytest.approx(expected[0, 1])


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_relabelling_permutes_and_rescaling_changes_nothing(estimator):
    rng = np.random.default_rng(3)
    states = rng.normal(size=(200, 5, 10)) + rng.normal(size=(200, 1, 1))
    states[:, 4] = 2.0
    order = rng.permutation(5)
    matrix = mi_matrix(states, estimator=estimator)
    assert not matrix[4].any()
    assert matrix[0, 1] > 0.05
    changed = (states * 2.0 ** rng.integers(-9, 9, (5, 10)))[:, order]
    np.testing.assert_allclose(
        mi_matrix(changed, estimator=estimator), matrix[np.ix_(order, order)], atol=1e-5
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimator": "kde"}, "estimator must be one of"),
        ({"binning": "kmeans"}, "binning must be one of"),
        ({"bins": 1}, "bins must be a whole number of at least 2"),
        ({"units": 0.5}, "units must be a whole number"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        mi_matrix(np.zeros((20, 2, 2)), **options)
