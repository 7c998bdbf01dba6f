"""Train on a game that we did not write, MPE2's simple_adversary, then probe it.

Three good agents know which landmark is the goal. One adversary does not, and has to infer it.
docs/frameworks.md explains the report.
"""

from mpe2 import simple_adversary_v3

from coalition_baselines.learners import Reinforce, Settings
from coalition_probe import Probe, analyze

env = simple_adversary_v3.parallel_env(N=3)
settings = Settings(updates=150, batch=4, learning_rate=1e-2, baseline_window=20, discount=0.9)
learner = Reinforce(env, settings, seeds=[0])
(untrained,) = learner.policies()
for _ in learner:
    pass
(trained,) = learner.policies()


def play(env, policy, episodes=60):
    """Each agent's mean return."""
    returns = dict.fromkeys(env.possible_agents, 0.0)
    for episode in range(episodes):
        act = policy.make_policy(seed=episode)
        observations, _ = env.reset(seed=1000 + episode)
        while env.agents:
            observations, rewards, *_ = env.step(act(observations))
            for agent, reward in rewards.items():
                returns[agent] += reward / episodes
    return returns


returns, reports = {}, {}
for name, policy in {"untrained": untrained, "trained": trained}.items():
    with Probe(policy, policy.layer, agents=policy.agents, agent_axis=-2) as probe:
        returns[name] = play(probe.watch(env), policy)
    reports[name] = analyze(probe.recording)
    print(f"{name}: returns", {agent: round(float(r), 1) for agent, r in returns[name].items()})
    print(reports[name], reports[name].mi.round(1), sep="\n", end="\n\n")
