"""Train AgileRL's IPPO on the hierarchical game, and probe it during its own evaluation loop."""

import torch
from agilerl.algorithms import IPPO
from agilerl.training.train_multi_agent_on_policy import train_multi_agent_on_policy

from coalition_envs.frameworks.agilerl import make_env
from coalition_probe import analyze
from coalition_probe.integrations.agilerl import AgileRLProbe

if __name__ == "__main__":  # the envs run in processes of their own
    torch.manual_seed(0)
    env = make_env("hierarchical", num_envs=2, max_cycles=5)
    env.reset(seed=0)
    algorithm = IPPO(
        [env.single_observation_space(agent) for agent in env.agents],
        [env.single_action_space(agent) for agent in env.agents],
        agent_ids=env.agents,
        learn_step=100,
        batch_size=300,
    )
    (algorithm,), _ = train_multi_agent_on_policy(
        env, "hierarchical", "IPPO", [algorithm], max_steps=200, evo_steps=200, verbose=False
    )

    env = make_env("hierarchical", num_envs=2, max_cycles=5)  # training closes its env
    env.reset(seed=1)
    with AgileRLProbe(algorithm, env, layer="encoder.model") as probe:
        algorithm.test(env, loop=30)
    env.close()
    report = analyze(probe.recording)
    print(report)
