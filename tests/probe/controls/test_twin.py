import copy

import numpy as np
import pytest
import torch
from torch import nn

from coalition_probe import Recorder
from coalition_probe.controls.replay import ReplayError
from coalition_probe.controls.twin import reinitialised, untrained, untrained_twin

A_TO_B = [[0, 0], [1, 0]]


class Everything(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv1d(4, 4, 1)
        self.norm = nn.BatchNorm1d(4)
        self.lstm = nn.LSTM(4, 4)
        self.attention = nn.MultiheadAttention(4, 2)
        self.normed = nn.utils.parametrizations.weight_norm(nn.Linear(4, 4))
        self.stack = nn.Parameter(torch.zeros(3, 40, 40))
        self.register_buffer("mask", torch.tensor([0.0, -torch.inf]))


def trained(module):
    """Move every weight far from where any initialiser puts it."""
    generator = torch.Generator().manual_seed(0)
    for weights in module.parameters():
        weights.data.normal_(50, 2, generator=generator)
    return module


def test_every_parameter_is_drawn_anew_and_the_original_is_untouched():
    policy = trained(Everything()).requires_grad_(False)
    policy.norm.running_mean += 9
    before, rng_state = copy.deepcopy(policy.state_dict()), torch.get_rng_state()
    twin = reinitialised(policy)
    assert torch.equal(rng_state, torch.get_rng_state())
    assert all(torch.equal(before[name], value) for name, value in policy.state_dict().items())
    for name, weights in twin.named_parameters():
        assert weights.isfinite().all()
        assert (weights != before[name]).all(), name
        assert weights.abs().max() < 2 or name == "stack" or "parametrizations" in name
    assert twin.norm.running_mean.tolist() == [0] * 4
    assert torch.equal(twin.mask, policy.mask)
    pair = torch.stack([twin.stack.flatten(), policy.stack.flatten()])
    assert abs(torch.corrcoef(pair)[0, 1]) < 0.05
    assert [twin.stack.mean(), twin.stack.std()] == pytest.approx([50, 2], abs=0.1)


def test_the_seed_decides():
    policy = nn.Linear(3, 3)
    assert torch.equal(reinitialised(policy, 1).weight, reinitialised(policy, 1).weight)
    assert not torch.equal(reinitialised(policy, 1).weight, reinitialised(policy, 2).weight)


def test_shared_modules_stay_shared_and_clones_part():
    shared = nn.Linear(3, 3)
    twins = reinitialised({"a": shared, "b": shared, "clone": copy.deepcopy(shared)})
    assert twins["a"] is twins["b"]
    assert not torch.equal(twins["a"].weight, twins["clone"].weight)


def test_a_module_that_keeps_its_recurrent_state():
    policy = nn.GRUCell(2, 2)
    policy.state = policy(torch.ones(2))
    assert not torch.equal(reinitialised(policy).weight_hh, policy.weight_hh)
    assert policy.state.grad_fn is not None


def test_the_block_lends_weights_and_gives_them_back_after_an_error():
    policy = trained(nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2)))
    before = copy.deepcopy(policy.state_dict())
    address, inputs = policy[0].weight.data_ptr(), torch.eye(2)
    expected = reinitialised(policy, 3)(inputs)

    def fail_inside():
        with untrained(policy, 3):
            assert torch.equal(policy(inputs), expected)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail_inside()
    assert policy[0].weight.data_ptr() == address
    assert all(torch.equal(before[name], value) for name, value in policy.state_dict().items())


def test_a_recurrent_twin_sees_the_same_observations_with_a_memory_of_its_own(wires, recurrent):
    team = recurrent("ab")
    recording, twin = untrained_twin(
        lambda: wires(A_TO_B, 5), team.make_policy, team.probe, n_episodes=3, seed=4
    )
    assert np.array_equal(twin.index, recording.index)
    copies = reinitialised(team.modules, 4)
    for agent, seen in recording.observations.items():
        assert np.array_equal(twin.observations[agent], seen)
        by_step = torch.tensor(seen).reshape(3, 5, 2).transpose(0, 1)
        for modules, states in ((team.modules, recording), (copies, twin)):
            expected = modules[agent].gru(by_step)[0].transpose(0, 1).reshape(15, -1)
            assert states[agent] == pytest.approx(expected.detach().numpy(), abs=1e-5)
        assert not np.allclose(twin[agent], recording[agent], atol=0.05)


def test_an_env_that_shows_the_twin_something_else_is_refused(wires, echoes):
    stray = np.random.default_rng(0)
    make_env = lambda: wires(A_TO_B, flaw=lambda env: stray.normal())  # noqa: E731
    with pytest.raises(ReplayError, match="env does not replay"):
        untrained_twin(make_env, *echoes("ab"), n_episodes=2)


def test_only_torch_policies_have_a_twin(wires, echoes):
    with pytest.raises(TypeError, match="torch modules"):
        untrained_twin(lambda: wires(A_TO_B), echoes("ab")[0], Recorder(), n_episodes=2)
    with pytest.raises(TypeError, match="torch modules"):
        reinitialised({"a": np.tanh})
