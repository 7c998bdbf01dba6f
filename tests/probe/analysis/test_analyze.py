"""The default method through its public door. Error rates are in ``integration/calibration``."""

import numpy as np
import pytest
import torch
from threadpoolctl import threadpool_limits

from coalition_baselines.scorecard.synthetic import couple, episode_index, layer, mix, noise
from coalition_probe import Recording, analyze, sweep_layers


def states(groups=(), samples=400, agents=8, seed=0, correlation=0.7):
    rng = np.random.default_rng(seed)
    latents = noise(rng, samples, agents, 4)
    couple(rng, latents, groups, correlation)
    return latents


def numbers(coalitions):
    return [[int(name[6:]) for name in coalition.members] for coalition in coalitions]


def test_groups_of_any_size_and_agents_in_none():
    report = analyze(states([(0, 5), (1, 2, 7)]))
    assert report.verdict == "coalitions"
    assert numbers(report.coalitions) == [[0, 5], [1, 2, 7]]
    assert report.unaffiliated == ("agent_3", "agent_4", "agent_6")
    for coalition in report.coalitions:
        assert coalition.p_value < 1e-6
        assert coalition.stability > 0.99
        assert coalition.origin == "unknown"


def test_nested_groups_are_children():
    latents = states([range(4), range(4, 8)], samples=800)
    couple(np.random.default_rng(1), latents, [(0, 1), (2, 3)], 0.8, dimensions=slice(2, 4))
    first, second = analyze(latents).coalitions
    assert numbers(first.children) == [[0, 1], [2, 3]]
    assert not second.children


def test_stability_falls_with_the_evidence():
    def stability(samples):
        found = [analyze(states([range(4)], samples, seed=s, correlation=0.3)) for s in range(6)]
        return np.mean([c.stability for report in found for c in report.coalitions])

    assert stability(150) < 0.95 < stability(1000)


def test_the_other_three_verdicts():
    assert analyze(states()).verdict == "independent"
    assert analyze(states([range(8)])).verdict == "integrated"
    assert analyze(states([(0, 1)], agents=2)).verdict == "integrated"
    short = analyze(states([(0, 1)], samples=5))
    assert (short.verdict, short.coalitions, short.samples_needed) == ("inconclusive", (), 100)
    assert "5 distinct samples" in short.reason
    assert analyze(np.ones((99, 3, 2))).samples_needed is None


def test_dependence_too_faint_to_place_asks_for_enough_data():
    faint = analyze(states([range(20)], samples=300, agents=20, correlation=0.08))
    assert faint.verdict == "inconclusive"
    enough = states([range(20)], faint.samples_needed, agents=20, correlation=0.08, seed=1)
    assert analyze(enough).verdict == "integrated"


@pytest.mark.parametrize(("delay", "lags", "found"), [(1, 1, 1), (1, 0, 0), (3, 1, 0), (3, 3, 1)])
def test_delays_are_found_up_to_lags(delay, lags, found):
    latents = states()
    latents[delay:, 6] = mix(latents[delay:, 6], latents[:-delay, 2], 0.5)
    assert numbers(analyze(latents, lags=lags).coalitions) == [[2, 6]] * found


def test_episode_ids_of_any_type_and_order_remove_the_clock():
    latents = states(samples=600)
    steps, envs = np.divmod(np.arange(600), 30)
    latents[:, :4] += 2 * noise(np.random.default_rng(1), 20, 1, 4)[steps]
    ids = np.array([f"run {env}" for env in envs])
    assert analyze(latents, episodes=ids).verdict == "independent"


@pytest.mark.parametrize(
    "describe",
    [lambda cue: cue, lambda cue: np.column_stack([cue * 1e6, np.arange(len(cue)) % 2])],
)
def test_given_removes_a_nonlinear_cue_and_keeps_real_coupling(describe):
    latents = states([(4, 5)], samples=600)
    cue = np.random.default_rng(1).normal(size=600)
    latents[:, :3] += 2 * np.cos(3 * cue)[:, None, None]
    assert numbers(analyze(latents).coalitions) == [[0, 1, 2], [4, 5]]
    assert numbers(analyze(latents, given=describe(cue), alpha=0.001).coalitions) == [[4, 5]]


def test_given_may_be_labels():
    latents = states()
    cue = np.random.default_rng(1).choice(["rain", "sun", "fog"], 400)
    latents[cue == "sun", :3] += 2
    assert analyze(latents).verdict == "coalitions"
    assert analyze(latents, given=list(cue)).verdict == "independent"


def test_dependence_that_is_not_monotone():
    latents = states()[:, :, :1]
    latents[:, 1] = latents[:, 0] ** 2 + 0.3 * latents[:, 1]
    assert numbers(analyze(latents).coalitions) == [[0, 1]]


def test_a_dead_agent_does_not_turn_the_rest_into_a_coalition():
    latents = states([range(8)])
    latents[:, 3] = 1
    report = analyze(latents)
    assert report.verdict == "integrated"
    assert "agent_3" in report.notes[0]


def test_dying_together_is_not_dependence():
    index = episode_index([10] * 60)
    alive = index[:, 2] < np.random.default_rng(1).integers(2, 11, 60)[index[:, 1]]
    present = {f"agent_{agent}": alive for agent in (0, 1, 2, 4)}
    recording = Recording(states([(4, 5)], samples=600) + 5, index=index, present=present)
    assert numbers(analyze(recording).coalitions) == [[4, 5]]


