"""Train on a game that we did not write, MPE2's simple_adversary, then probe it.

Three good agents know which landmark is the goal. One adversary does not, and has to infer it.
docs/frameworks.md explains the report.
"""

import numpy as np
from mpe2 import simple_adversary_v3

from coalition_baselines.learners import Settings, train
from coalition_probe import Probe, analyze

env = simple_adversary_v3.parallel_env(N=3)
settings = Settings(updates=150, batch=4, learning_rate=1e-2, baseline_window=20, discount=0.9)
(policy,) = train(env, settings, seeds=[0])


def play(env, policy, episodes):
    """The mean return of a good agent."""
    returns = np.zeros(episodes)
    for episode in range(episodes):
        act = policy.make_policy(seed=episode)
        observations, _ = env.reset(seed=1000 + episode)
        while env.agents:
            observations, rewards, *_ = env.step(act(observations))
            returns[episode] += rewards["agent_0"]
    return returns.mean()


with Probe(policy, policy.layer, agents=policy.agents, agent_axis=-2) as probe:
    mean_return = play(probe.watch(env), policy, episodes=60)
report = analyze(probe.recording)
print(f"Mean return of a good agent: {mean_return:.1f}\n\n{report}")
