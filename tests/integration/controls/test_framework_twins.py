"""Untrained twins of policies that keep their weights in unusual ways."""

import pytest
import torch

from coalition_probe.controls.twin import untrained


def multi_agent(share):
    modules = pytest.importorskip("torchrl.modules")
    return modules.MultiAgentMLP(4, 2, 3, centralized=False, share_params=share, num_cells=[8])


def plain():
    return torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.Tanh(), torch.nn.Linear(8, 2))


@pytest.mark.parametrize(
    "build",
    [
        lambda: multi_agent(share=True),
        lambda: multi_agent(share=False),
        lambda: torch.compile(plain(), backend="eager"),
        lambda: torch.jit.script(plain()),
        lambda: plain().to(torch.bfloat16),
    ],
    ids=["torchrl-shared", "torchrl-stacked", "compiled", "scripted", "bfloat16"],
)
def test_every_weight_changes_inside_the_block_and_none_after_it(build):
    policy = build()
    weights = [one.detach().clone() for one in policy.parameters()]
    inputs = torch.linspace(-1, 1, 12).reshape(1, 3, 4).to(weights[0])
    before = policy(inputs)
    with untrained(policy):
        assert not any(map(torch.equal, weights, policy.parameters()))
        assert policy(inputs).isfinite().all()
        assert not torch.allclose(policy(inputs), before)
    assert torch.equal(policy(inputs), before)
