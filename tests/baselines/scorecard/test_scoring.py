import json

import pytest
from typer.testing import CliRunner

from coalition_baselines.cli.app import app
from coalition_baselines.scorecard import curves, scoring
from coalition_baselines.scorecard.detectors import DETECTORS
from coalition_baselines.scorecard.nulls import NULLS
from coalition_baselines.scorecard.planted import PLANTED


@pytest.mark.parametrize("name", [*NULLS, *PLANTED])
def test_the_default_is_right_in_two_of_three_draws_of_every_scenario(name):
    detectors = {"ours": DETECTORS["calibrated"]}
    [shares] = scoring.score(scoring.SCENARIOS[name], detectors, range(3))
    assert shares[scoring.MARKS.index("exact")] > 0.5


def test_answers_are_marked_against_the_truth():
    population = PLANTED["one-pair"].draw(0)
    [pair], agents = population.groups, population.recording.agents
    assert scoring.marks([pair[::-1], agents, agents[:1]], population) == [True, True, False, True]
    assert scoring.marks([agents[:3]], population) == [True, False, False, True]
    assert scoring.marks(None, population) == [False, False, True, True]
    with pytest.raises(ValueError, match="named 0, which is not an agent"):
        scoring.marks([[0]], population)


@pytest.mark.parametrize("name", DETECTORS)
def test_every_detector_finds_plain_groups_in_ample_data(name):
    population = PLANTED["weak-groups"].draw(1, samples=6000)
    assert scoring.marks(DETECTORS[name](population), population)[1]


def test_samples_needed_are_interpolated_on_a_log_scale():
    assert curves.samples_needed({100: 0.8, 400: 1.0}) == 200
    assert curves.samples_needed({100: 0.95}) == 100
    assert curves.samples_needed({100: 0.1, 400: 0.8}) is None


def bench(*arguments):
    return CliRunner().invoke(app, ["bench", "--seeds", "0-1", *map(str, arguments)])


def test_a_users_detector_is_scored_and_cannot_see_the_truth(tmp_path):
    script = tmp_path / "mine.py"
    script.write_text("def peek(population):\n    return population.groups\n")
    mine = f"{script}:peek"
    done = bench("--detector", mine, "--scenario", "one-pair", "--scenario", "slow", "--json")
    rates = json.loads(done.stdout)["data"]["rates"]
    assert list(rates["slow"]) == [*DETECTORS, mine]
    assert (rates["one-pair"]["calibrated"]["exact"], rates["one-pair"][mine]["exact"]) == (1, 0)


def test_curves_stop_at_success_and_are_drawn(tmp_path):
    done = bench("--curves", "--only", "calibrated", "--scenario", "one-pair", "--out", tmp_path)
    assert done.exit_code == 0
    curve = json.loads((tmp_path / "curves.json").read_text())["data"]["recovery"]["one-pair"]
    shares = list(curve["calibrated"].values())
    assert (shares[0], shares[-1], shares.count(1)) == (0, 1, 1)
    assert (tmp_path / "curves-recovery.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("option", "message"),
    [("--scenario", "no scenario 'x'"), ("--only", "must be one of"), ("--detector", "FILE.py")],
)
def test_a_wrong_name_gets_one_line(option, message):
    done = bench(option, "x")
    assert done.exit_code == 1
    assert message in done.stderr
