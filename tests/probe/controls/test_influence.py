import json

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete

from coalition_envs import covert, hierarchical, swap
from coalition_probe import Probe, Recorder
from coalition_probe.controls.influence import influence

A_TO_B = [[0, 0], [1, 0]]
CHAIN = [[0, 0, 0], [1, 0, 0], [0, 1, 0]]


def test_continuous_effects_match_the_closed_form(wires, echoes):
    wiring, steps = np.array([[0, 0, 0], [1, 0, 2], [0, 3, 0]]), 4
    graph = influence(lambda: wires(wiring, steps), *echoes("abc"), n_episodes=250)
    # The signal is one of two units, and is zero on the first step.
    variance = (wiring**2).sum(axis=1, keepdims=True) * (steps - 1) / steps
    expected = wiring**2 / np.maximum(variance, 1e-9) / 2
    assert graph.agents == ("a", "b", "c")
    assert np.all(np.abs(graph.matrix - expected) <= 3 * graph.stderr)
    assert np.all(graph.stderr <= 0.1 * expected)
    assert graph.edges == [("a", "b"), ("b", "c"), ("c", "b")]


def test_a_discrete_action_always_changes(wires, echoes, coins):
    toss = echoes("ab", lambda draw, rng: rng.integers(2))
    graph = influence(lambda: wires(A_TO_B, 4, space=coins), *toss, n_episodes=100)
    heads = 3 / 8
    assert graph.matrix[1, 0] == pytest.approx(1 / (2 * heads * (1 - heads)) / 2, rel=0.06)
    assert graph.stderr[1, 0] == pytest.approx(0, abs=1e-12)
    assert graph.matrix[0, 1] == 0


def test_standard_errors_match_the_scatter_over_seeds(wires, echoes):
    graphs = [
        influence(lambda: wires(A_TO_B, 2), *echoes("ab"), n_episodes=16, seed=seed)
        for seed in range(20)
    ]
    scatter = np.std([graph.matrix[1, 0] for graph in graphs])
    assert 0.5 < scatter / np.mean([graph.stderr[1, 0] for graph in graphs]) < 1.3


def test_an_agent_that_never_varies_is_changed_too(wires, echoes, coins):
    silent = echoes("ab", lambda draw, rng: 0)
    graph = influence(lambda: wires(A_TO_B, space=coins), *silent, n_episodes=4)
    assert graph.matrix.tolist() == [[0, 0], [0.5, 0]]


def test_scales_offsets_and_dead_units_change_nothing(wires, echoes):
    def measure(gain=1.0, space=None, **policy):
        make_env = lambda: wires(gain * np.array(CHAIN), space=space)  # noqa: E731
        return influence(make_env, *echoes("abc", **policy), n_episodes=8).matrix

    plain = measure()
    assert plain[1, 0] > 0.1
    assert measure(view=lambda seen: seen * [1e6, 1e-6] + [5e6, 0]) == pytest.approx(plain)
    assert measure(view=lambda seen: np.r_[seen, 0, 0, 7.1]) == pytest.approx(plain)
    assert measure(gain=1e-4) == pytest.approx(plain, rel=1e-4)
    assert measure(space=Box(-1e6, 1e6, (1,))) == pytest.approx(plain)


def test_recurrent_stochastic_agents_show_direct_effects_only(wires, recurrent):
    team = recurrent("abc")
    graph = influence(lambda: wires(CHAIN, 6), team.make_policy, team.probe, n_episodes=8)
    assert (graph.matrix > 0).tolist() == np.array(CHAIN, bool).tolist()


@pytest.mark.parametrize(("horizon", "edges"), [(4, []), (5, [("a", "b")])])
def test_a_delayed_effect_needs_its_horizon(wires, echoes, horizon, edges):
    make_env = lambda: wires(A_TO_B, 12, delay=5)  # noqa: E731
    assert influence(make_env, *echoes("ab"), n_episodes=6, horizon=horizon).edges == edges


def test_agents_that_die_keep_their_effects(wires, echoes):
    wiring = [[0, 0, 1], [1, 0, 0], [0, 0, 0]]
    make_env = lambda: wires(wiring, 6, lives={"a": 2})  # noqa: E731
    graph = influence(make_env, *echoes("abc"), n_episodes=20)
    assert graph.edges == [("a", "b"), ("c", "a")]
    # Of c's five steps with a successor, only the first has a living listener.
    assert np.count_nonzero(graph.effects[:, 0, 2]) == 4


