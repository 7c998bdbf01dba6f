import copy
from functools import partial

import numpy as np
import pytest
import torch
from tensordict import TensorDict
from tensordict.nn import TensorDictModule, TensorDictSequential
from torchrl.collectors import Collector, MultiSyncCollector
from torchrl.envs import PettingZooWrapper, SerialEnv, check_env_specs
from torchrl.modules import MultiAgentConvNet, MultiAgentMLP

import coalition_envs
from coalition_envs.frameworks.torchrl import make_env
from coalition_probe.capture.rows import CaptureError
from coalition_probe.integrations.torchrl import TorchRLProbe

GROUPS = {"agent": ["agent_0", "agent_1", "agent_2"]}


def make_policy(nets):
    """``nets`` maps each group to its multi-agent network."""
    modules, choose = [], partial(torch.argmax, dim=-1)
    for group, net in nets.items():
        modules.append(TensorDictModule(net, [(group, "observation")], [(group, "logits")]))
        modules.append(TensorDictModule(choose, [(group, "logits")], [(group, "action")]))
    return TensorDictSequential(*modules)


def mlp(shared, agents=3, centralized=False):
    return MultiAgentMLP(
        4, 2, agents, centralized=centralized, share_params=shared, num_cells=[3, 3]
    )


def direct(net, number, x):
    """Layer 3 of one agent's network, worked out from its weights."""
    weights = net.params if net.share_params else net.params[number]
    for layer in "02":
        x = torch.tanh(x @ weights[layer, "weight"].T + weights[layer, "bias"])
    return x


def envs_of(env_class, count, group_map=GROUPS, **arguments):
    def one():
        return PettingZooWrapper(
            env_class(**arguments),
            group_map=group_map,
            categorical_actions=True,
            use_mask=True,
            done_on_any=False,
        )

    return SerialEnv(count, one) if count else one()


# Three envs, agents and units: no axis can be told from another by its length.
@pytest.mark.parametrize("shared", [True, False])
@pytest.mark.parametrize("count", [0, 3])
def test_rollouts(spelling_env, assert_true_rows, shared, count):
    net = mlp(shared)
    probe = TorchRLProbe(make_policy({"agent": net}), GROUPS, "3")
    env = envs_of(spelling_env, count, lives=(4, 2, 3))
    for _ in range(2):
        batch = probe.add_batch(env.rollout(10, probe.policy, break_when_any_done=False))
    assert probe.recording.samples == 20 * max(count, 1)
    assert not any("probe" in str(key) for key in batch.keys(True))
    assert_true_rows(
        probe.recording, lambda a, x: direct(net, int(a[-1]), x), envs=count or 1, lives=(4, 2, 3)
    )


@pytest.mark.parametrize("shared", [True, False])
@pytest.mark.parametrize("random_frames", [0, 15])
def test_episodes_run_on_across_a_collectors_batches(
    spelling_env, assert_true_rows, shared, random_frames
):
    net = mlp(shared)
    probe = TorchRLProbe(make_policy({"agent": net}), GROUPS, "_empty_net.3")
    for batch in Collector(
        envs_of(spelling_env, 3),
        probe.policy,
        frames_per_batch=15,
        total_frames=45,
        init_random_frames=random_frames,
    ):
        probe.add_batch(batch)
    assert probe.recording.samples == 45 - random_frames
    assert_true_rows(probe.recording, lambda a, x: direct(net, int(a[-1]), x), envs=3)


def test_collectors_in_other_processes(spelling_env, assert_true_rows):
    net = mlp(shared=False)
    probe = TorchRLProbe(make_policy({"agent": net}), GROUPS, "3")

    def one():
        return PettingZooWrapper(spelling_env(), categorical_actions=True)

    collector = MultiSyncCollector(
        [lambda: SerialEnv(2, one)] * 2, probe.policy, frames_per_batch=20, total_frames=40
    )
    for batch in collector:
        probe.add_batch(batch)
    collector.shutdown()
    assert probe.recording.samples == 40
    assert_true_rows(probe.recording, lambda a, x: direct(net, int(a[-1]), x), envs=4)


def test_groups_in_an_order_of_their_own(spelling_env, assert_true_rows):
    groups = {"red": ["agent_2", "agent_0"], "blue": ["agent_1"]}
    nets = {"blue": mlp(True, agents=1), "red": mlp(False, agents=2)}
    probe = TorchRLProbe(make_policy(nets), groups, ["_empty_net.3", "_empty_net.4:input"])
    env = envs_of(spelling_env, 2, groups)
    probe.add_batch(env.rollout(8, copy.deepcopy(probe.policy), break_when_any_done=False))
    where = {"agent_2": ("red", 0), "agent_0": ("red", 1), "agent_1": ("blue", 0)}
    output, same_as_input = probe.recordings.values()
    assert output == same_as_input
    assert len(output) == 3
    assert_true_rows(output, lambda a, x: direct(nets[where[a][0]], where[a][1], x), envs=2)


@pytest.mark.parametrize("shared", [True, False])
def test_convolutions(shared):
    net = MultiAgentConvNet(
        3, False, shared, in_features=1, num_cells=[2], kernel_sizes=3, strides=1
    )
    policy = TensorDictModule(net, [("agent", "observation")], [("agent", "features")])
    probe = TorchRLProbe(policy, GROUPS, "_empty_net.1")
    data = TensorDict(
        {"agent": TensorDict({"observation": torch.randn(3, 3, 1, 4, 4)}, [3, 3])}, [3]
    )
    probe.add_batch(probe.policy(data).unsqueeze(-1))
    expected = data["agent", "features"][:, 1].detach()
    np.testing.assert_allclose(probe.recording["agent_1"], expected, atol=1e-6)


def test_what_is_refused(spelling_env):
    with pytest.raises(ValueError, match="centralized, shared"):
        TorchRLProbe(make_policy({"agent": mlp(True, centralized=True)}), GROUPS, "3")
    policy = make_policy({"agent": mlp(True)})
    with pytest.raises(ValueError, match="give more of its path"):
        TorchRLProbe(policy, GROUPS, "1")
    with pytest.raises(ValueError, match="Did you mean"):
        TorchRLProbe(policy, GROUPS, "_empty_net.9")
    with pytest.raises(CaptureError, match=r"probe\.policy"):
        TorchRLProbe(policy, GROUPS, "3").add_batch(envs_of(spelling_env, 2).rollout(2, policy))


@pytest.mark.parametrize("name", coalition_envs.register("torchrl"))
def test_our_games_conform_and_follow_a_seed(name):
    check_env_specs(make_env(name, 2, return_state=True))
    first, second = (make_env(name, 2, seed=0).reset()["agent", "observation"] for _ in range(2))
    assert torch.equal(first, second)
    assert not torch.equal(first[0], first[1])


def test_the_example(run_example, assert_planted_groups):
    example = run_example("torchrl_ppo.py")
    assert_planted_groups(example["report"], example["probe"].recording)