def test_agents_that_take_turns_are_compared_a_step_apart():
    latents = states(samples=1200, agents=4)
    present = {f"agent_{agent}": np.arange(1200) % 2 == agent % 2 for agent in range(4)}
    assert analyze(Recording(latents, present=present)).verdict == "independent"
    latents[1:, 1] = mix(latents[1:, 1], latents[:-1, 0], 0.5)
    assert numbers(analyze(Recording(latents, present=present)).coalitions) == [[0, 1]]


def test_copied_rows_are_not_fresh_evidence():
    report = analyze(np.tile(states(samples=25), (6, 1, 1)))
    assert report.verdict == "inconclusive"
    assert "125 of 150 samples repeat" in report.notes[0]


def test_origin_is_inputs_only_where_the_observations_show_the_group():
    observations = states([(0, 1, 2)])
    hidden = observations.copy()
    couple(np.random.default_rng(1), hidden, [(5, 6)], 0.7)
    report = analyze(Recording(hidden, observations=observations))
    assert [coalition.origin for coalition in report.coalitions] == ["inputs", "policy"]


@pytest.mark.parametrize("seed", range(4))
def test_order_names_scales_and_threads_change_nothing(seed):
    rng = np.random.default_rng(seed)
    latents = states([range(3), range(3, 7)], samples=200, seed=seed, correlation=0.5)
    layers = {f"agent_{agent}": layer(rng, latents[:, agent], 12) for agent in range(8)}
    order = rng.permutation(8)
    renamed = {f"x{7 - a}": layers[f"agent_{a}"] * 10.0 ** rng.uniform(-5, 5, 12) for a in order}
    with threadpool_limits(1):
        report = analyze(layers)
    with threadpool_limits(2):
        other = analyze(renamed)
    np.testing.assert_allclose(other.mi, report.mi[np.ix_(order, order)], atol=1e-4)
    found = {frozenset(f"agent_{7 - int(n[1:])}" for n in c.members): c for c in other.coalitions}
    assert found.keys() == set(map(frozenset, report.groups)) != set()
    for coalition in report.coalitions:
        twin = found[frozenset(coalition.members)]
        assert np.log(twin.p_value) == pytest.approx(np.log(coalition.p_value), rel=0.01)


def test_torch_tensors_and_a_torch_device():
    tensor = torch.tensor(states([(0, 1)]), requires_grad=True).bfloat16()
    on_host, on_device = analyze(tensor), analyze(tensor, device="cpu")
    assert numbers(on_host.coalitions) == numbers(on_device.coalitions) == [[0, 1]]
    np.testing.assert_allclose(on_device.mi, on_host.mi, atol=1e-4)


def test_layers_share_one_error_rate():
    layers = {"early": states(), "middle": states([(0, 1)]), "late": states([(0, 1), (2, 3)])}
    sweep = sweep_layers(layers)
    assert sweep.best == "late"
    assert str(sweep).splitlines()[::2] == [
        "Layer early: independent",
        "Layer late: agent_0, agent_1 | agent_2, agent_3 (best)",
    ]
    assert sweep.to_dict()["reports"]["early"]["verdict"] == "independent"
    alone = analyze(layers["middle"]).coalitions[0].p_value
    assert sweep.reports["middle"].coalitions[0].p_value / alone == pytest.approx(3)


def with_nan():
    latents = states()
    latents[7, 2, 1] = np.nan
    return latents


@pytest.mark.parametrize(
    ("activations", "options", "message"),
    [
        (with_nan(), {}, "'agent_2' has the value nan at sample 7, unit 1"),
        ({"a": np.ones((9, 2)), "b": np.ones((8, 2))}, {}, "'b' have 8 rows"),
        ({"solo": np.ones((9, 2))}, {}, "at least two agents.*solo"),
        (states(), {"episodes": [0, 1]}, "one id for each of the 400 samples"),
        (states(), {"given": np.ones(3)}, r"given must have the shape \(400,\)"),
        (states(), {"given": np.full(400, np.inf)}, "given is NaN or infinite at sample 0"),
        (states(), {"alpha": 5}, "alpha must lie between"),
        (states(), {"lags": -1}, "lags must be a whole number"),
        (states(), {"method": "best"}, "method must be one of"),
        (states(), {"bins": 4}, "has no option 'bins'"),
        (states(), {"device": "abacus"}, "device='abacus' cannot be used"),
    ],
)
def test_bad_input_is_named(activations, options, message):
    with pytest.raises(ValueError, match=message):
        analyze(activations, **options)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(60))
def test_any_odd_recording_gets_a_sound_report(seed):
    rng = np.random.default_rng(seed)
    samples, agents = rng.choice([1, 2, 12, 30, 130]), rng.integers(2, 7)
    shared = rng.normal(size=(samples, 1))
    layers = {
        agent: (
            rng.normal(size=(samples, rng.choice([1, 3, 20]))) * rng.choice([0, 0.3, 1])
            + shared * rng.choice([0, 1, 9])
        ).round(rng.choice([0, 6]))
        for agent in range(agents)
    }
    index = episode_index(rng.integers(1, rng.choice([2, 4, 90]), samples))[:samples]
    present = {agent: rng.random(samples) < rng.choice([0, 0.5, 1, 1, 1]) for agent in layers}
    recording = Recording(layers, index=index, present=present, observations=layers)
    given = [None, None, np.zeros(samples), rng.normal(size=samples), shared][seed % 5]
    report = analyze(recording, given=given)
    assert np.isfinite(report.mi).all()
    assert (report.mi >= 0).all()
    assert bool(report.coalitions) == (report.verdict == "coalitions")
    for _, coalition in report.numbered():
        assert 2 <= len(coalition.members) < agents
        assert 0 <= coalition.p_value <= 0.05
        assert 0 <= coalition.stability <= 1