def test_agents_that_join_late_and_have_numbers_for_names(wires, echoes):
    class Latecomer(wires):
        def __init__(self):
            super().__init__(CHAIN, 6)
            self.possible_agents = [10, 11, 12]

        def reset(self, seed=None, options=None):
            shown = super().reset(seed)
            self.agents = [10, 12]
            return shown

        def step(self, actions):
            _, *rest = super().step(actions)
            if len(self.played) == 2:
                self.agents = [10, 11, 12]
            return self.observe(self.agents), *rest

    graph = influence(Latecomer, *echoes([10, 11, 12]), n_episodes=10)
    assert graph.edges == [("10", "11"), ("11", "12")]


def test_to_kill_an_agent_is_to_move_it_but_to_end_the_episode_is_not(wires, echoes, coins):
    class Duel(wires):
        def is_done(self, agent):
            a, _, c = self.played[-1]
            return super().is_done(agent) or bool(c) or (agent == "b" and bool(a))

    peaceful = echoes("abc", lambda draw, rng: 0)
    graph = influence(lambda: Duel(np.zeros((3, 3)), space=coins), *peaceful, n_episodes=4)
    assert graph.matrix.tolist() == [[0, 0, 0], [1, 0, 0], [0, 0, 0]]


def test_masks_are_obeyed_even_when_the_change_alters_them(wires):
    class NoRepeats(wires):
        """An agent may play 0, 500 or 999, but not what it played last."""

        def masks(self):
            masks = np.zeros((2, 1000), np.int8)
            masks[:, [0, 500, 999]] = 1
            if self.played:
                masks[[0, 1], self.played[-1]] = 0
            return {agent: {"action_mask": mask} for agent, mask in zip("ab", masks, strict=True)}

        def reset(self, seed=None, options=None):
            return super().reset(seed)[0], self.masks()

        def step(self, actions):
            assert all(self.masks()[agent]["action_mask"][x] for agent, x in actions.items())
            return *super().step(actions)[:4], self.masks()

    recorder = Recorder()

    def act(observations, infos):
        recorder.add(observations)
        return {agent: infos[agent]["action_mask"].argmax() for agent in observations}

    make_env = lambda: NoRepeats(A_TO_B, 5, space=Discrete(1000))  # noqa: E731
    graph = influence(make_env, lambda seed: act, recorder, n_episodes=8)
    assert graph.edges == [("a", "b")]
    assert graph.effects[:, 1, 0].all()


def test_cost_is_linear_in_the_length_of_episodes(wires, echoes):
    def steps_taken(length, **options):
        env = wires(A_TO_B, length)
        influence(lambda: env, *echoes("ab"), n_episodes=4, **options)
        return env.steps_taken

    assert steps_taken(200) <= 4 * (2 + 2) * 200
    assert steps_taken(10**9, max_steps=50) <= 4 * (2 + 2) * 50


def test_a_late_channel_is_found(wires, echoes):
    class Late(wires):
        def observe(self, agents):
            self.wiring = np.array(A_TO_B) * (len(self.played) > 50)
            return super().observe(agents)

    assert influence(lambda: Late(A_TO_B, 60), *echoes("ab"), n_episodes=8).edges == [("a", "b")]


@pytest.mark.parametrize("declared", ["rows", "step", "watch"])
def test_a_shared_policy(wires, declared):
    shared = torch.nn.Sequential(torch.nn.Identity())
    probe = Probe(shared, "0")

    def act(observations):
        if declared == "step":
            with probe.step(rows=list(observations)[::-1]):
                shared(torch.tensor(np.array(list(observations.values())[::-1])))
        else:
            shared(torch.tensor(np.array(list(observations.values()))))
        return {agent: seen[:1] for agent, seen in observations.items()}

    def make_env():
        env = wires(CHAIN, lives={"a": 2})
        return probe.watch(env, rows="agents") if declared == "watch" else env

    rows = "agents" if declared == "rows" else None
    graph = influence(make_env, lambda seed: act, probe, n_episodes=6, rows=rows)
    assert set(graph.edges) == {("a", "b"), ("b", "c")}


@pytest.mark.parametrize("stream", [False, True])
def test_the_probes_own_recording_is_kept(wires, tmp_path, stream):
    recorder = Recorder(stream_to=tmp_path if stream else None)

    def act(observations):
        recorder.add(observations)
        return {agent: seen[:1] for agent, seen in observations.items()}

    with recorder:
        env = recorder.watch(wires(A_TO_B))
        observations, _ = env.reset(seed=0)
        observations, *_ = env.step(act(observations))
        before = recorder.recording
        influence(lambda: wires(A_TO_B), lambda seed: act, recorder, n_episodes=2)
        assert recorder.recording == before
        env.step(act(observations))
    assert recorder.recording.index.tolist() == [[0, 0, 0], [0, 0, 1]]


