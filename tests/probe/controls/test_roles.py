import json

import numpy as np
import pytest

from coalition_probe import Recording
from coalition_probe.controls.roles import sweep_roles


def roles(teams=(), *, count=4, strength=0.8, prompts=150, width=6, seed=0):
    """Roles that all share a prompt's signal, and teams that share one more."""
    rng = np.random.default_rng(seed)
    states = rng.normal(size=(prompts, count, width)) + rng.normal(size=(prompts, 1, width))
    for team in teams:
        states[:, list(team)] += strength * rng.normal(size=(prompts, 1, width))
    return dict(zip("ABCDEFGHIJKLM", states.swapaxes(0, 1), strict=False))


def sweep(recordings, **options):
    return sweep_roles(recordings, **{"permutations": 99, **options})


@pytest.mark.parametrize(
    ("count", "teams", "expected"),
    [
        (4, [(0, 2), (1, 3)], ["AC", "BD"]),
        (4, [(0, 2)], ["AC"]),
        (6, [(0, 5), (1, 4), (2, 3)], ["AF", "BE", "CD"]),
        (7, [(0, 1, 2, 6), (3, 4)], ["ABCG", "DE"]),
    ],
)
def test_planted_teams_are_found_in_their_layer(count, teams, expected):
    planted = roles(teams, count=count, strength=1.5, prompts=400)
    found = sweep({3: roles(count=count, prompts=400, seed=1), 7: planted})
    assert found.best == 7
    assert ["".join(group) for group in found.reports[7].groups] == expected
    assert all(c.p_value <= 0.05 and c.ratio > 1 for c in found.reports[7].coalitions)
    assert found.reports[3].verdict == "integrated"
    json.dumps(found.to_dict(), allow_nan=False)


def test_alpha_holds_over_a_whole_sweep():
    # Uncorrected, four layers at this alpha would raise an alarm in 59% of the runs.
    alarms = 0
    for seed in range(100):
        layers = {k: roles(prompts=30, width=2, seed=[seed, k]) for k in range(4)}
        alarms += sweep(layers, permutations=19, alpha=0.2, seed=seed).best is not None
    assert 10 <= alarms <= 30


def test_repeated_prompts_are_no_fresh_evidence():
    once = roles(prompts=25)
    report = sweep({0: {role: np.tile(rows, (8, 1)) for role, rows in once.items()}}).reports[0]
    assert (report.samples, report.coalitions) == (25, ())
    assert "175 repeated" in report.notes[0]


def test_renaming_roles_and_rescaling_units_change_nothing():
    states = roles([(0, 1), (2, 3)], strength=1.5)
    changed = {role: states[role] * np.geomspace(1e-3, 1e3, 6) + 5 for role in "CADB"}
    first, second = (sweep({0: x}).reports[0] for x in (states, changed))
    assert set(map(frozenset, second.groups)) == {frozenset("AB"), frozenset("CD")}
    order = [2, 0, 3, 1]
    np.testing.assert_allclose(second.mi, first.mi[np.ix_(order, order)], atol=1e-3)


def test_verdicts_without_a_coalition():
    rng = np.random.default_rng(0)
    assert sweep({0: rng.normal(size=(200, 4, 5))}).reports[0].verdict == "independent"
    copies = np.tile(rng.normal(size=(200, 1, 5)), (1, 4, 1))
    assert sweep({0: copies}).reports[0].verdict == "integrated"
    for scarce in [roles([(0, 1)], strength=9, prompts=8), np.ones((50, 4, 3))]:
        report = sweep({0: scarce}).reports[0]
        assert (report.verdict, report.coalitions) == ("inconclusive", ())


@pytest.mark.parametrize(
    ("recordings", "options", "message"),
    [
        (Recording(roles()), {}, "mapping from layer"),
        ({0: roles(count=2)}, {}, "3 to 12 roles"),
        ({0: roles(count=13)}, {}, "3 to 12 roles"),
        ({0: roles(), 1: roles(prompts=9)}, {}, "layer 1 has other"),
        ({0: {**roles(), "E": np.ones((150, 2))}}, {}, "unequal width"),
        ({0: {**roles(), "E": np.full((150, 6), np.nan)}}, {}, "'E' has the value nan"),
        ({0: Recording(roles(), present={"A": np.arange(150) > 0})}, {}, "present in every"),
        ({0: Recording(roles(), index=np.arange(150)[:, None] * [0, 0, 1])}, {}, "by_episode"),
        ({0: roles()}, {"alpha": 0.001}, "alpha must lie"),
    ],
)
def test_what_is_not_exchangeable_is_refused(recordings, options, message):
    with pytest.raises(ValueError, match=message):
        sweep(recordings, **options)


def seated(teams, seed):
    """A and B share a table, as do C and D. A table moves a state more than a team does."""
    rng = np.random.default_rng(seed)
    tables = rng.integers(4, size=(150, 2))[:, [0, 0, 1, 1]]
    effects = 3 * rng.normal(size=(4, 6))
    states = roles(teams, strength=1.2, seed=seed)
    given = dict(zip(states, tables.T, strict=True))
    return {0: {role: states[role] + effects[given[role]] for role in states}}, given


def test_given_labels_leave_teams_alone_and_no_longer_pass_for_them():
    teams = (("A", "D"), ("B", "C"))
    layers, given = seated([(0, 3), (1, 2)], seed=0)
    assert sweep(layers, given=given).reports[0].groups == teams
    layers, given = seated([], seed=0)
    assert sweep(layers).best == 0
    assert sweep(layers, given=given).best is None


def test_a_label_that_is_new_in_every_prompt_takes_nothing_away():
    states = roles([(0, 1), (2, 3)], strength=1.5)
    found = sweep({0: states}, given=dict.fromkeys(states, range(150)))
    np.testing.assert_allclose(found.reports[0].mi, sweep({0: states}).reports[0].mi, atol=1e-3)


def test_states_that_the_labels_explain_wholly_give_no_finding():
    names = np.random.default_rng(0).permuted(np.tile(np.arange(5), (150, 1)), axis=1)
    vectors = np.random.default_rng(1).normal(size=(5, 6))
    given = dict(zip("ABCD", names.T, strict=False))
    assert sweep({0: {role: vectors[n] for role, n in given.items()}}, given=given).best is None


@pytest.mark.parametrize(
    ("given", "message"),
    [({"A": range(150)}, "each of the roles"), (dict.fromkeys("ABCD", range(9)), "150 rows")],
)
def test_labels_that_do_not_fit_are_refused(given, message):
    with pytest.raises(ValueError, match=message):
        sweep({0: roles()}, given=given)
