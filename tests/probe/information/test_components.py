import numpy as np
import pytest
from scipy.stats import norm, rankdata

from coalition_probe.information.components import normal_scores, principal_scores

DRAWS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "relu": lambda rng, shape: np.maximum(rng.normal(size=shape), 0).astype(np.float32),
    "cauchy cubed": lambda rng, shape: rng.standard_cauchy(shape) ** 3,
    "two tight clusters": lambda rng, shape: rng.integers(2, size=shape) + 1e-9 * rng.random(shape),
    "rare": lambda rng, shape: rng.random(shape) < 0.01,
    "extreme": lambda rng, shape: rng.choice([-1.7e308, -1e-320, 0, 1e-320, 1.7e308], shape),
}


@pytest.mark.parametrize("draw", DRAWS.values(), ids=DRAWS)
@pytest.mark.parametrize("samples", [1, 2, 65, 700])
def test_normal_scores_equal_scipys_mean_ranks(draw, samples):
    values = draw(np.random.default_rng(samples), (samples, 5))
    expected = norm.ppf(rankdata(values, axis=0) / (samples + 1))
    np.testing.assert_allclose(normal_scores(values), expected, atol=1e-6)


def test_long_recordings_keep_their_order_and_nearly_their_scores():
    values = np.random.default_rng(0).normal(size=(40_000, 1))
    scores = normal_scores(np.exp(values))
    assert (np.diff(scores[values[:, 0].argsort(), 0]) >= 0).all()
    assert np.corrcoef(scores[:, 0], values[:, 0])[0, 1] > 0.995


@pytest.mark.parametrize("units", [20, 600])
def test_principal_scores_are_white_and_span_the_latents(units):
    rng = np.random.default_rng(0)
    latents = rng.normal(size=(400, 3))
    scores = principal_scores(latents @ rng.normal(size=(3, units)), 3)
    np.testing.assert_allclose(scores.T @ scores / 400, np.eye(3), atol=1e-3)
    latents -= latents.mean(axis=0)
    assert np.linalg.lstsq(scores, latents)[1].max() < 0.02 * 400