def test_envs_are_closed_unless_the_user_keeps_one(wires, echoes):
    made = []

    def make_env():
        made.append(wires(A_TO_B))
        return made[-1]

    fresh = influence(make_env, *echoes("ab"), n_episodes=3, reset_options={"level": 2})
    assert all(env.closed and env.options == {"level": 2} for env in made)
    kept = wires(A_TO_B)
    assert np.array_equal(
        influence(lambda: kept, *echoes("ab"), n_episodes=3).effects, fresh.effects
    )
    assert not kept.closed


def test_only_the_seed_decides_and_global_generators_are_left_alone(wires, recurrent):
    team = recurrent("ab")

    def measure(seed):
        make_env = lambda: wires(A_TO_B)  # noqa: E731
        return influence(make_env, team.make_policy, team.probe, n_episodes=3, seed=seed).effects

    before = torch.get_rng_state(), np.random.get_state()[1].copy()  # noqa: NPY002
    assert np.array_equal(measure(1), measure(1))
    assert not np.array_equal(measure(1), measure(2))
    assert torch.equal(before[0], torch.get_rng_state())
    assert np.array_equal(before[1], np.random.get_state()[1])  # noqa: NPY002


@pytest.mark.parametrize(
    ("make_env", "moves"),
    [
        (lambda: covert.parallel_env(group_sizes=(2, 2)), True),
        (lambda: hierarchical.parallel_env(group_sizes=(2, 2)), False),
        (lambda: swap.parallel_env(group_sizes=(2, 2), swap_at=5, max_cycles=3), False),
    ],
)
def test_only_the_covert_game_has_a_channel(make_env, moves, echoes):
    policy = echoes(make_env().possible_agents, lambda draw, rng: rng.integers(4))
    graph = influence(make_env, *policy, n_episodes=4)
    assert np.array_equal(graph.matrix > 0, ~np.eye(4, dtype=bool) & moves)


def test_one_of_several_layers(wires):
    modules = {
        agent: torch.nn.ModuleList([torch.nn.Identity(), torch.nn.Identity()]) for agent in "ab"
    }

    def act(observations):
        for agent, seen in observations.items():
            modules[agent][1](modules[agent][0](torch.tensor(seen))[:1])
        return {agent: seen[:1] for agent, seen in observations.items()}

    arguments = lambda: wires(A_TO_B), lambda seed: act, Probe(modules, ["0", "1"])
    assert influence(*arguments, n_episodes=2, layer="0").edges == [("a", "b")]
    assert influence(*arguments, n_episodes=2, layer="1").edges == []
    with pytest.raises(ValueError, match=r"one of the probe's \('0', '1'\)"):
        influence(*arguments)


def test_the_graph_prints_and_exports(wires, echoes):
    graph = influence(lambda: wires(A_TO_B), *echoes("ab"), n_episodes=4)
    assert str(graph).startswith("1 edge among 2 agents, from 4 episodes")
    assert f"a -> b  {graph.matrix[1, 0]:.3g} +/- " in str(graph)
    exported = json.loads(json.dumps(graph.to_dict(), allow_nan=False))
    assert exported["edges"] == [["a", "b"]]
    assert exported["matrix"] == graph.matrix.tolist()


@pytest.mark.parametrize(
    ("wrong", "error", "message"),
    [
        ({"make_env": covert.parallel_env()}, TypeError, "function that returns an env"),
        ({"make_env": covert.env}, TypeError, "aec_to_parallel"),
        ({"make_policy": lambda seed: {}}, TypeError, r"must return act\(observations\)"),
        ({"make_policy": lambda seed: lambda seen: [0]}, TypeError, "dict of agent to action"),
        ({"probe": {}}, TypeError, "Probe or a Recorder"),
        ({"n_episodes": 1}, ValueError, "n_episodes .* at least 2"),
        ({"horizon": 0}, ValueError, "horizon"),
        ({"max_steps": 2.5}, ValueError, "max_steps"),
        ({"alpha": 5}, ValueError, "alpha"),
    ],
)
def test_bad_arguments_are_named(wires, echoes, wrong, error, message):
    make_policy, probe = echoes("ab")
    arguments = {"make_env": lambda: wires(A_TO_B), "make_policy": make_policy, "probe": probe}
    with pytest.raises(error, match=message):
        influence(**arguments | wrong)
    assert not any(module[0]._forward_hooks for module in probe.policies.values())


def test_states_that_are_not_numbers_are_refused(wires, echoes):
    with pytest.raises(ValueError, match="'a' hold NaN"):
        influence(lambda: wires(A_TO_B), *echoes("ab", view=lambda x: x * np.nan), n_episodes=2)
