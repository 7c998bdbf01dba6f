import numpy as np
import pytest

from coalition_baselines.behaviour import adjusted_rand_index, agreement_matrix, cluster_behaviour


def test_agreement_is_the_share_of_equal_actions():
    actions = np.random.default_rng(0).integers(3, size=(2, 40, 5))
    expected = (actions[..., :, None] == actions[..., None, :]).mean(axis=(0, 1))
    np.testing.assert_allclose(agreement_matrix(actions), expected)


@pytest.mark.parametrize("method", ["kmeans", "spectral"])
def test_both_methods_find_planted_habits(method):
    rng = np.random.default_rng(0)
    actions = rng.integers(4, size=(300, 2))[:, [0, 1, 0, 1, 1]]
    actions = np.where(rng.random(actions.shape) < 0.3, rng.integers(4, size=(300, 5)), actions)
    found = cluster_behaviour(agreement_matrix(actions), "abcde", 2, method)
    assert found == (("a", "c"), ("b", "d", "e"))


def test_the_rand_index_on_worked_cases():
    assert adjusted_rand_index(["dc", "ba"], ["ab", "cd"], "abcd") == 1
    assert adjusted_rand_index(["ac", "bd"], ["ab", "cd"], "abcd") == pytest.approx(-0.5)
    assert adjusted_rand_index(["ab"], ["ab", "cd"], "abcd") == pytest.approx(4 / 7)
    assert adjusted_rand_index([], ["ab", "cd"], "abcd") == 0


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="integers"):
        agreement_matrix(np.ones((3, 2)))
    with pytest.raises(ValueError, match="kmeans"):
        cluster_behaviour(np.eye(2), "ab", 2, "ward")
    with pytest.raises(ValueError, match="not among the agents"):
        adjusted_rand_index(["az"], ["ab"], "ab")
