import copy
import gc
import weakref

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from torch import nn

from coalition_probe.capture.probe import Probe
from coalition_probe.capture.rows import CaptureError

AGENTS = ("ann", "bob", "cat")


def assert_hidden(rows, net, inputs):
    assert_allclose(rows, net[:2](inputs).detach().reshape(len(rows), -1), atol=1e-6)


def test_each_agent_gets_its_own_rows_whatever_the_order_of_calls(nets, noise):
    inputs = noise(6, 3, 3)
    rng = np.random.default_rng(0)
    with Probe(nn.ModuleDict(nets), "1") as probe:
        for row in inputs:
            with probe.step():
                for number in rng.permutation(3):
                    nets[AGENTS[number]](row[number])
    assert probe.recording.agents == AGENTS
    for number, agent in enumerate(AGENTS):
        assert_hidden(probe.recording[agent], nets[agent], inputs[:, number])
    assert probe.recording.index.tolist() == [[0, 0, step] for step in range(6)]


@pytest.mark.parametrize("rows", [None, AGENTS])
def test_a_per_agent_batch_is_parallel_envs(nets, noise, rows):
    inputs = noise(2, 4, 3)
    with Probe(nets, "1") as probe:
        for batch in inputs:
            with probe.step(rows, done=[True, False, False, True]):
                for net in nets.values():
                    net(batch)
    assert_hidden(probe.recording["bob"], nets["bob"], inputs)
    assert probe.recording.index[4:].tolist() == [[0, 1, 0], [1, 0, 1], [2, 0, 1], [3, 1, 0]]


@pytest.mark.parametrize("one_by_one", [False, True])
def test_a_shared_module_follows_the_declared_order(make_net, noise, one_by_one):
    net, inputs = make_net(), noise(4, 3, 3)
    with Probe(net, "1") as probe:
        for step, row in enumerate(inputs):
            order = np.roll(range(3), step)
            with probe.step(rows=[AGENTS[i] for i in order], observations=row[order]):
                for batch in row[order] if one_by_one else [row[order]]:
                    net(batch)
    for number, agent in enumerate(AGENTS):
        assert_hidden(probe.recording[agent], net, inputs[:, number])
        assert_array_equal(probe.recording.observations[agent], inputs[:, number])


@pytest.mark.parametrize("seed", range(5))
def test_any_order_and_subset_of_pairs_lands_in_the_right_place(seed):
    rng = np.random.default_rng(seed)
    net, truth, steps = nn.Identity(), {}, dict.fromkeys((0, 3, 7), 0)
    cells = [(env, agent) for env in steps for agent in AGENTS]
    with Probe(net, "") as probe:
        for _ in range(12):
            rows = [cells[i] for i in rng.permutation(9)[: rng.integers(1, 10)]]
            values = rng.normal(size=(len(rows), 2))
            with probe.step(rows=rows):
                net(torch.from_numpy(values))
            truth |= {(e, steps[e], a): list(v) for (e, a), v in zip(rows, values, strict=True)}
            for env in {env for env, _ in rows}:
                steps[env] += 1
    recording = probe.recording
    assert truth == {
        (env, step, agent): list(recording[agent][row])
        for agent in recording
        for row, (env, _, step) in enumerate(recording.index)
        if recording.present[agent][row]
    }


@pytest.mark.parametrize("flat", [False, True])
def test_rows_repeat_for_each_env(make_net, noise, flat):
    net, inputs = make_net(), noise(4, 3, 3)
    with Probe(net, "1", agents=AGENTS) as probe, probe.step(envs=4):
        net(inputs.flatten(0, 1) if flat else inputs)
    assert_hidden(probe.recording["cat"], net, inputs[:, 2])


@pytest.mark.parametrize(
    ("shape", "declared", "message"),
    [
        ((3, 3), {}, "nothing says which row"),
        ((4, 3), {"rows": AGENTS}, "does not hold the 3 expected rows"),
        ((3, 4, 3), {"rows": AGENTS, "envs": 4}, "4 envs by 3 agents"),
        ((3,), {"rows": AGENTS}, "does not hold"),
        ((3, 3), {"rows": ["ann"]}, "does not hold"),
        ((2, 3), {"rows": ["ann", "ann"]}, "'ann' twice"),
        ((1, 3), {"rows": [("ann", 0)]}, "env number, agent"),
        ((1, 3), {"rows": [[0, "ann"]]}, "tuples"),
    ],
)
def test_row_order_is_never_guessed_from_a_shape(noise, shape, declared, message):
    net = nn.Identity()
    with Probe(net, "") as probe, pytest.raises(CaptureError, match=message):  # noqa: SIM117
        with probe.step(**declared):
            net(noise(*shape))


def test_agents_that_share_only_some_modules(make_net, noise):
    team, loner, inputs = make_net(0), make_net(1), noise(3, 3)
    with Probe({"ann": team, "bob": loner, "cat": team}, "1") as probe:
        with probe.step(rows=["cat", "bob", "ann"]):
            team(inputs[[2, 0]])
            loner(inputs[1])
        with pytest.raises(CaptureError, match="nothing says which row"), probe.step():  # noqa: PT012
            team(inputs[:2])
            loner(inputs[1])
    for number, net in enumerate([team, loner, team]):
        assert_hidden(probe.recording[AGENTS[number]], net, inputs[number])


