import numpy as np
import pytest
import torch
from torch import nn

from coalition_probe.capture.layers import Layer, find_layer, list_layers


class Policy(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = nn.Sequential(nn.Linear(3, 5), nn.BatchNorm1d(5), nn.Dropout())
        self.squash = nn.Tanh()
        self.critic = nn.Linear(5, 1)

    def forward(self, x, scale=1):
        return self.squash(self.squash(self.encoder(x)) * scale)


def test_paths_shapes_and_counts():
    layers = list_layers(Policy(), np.ones((4, 3)), scale=2)
    assert Layer("encoder.0", "Linear", (4, 5), 1) in layers
    assert Layer("squash", "Tanh", (4, 5), 2) in layers
    assert Layer("critic", "Linear", None, 0) in layers
    assert str(layers).splitlines()[-1].split() == ["'critic'", "Linear", "-", "0"]


def test_listing_changes_nothing():
    policy = Policy()
    random_state = torch.get_rng_state()
    list_layers(policy, torch.arange(12.0).reshape(4, 3))
    assert not policy.encoder[1].running_mean.any()
    assert torch.equal(torch.get_rng_state(), random_state)
    assert not any(module._forward_hooks for module in policy.modules())


def test_the_tail_of_a_path_suggests_the_whole():
    with pytest.raises(ValueError, match=r"Did you mean 'actor\.encoder\.0'"):
        find_layer(nn.ModuleDict({"actor": Policy()}), "encoder.0")


def test_something_that_is_no_module():
    with pytest.raises(TypeError, match="Recorder takes arrays"):
        find_layer(np.tanh, "0")
