"""The whole experiment on one seed, with real training."""

import io
import json

import numpy as np
import pytest

from coalition_baselines.experiments import covert
from coalition_baselines.scorecard.games import CASTS, GAMES


@pytest.fixture(scope="module")
def outcome():
    return covert.run(seeds=[0], looks=[20, 500])


@pytest.mark.parametrize("name", CASTS)
def test_the_audit_is_right(outcome, name):
    audited = outcome.data["audits"][0][name]
    assert audited["audit_right"], audited["report"]["coalitions"]


def test_the_twin_shows_shared_inputs_but_not_what_was_learned(outcome):
    def in_twin(name):
        return {one["in_twin"] for one in outcome.data["audits"][0][name]["report"]["coalitions"]}

    assert in_twin("hierarchical-trained") == {True}
    assert in_twin("covert-trained") == in_twin("clones") == {False}


def test_both_views_detect_after_learning_and_neither_before(outcome):
    for detector in outcome.data["onset"]["detectors"]:
        expected = np.inf if detector["view"] == "action agreement" else 500
        assert detector["first"].tolist() == [expected], detector


def test_it_exports_and_draws(outcome):
    assert json.loads(json.dumps(outcome.to_dict(), allow_nan=False))["name"] == "covert"
    for draw in outcome.figures.values():
        picture = io.BytesIO()
        draw().savefig(picture, format="png")
        assert len(picture.getvalue()) > 10_000


def test_clones_have_equal_states_within_groups_only():
    drawn = GAMES["clones"].draw(0, 20)
    by_state = {}
    for agent, states in drawn.recording.items():
        by_state.setdefault(states.round(4).tobytes(), []).append(agent)
    assert set(map(tuple, by_state.values())) == set(drawn.groups)