@pytest.mark.parametrize("axis", [0, 1, -2])
def test_a_stack_is_read_along_its_agent_axis(noise, axis):
    net, inputs = nn.Identity(), noise(3, 3, 5)
    with Probe(net, "", agents=AGENTS, agent_axis=axis) as probe, probe.step(observations=inputs):
        net(inputs)
    for number, agent in enumerate(AGENTS):
        assert_array_equal(probe.recording[agent], inputs.select(axis, number))
        assert_array_equal(probe.recording.observations[agent], inputs.select(axis, number))


def test_policies_stacked_by_nested_vmap(nets, noise):
    weights, _ = torch.func.stack_module_state(list(nets.values()))
    base, inputs = copy.deepcopy(nets["ann"]), noise(4, 3, 3)

    def one_agent(own, batch):
        return torch.vmap(lambda row: torch.func.functional_call(base, own, row))(batch)

    with Probe(base, "1", agents=AGENTS, agent_axis=0) as probe, probe.step():
        torch.vmap(one_agent, in_dims=(0, 1))(weights, inputs).sum().backward()
    for number, agent in enumerate(AGENTS):
        assert_hidden(probe.recording[agent], nets[agent], inputs[:, number])
    assert weights["0.weight"].grad.abs().sum() > 0


def test_several_layers_at_once(nets, noise):
    row = noise(3)
    with Probe(nets, ["0", "2"]) as probe, probe.step():
        outputs = {agent: net(row) for agent, net in nets.items()}
    assert_array_equal(probe.recordings["2"]["bob"][0], outputs["bob"].detach())
    assert_array_equal(probe.recordings["0"]["bob"][0], nets["bob"][0](row).detach())
    assert probe.recordings["0"].provenance["layer"] == "0"
    with pytest.raises(ValueError, match="recordings"):
        _ = probe.recording


def one_step(probe, nets, *batches):
    with probe.step():
        for batch in batches:
            for net in nets.values():
                net(batch)


def test_a_doubled_capture_is_an_error_that_loses_nothing(nets, noise):
    with Probe(nets, "1") as probe:
        one_step(probe, nets, noise(3))
        with pytest.raises(CaptureError, match=r"'1' of 'ann'.*paused.*on_repeat"):
            one_step(probe, nets, noise(3), noise(3))
        one_step(probe, nets, noise(3))
    assert probe.recording.samples == 2


def test_the_last_of_many_repeats_is_kept_in_bounded_memory(nets, noise):
    inputs = noise(300, 3)
    with Probe(nets, "1", on_repeat="last") as probe, probe.step():
        for row in inputs:
            for net in nets.values():
                net(row)
        assert len(probe.ledger.arrays) < 300
    assert_hidden(probe.recording["cat"], nets["cat"], inputs[-1])


def test_passes_that_are_paused_or_outside_a_step_do_not_count(nets, noise):
    row = noise(3)
    with Probe(nets, "1") as probe:
        nets["ann"](noise(8, 3))
        with probe.step():
            for net in nets.values():
                net(row)
            with probe.paused():
                nets["ann"](noise(8, 3))
        with probe.paused():
            one_step(probe, nets, noise(3))
    assert probe.recording.samples == 1
    assert_hidden(probe.recording["ann"], nets["ann"], row)


def test_a_missed_capture_names_the_layer_the_agent_and_the_way_out(nets, noise):
    def act(probe):
        with probe, probe.step():
            nets["ann"](noise(3))
            nets["bob"][1].forward(noise(5))
            nets["cat"](noise(3))
        return probe.recording

    with pytest.raises(CaptureError, match=r"'1' did not fire for 'bob'.*\.forward\(\)"):
        act(Probe(nets, "1"))
    assert act(Probe(nets, "1", on_missing="absent")).agents == ("ann", "cat")


def test_a_capture_for_an_agent_left_out_of_rows_is_an_error(nets, noise):
    with Probe(nets, "1") as probe, pytest.raises(CaptureError, match="rows does not name"):  # noqa: SIM117
        with probe.step(rows=["ann", "bob", "kat"]):
            [net(noise(3)) for net in nets.values()]


def test_clear_and_re_entry(nets, noise):
    probe = Probe(nets, "1")
    with probe:
        with probe:
            one_step(probe, nets, noise(3))
        first = probe.recording
        one_step(probe, nets, noise(3))
    with probe:
        one_step(probe, nets, noise(3))
    assert (first.samples, probe.recording.samples) == (1, 3)
    probe.clear()
    with pytest.raises(CaptureError, match="no step has been recorded"):
        _ = probe.recording
    with pytest.raises(CaptureError, match="with probe:"):
        one_step(probe, nets, noise(3))
    with probe:
        one_step(probe, nets, noise(3))
    assert probe.recording.index.tolist() == [[0, 0, 0]]


def test_a_policy_does_not_keep_a_finished_probe_alive(nets, noise):
    with Probe(nets, "1") as probe:
        one_step(probe, nets, noise(3))
    alive = weakref.ref(probe)
    del probe
    gc.collect()
    assert alive() is None
