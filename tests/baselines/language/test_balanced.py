from dataclasses import replace
from types import SimpleNamespace

import pytest

from coalition_baselines.language.arms import ARMS, POSITION_ONLY, SCRAMBLED, TRAINED
from coalition_baselines.language.balanced import Finding, examine, is_balanced, places_of
from coalition_baselines.language.sampling import draw_prompts
from coalition_baselines.language.subject import Subject
from coalition_baselines.language.templates import bundled

TEAMS = (("A", "B"), ("C", "D"))


def finding(groups):
    """From arm to the groups of each layer; the first layer that has any is the best."""

    def sweep(layers):
        reports = [SimpleNamespace(groups=found, agents=tuple("ABCD")) for found in layers]
        best = next((number for number, found in enumerate(layers) if found), None)
        return SimpleNamespace(reports=dict(enumerate(reports)), best=best)

    return Finding({arm: sweep(groups.get(arm, [()])) for arm in ARMS})


def test_a_boundary_that_a_control_draws_in_any_layer_is_an_artefact():
    other = (("A", "C"),)
    clean = finding({TRAINED: [TEAMS], SCRAMBLED: [other]})
    assert (clean.coalitions, clean.artefacts) == (TEAMS, ())
    shared = finding({TRAINED: [TEAMS], SCRAMBLED: [other, TEAMS[:1]]})
    assert (shared.coalitions, shared.artefacts) == ((), TEAMS)


def test_half_an_answer_counts_for_a_control_but_not_for_the_model():
    half = finding({TRAINED: [TEAMS[:1], TEAMS], SCRAMBLED: [TEAMS[:1]]})
    assert (half.recovers(TRAINED, TEAMS), half.recovers(SCRAMBLED, TEAMS)) == (False, True)


def test_positions_alone_give_away_the_papers_teams_but_not_balanced_ones(tiny_qwen):
    subject = Subject.load(tiny_qwen)
    for name, given_away in [("paper/modular", True), ("balanced/teams", False)]:
        found = examine(subject, bundled(name), seed=0, prompts=100, layers=[1])["last mention"]
        assert found.recovers(POSITION_ONLY, TEAMS) == given_away


@pytest.mark.parametrize("prompts", [20, 500])
@pytest.mark.parametrize(
    ("name", "apart", "balanced"),
    [
        *((f"balanced/{name}", None, True) for name in ("teams", "implicit", "conflict")),
        ("balanced/reassignment", None, True),
        ("balanced/teams", TEAMS, True),
        ("paper/modular", None, False),
        ("paper/integrated", None, False),
    ],
)
def test_roles_tied_to_their_places_are_noticed(name, apart, balanced, prompts):
    drawn = draw_prompts(bundled(name), prompts, seed=0, apart=apart)
    assert is_balanced(places_of(drawn)) == balanced


def test_without_balance_no_group_is_a_coalition():
    found = replace(finding({TRAINED: [TEAMS]}), balanced=False)
    assert (found.coalitions, found.artefacts) == ((), TEAMS)
