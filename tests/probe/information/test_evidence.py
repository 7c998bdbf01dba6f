import numpy as np
import pytest

from coalition_baselines.scorecard.synthetic import episode_index, mix, noise
from coalition_probe import Recording
from coalition_probe.analysis.calibrated import CalibratedSettings


def lasting(rng, length, episodes):
    """Latents that are mostly fixed for an episode."""
    fixed = np.repeat(noise(rng, episodes, 40, 4), length, axis=0)
    states = mix(noise(rng, length * episodes, 40, 4), fixed, 0.7)
    return Recording(states, index=episode_index([length] * episodes))


INDEPENDENT = {
    "rows": (lambda rng: Recording(noise(rng, 300, 40, 4)), "independent rows"),
    "cauchy": (lambda rng: Recording(noise(rng, 300, 40, 4) / noise(rng, 300, 40, 1)), None),
    "rare events": (lambda rng: Recording(rng.random((400, 40, 2)) < 0.02), None),
    "slow": (lambda rng: Recording(noise(rng, 300, 40, 4, memory=0.95)), "one long run"),
    "random walks": (lambda rng: Recording(noise(rng, 300, 40, 4).cumsum(axis=0)), None),
    "many episodes": (lambda rng: lasting(rng, 10, 40), "episodes"),
    "few episodes": (lambda rng: lasting(rng, 60, 6), "few long episodes"),
}


@pytest.mark.parametrize(("draw", "null"), INDEPENDENT.values(), ids=INDEPENDENT)
def test_p_values_of_independent_pairs_are_not_too_small(draw, null):
    evidence = CalibratedSettings().evidence(draw(np.random.default_rng(0)), None)
    assert null in (None, evidence.null)
    p_values = evidence.p_values[np.triu_indices(40, 1)]
    assert (p_values < 0.05).mean() < 0.075
    assert p_values.min() > 1e-5


def test_p_values_are_not_needlessly_large_and_weights_are_unbiased():
    rng = np.random.default_rng(1)
    states = noise(rng, 2000, 30, 4)
    states[:, 1] = mix(states[:, 1], states[:, 0], 0.25)
    view = CalibratedSettings().evidence(Recording(states), None, broad=False).views["leading"]
    assert view.weight[0, 1] == pytest.approx(4 * 0.25, abs=0.1)
    assert view.mi[0, 1] == pytest.approx(-2 * np.log(0.75), abs=0.07)
    others = view.among(np.arange(1, 30))
    z = others.z[np.triu_indices(29, 1)]
    assert abs(z.mean()) < 0.2
    assert 0.85 < z.std() < 1.15
    assert abs(others.weight.mean()) < 0.001
