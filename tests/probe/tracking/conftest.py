import numpy as np
import pytest

from coalition_baselines.scorecard.synthetic import couple, noise


@pytest.fixture
def run_of():
    """States of eight agents through phases, each a (samples, groups) pair."""

    def build(*phases, seed=0):
        rng = np.random.default_rng(seed)
        parts = [noise(rng, samples, 8, 3) for samples, _ in phases]
        for part, (_, groups) in zip(parts, phases, strict=True):
            couple(rng, part, groups, 0.9, dimensions=slice(None))
        return np.concatenate(parts)

    return build
