"""Seeded, smaller versions of the scorecard, which fail if calibration or power is lost."""

import numpy as np
import pytest

from coalition_baselines.scorecard.detectors import calibrated
from coalition_baselines.scorecard.nulls import NULLS
from coalition_baselines.scorecard.planted import PLANTED, grouped
from coalition_baselines.scorecard.scoring import MARKS, marks, score
from coalition_baselines.scorecard.synthetic import layer, mix, noise, population
from coalition_probe import analyze

SEEDS = range(500, 525)


def rates(scenario):
    return dict(zip(MARKS, score(scenario, {"ours": calibrated}, SEEDS)[0], strict=True))


def test_false_alarms_stay_under_alpha():
    found = {name: rates(scenario) for name, scenario in NULLS.items()}
    assert np.mean([rate["named"] for rate in found.values()]) <= 0.05
    # Five alarms in 25 runs would happen less than once in a hundred times at a rate of 5%.
    assert not {name: rate for name, rate in found.items() if rate["named"] >= 5 / 25}
    assert not {name: rate for name, rate in found.items() if rate["inconclusive"] >= 5 / 25}


@pytest.mark.parametrize("name", PLANTED)
def test_planted_groups_are_recovered_exactly(name):
    assert rates(PLANTED[name])["exact"] >= 0.8


def two_levels_of_drive(rng):
    latents = noise(rng, 1500, 12, 2)
    shares = np.tile([0.2, 0.98], 6)
    latents[:, :, 0] = mix(latents[:, :, 0], noise(rng, 1500, 1), shares)
    return [layer(rng, latents[:, agent]) for agent in range(12)]


def unequal_widths_on_one_input(rng):
    seen = noise(rng, 1000, 24)
    return [layer(rng, seen, units) for units in rng.choice([2, 4, 8, 32, 64], 12)]


def drive_that_fades_to_nothing(rng):
    latents = noise(rng, 500, 12, 6)
    latents[:, :, :2] = mix(latents[:, :, :2], noise(rng, 500, 1, 2), rng.random((12, 1)))
    return [layer(rng, latents[:, agent]) for agent in range(12)]


@pytest.mark.parametrize(
    "draw", [two_levels_of_drive, unequal_widths_on_one_input, drive_that_fades_to_nothing]
)
def test_drives_that_are_not_of_rank_one_raise_few_alarms(draw):
    reports = [analyze(dict(enumerate(draw(np.random.default_rng(seed))))) for seed in SEEDS[:15]]
    assert sum(report.verdict == "integrated" for report in reports) >= 12


def test_many_small_groups_among_two_hundred_agents():
    groups = [range(first, first + 4) for first in range(0, 100, 4)]
    planted = grouped(np.random.default_rng(0), 800, groups, agents=200)
    assert marks(calibrated(planted), planted)[1]
    rng = np.random.default_rng(1)
    assert calibrated(population(rng, noise(rng, 800, 200, 8))).verdict == "independent"
