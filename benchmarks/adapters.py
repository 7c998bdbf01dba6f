"""A framework's own rollouts with and without its adapter, on MPE2's simple_spread."""

from collections.abc import Callable, Iterator

import supersuit
import torch
from mpe2 import simple_spread_v4
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback, ConvertCallback
from tensordict.nn import TensorDictModule
from torchrl.envs import PettingZooWrapper
from torchrl.modules import MultiAgentMLP, ProbabilisticActor

from benchmarks.timing import Comparison, paired_times
from coalition_probe.integrations.sb3 import SB3Probe
from coalition_probe.integrations.torchrl import TorchRLProbe

STEPS = 100
Works = dict[str, Callable[[], object]]


def _torchrl(agents: int, shared: bool) -> Works:
    env = PettingZooWrapper(simple_spread_v4.parallel_env(N=agents), categorical_actions=True)
    features = env.observation_spec["agent", "observation"].shape[-1]
    net = MultiAgentMLP(
        features, 5, agents, centralized=False, share_params=shared, num_cells=[64, 64]
    )
    policy = ProbabilisticActor(
        TensorDictModule(net, [("agent", "observation")], [("agent", "logits")]),
        in_keys={"logits": ("agent", "logits")},
        out_keys=[env.action_key],
        distribution_class=torch.distributions.Categorical,
    )

    def probed() -> object:
        probe = TorchRLProbe(policy, env.group_map, layer="_empty_net.3")
        probe.add_batch(env.rollout(STEPS, probe.policy, break_when_any_done=False))
        return probe.recording

    return {
        "plain": lambda: env.rollout(STEPS, policy, break_when_any_done=False),
        "probed": probed,
    }


def _sb3(agents: int, envs: int) -> Works:
    one = supersuit.pettingzoo_env_to_vec_env_v1(simple_spread_v4.parallel_env(N=agents))
    env = supersuit.concat_vec_envs_v1(one, envs, base_class="stable_baselines3")
    model = PPO("MlpPolicy", env, n_steps=STEPS, batch_size=STEPS, device="cpu")
    model.train = lambda: None  # updates would hide the rollouts' cost

    def collect(callback: BaseCallback) -> None:
        model.learn(STEPS * env.num_envs, callback)

    def probed() -> object:
        with SB3Probe(layer="mlp_extractor.policy_net") as probe:
            collect(probe)
        return probe.recording

    return {"plain": lambda: collect(ConvertCallback(None)), "probed": probed}


@torch.no_grad()
def measure(quick: bool) -> Iterator[Comparison]:
    for work, works in {
        "TorchRL rollout, 3 agents, shared": _torchrl(3, shared=True),
        "TorchRL rollout, 12 agents, unshared": _torchrl(12, shared=False),
        "Stable-Baselines3 rollout, 3 agents, 1 env": _sb3(3, 1),
        "Stable-Baselines3 rollout, 6 agents, 4 envs": _sb3(6, 4),
    }.items():
        times = paired_times(works, 3 if quick else 25)
        yield Comparison(work, "unprobed", times["probed"], times["plain"], 1 / 1.1)
