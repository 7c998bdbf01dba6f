"""Train TorchRL's PPO on the hierarchical game, and probe its collector's batches."""

import torch
from tensordict.nn import TensorDictModule
from torchrl.collectors import Collector
from torchrl.modules import MultiAgentMLP, ProbabilisticActor
from torchrl.objectives import ClipPPOLoss

from coalition_envs.frameworks.torchrl import make_env
from coalition_probe import analyze
from coalition_probe.integrations.torchrl import TorchRLProbe

torch.manual_seed(0)
env = make_env("hierarchical", num_envs=4, seed=0, max_cycles=5)


def network(outputs, key):
    """A separate two-layer network for each of the 12 agents."""
    net = MultiAgentMLP(20, outputs, 12, centralized=False, share_params=False, num_cells=[32, 32])
    return TensorDictModule(net, [("agent", "observation")], [("agent", key)])


policy = ProbabilisticActor(
    network(4, "logits"),
    in_keys={"logits": ("agent", "logits")},
    out_keys=[env.action_key],
    distribution_class=torch.distributions.Categorical,
    return_log_prob=True,
)
loss = ClipPPOLoss(policy, network(1, "value"), normalize_advantage=False)
loss.set_keys(
    reward=env.reward_key,
    action=env.action_key,
    value=("agent", "value"),
    done=("agent", "done"),
    terminated=("agent", "terminated"),
)
optimizer = torch.optim.Adam(loss.parameters(), 3e-4)

probe = TorchRLProbe(policy, env.group_map, layer="_empty_net.3")
for batch in Collector(env, probe.policy, frames_per_batch=100, total_frames=300):
    batch = probe.add_batch(batch)
    terms = loss(batch)
    optimizer.zero_grad()
    (terms["loss_objective"] + terms["loss_critic"] + terms["loss_entropy"]).backward()
    optimizer.step()

# To measure a frozen policy, roll it out. Without the flag it stops when an episode ends.
probe.clear()
probe.add_batch(env.rollout(75, probe.policy, break_when_any_done=False))
report = analyze(probe.recording)
print(report)
