import json

import numpy as np
import pytest
from gymnasium import spaces

from coalition_baselines.learners import probe_for
from coalition_baselines.scorecard.games import hierarchical
from coalition_probe import Recorder
from coalition_probe.controls.audit import audit
from coalition_probe.controls.replay import ReplayError

QUICK = {"n_episodes": 60, "n_replayed": 12}
MUTUAL_PAIR = np.zeros((5, 5))
MUTUAL_PAIR[0, 1] = MUTUAL_PAIR[1, 0] = 1


def causes(report):
    return {"".join(coalition.members): coalition.cause for _, coalition in report.numbered()}


def test_three_causes_in_one_population(wires):
    """a and b talk, c and d are shown one cue, e and f read a public screen alike."""
    wiring = np.zeros((8, 8))
    wiring[:2, :2] = MUTUAL_PAIR[:2, :2]
    pixel = {"a": 0, "b": 1, "c": 2, "d": 3, "e": 4, "f": 4, "g": 5, "h": 6}

    class Screen(wires):
        def observe(self, agents):
            seen, screen = super().observe(agents), self.rng.standard_normal(7)
            seen["d"][0] = seen["c"][0]
            return {agent: np.r_[seen[agent], screen] for agent in agents}

    recorder = Recorder()

    def act(observations):
        recorder.add(
            {agent: seen[[0, 1, 2 + pixel[agent]]] for agent, seen in observations.items()}
        )
        return {agent: seen[:1] for agent, seen in observations.items()}

    report = audit(
        lambda: Screen(wiring), lambda seed: act, recorder, n_episodes=100, n_replayed=12
    )
    assert causes(report) == {"ab": "interacting", "cd": "shared-input", "ef": "alike-policies"}
    assert report.influence.edges == [("a", "b"), ("b", "a")]
    assert report.twin is None


def test_a_one_step_game_has_shared_input_at_every_level_and_in_its_twin():
    cast = hierarchical(0, trained=False)
    report = audit(cast.make_env, cast.policy.make_policy, probe_for(cast.policy), n_episodes=150)
    truth = cast.game.structure()
    assert causes(report) == {"".join(x): "shared-input" for x in truth.groups + truth.pairs}
    assert all(coalition.in_twin for _, coalition in report.numbered())
    assert not report.influence.matrix.any()
    assert "one step" in report.notes[-1]
    exported = json.loads(report.to_json())
    assert exported["coalitions"][0]["children"][0]["cause"] == "shared-input"
    assert "cause=shared-input" in str(report)


def test_recurrent_agents_that_talk(wires, recurrent):
    team = recurrent("abcde")
    report = audit(lambda: wires(3 * MUTUAL_PAIR), team.make_policy, team.probe, **QUICK)
    assert causes(report) == {"ab": "interacting"}
    assert report.coalitions[0].influence_p_value < 0.01
    assert report.twin.samples == report.samples == 240


def test_by_default_it_plays_until_there_are_enough_steps(wires, echoes):
    report = audit(lambda: wires(np.zeros((3, 3)), 30), *echoes("abc"), n_replayed=2)
    assert (report.verdict, report.samples) == ("independent", 34 * 30)
    assert (report.settings["n_episodes"], len(report.influence.effects)) == (34, 2)


def test_options_reach_the_analysis_and_what_it_misses_is_noted(wires, echoes):
    report = audit(lambda: wires(MUTUAL_PAIR), *echoes("abcde"), lags=0, max_steps=3, **QUICK)
    assert (report.groups, report.settings["lags"], report.twin.settings["lags"]) == ((), 0, 0)
    assert "max_steps=3 in 60 episodes" in report.notes[-2]
    assert "2 edges outside any coalition" in report.notes[-1]


@pytest.fixture
def cued(wires):
    class Cue(wires):
        def observe(self, agents):
            seen, cue = super().observe(agents), self.rng.integers(3)
            seen["a"][1] = seen["b"][1] = cue
            return seen

    return Cue


def test_context_is_a_function_of_the_recording(cued, echoes):
    arguments = lambda: cued(np.zeros((4, 4))), *echoes("abcd")
    assert causes(audit(*arguments, **QUICK)) == {"ab": "shared-input"}
    given_cue = audit(*arguments, given=lambda run: run.observations["a"][:, 1], **QUICK)
    assert given_cue.verdict == "independent"


def test_the_papers_method_gets_causes_too(cued, echoes):
    report = audit(lambda: cued(np.zeros((4, 4))), *echoes("abcd"), method="paper", **QUICK)
    assert causes(report)["ab"] == "shared-input"


def test_infinite_observations_still_show_a_shared_input(cued, echoes):
    class RangeFinder(cued):
        def observe(self, agents):
            seen = super().observe(agents)
            return {agent: np.r_[x, np.inf if x[0] > 0 else 1] for agent, x in seen.items()}

    policy = echoes("abcd", view=lambda seen: seen[:2])
    report = audit(lambda: RangeFinder(np.zeros((4, 4))), *policy, **QUICK)
    assert causes(report) == {"ab": "shared-input"}


def test_without_observations_the_twin_decides_or_nothing_does(cued, echoes):
    class Unflattenable(cued):
        def observation_space(self, agent):
            return spaces.Sequence(spaces.Box(-9, 9, ()))

        def observe(self, agents):
            return {agent: tuple(seen) for agent, seen in super().observe(agents).items()}

    make_env, recorder = lambda: Unflattenable(np.zeros((4, 4))), Recorder()
    assert causes(audit(make_env, *echoes("abcd"), **QUICK)) == {"ab": "shared-input"}

    def act(observations):
        recorder.add(observations)
        return dict.fromkeys(observations, 0.0)

    report = audit(make_env, lambda seed: act, recorder, **QUICK)
    assert causes(report) == {"ab": None}
    assert "could not be recorded" in report.notes[-1]


def test_an_env_that_does_not_replay_is_refused(wires, echoes):
    stray = np.random.default_rng(0)
    with pytest.raises(ReplayError, match="env does not replay"):
        audit(
            lambda: wires(MUTUAL_PAIR, flaw=lambda env: stray.normal()), *echoes("abcde"), **QUICK
        )


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"episodes": 10}, "n_episodes"),
        ({"given": np.zeros(9)}, "function of the recording"),
        ({"n_replayed": 1}, "n_replayed"),
        ({"n_episodes": 0}, "n_episodes"),
        ({"lag": 2}, "no option 'lag'"),
        ({"method": "best"}, "method"),
    ],
)
def test_bad_arguments_are_refused_before_any_play(echoes, wrong, message):
    with pytest.raises((TypeError, ValueError), match=message):
        audit(lambda: pytest.fail("an env was made"), *echoes("ab"), **wrong)
