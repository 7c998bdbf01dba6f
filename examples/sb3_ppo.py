"""Train Stable-Baselines3's PPO on the hierarchical game, and probe its last rollout."""

from stable_baselines3 import PPO

from coalition_envs.frameworks.sb3 import make_env
from coalition_probe import analyze
from coalition_probe.integrations.sb3 import SB3Probe

env = make_env("hierarchical", num_envs=4, max_cycles=5)
model = PPO("MlpPolicy", env, n_steps=75, batch_size=900, n_epochs=2, seed=0)
model.learn(7_200)

with SB3Probe(layer="mlp_extractor.policy_net") as probe:
    model.learn(3_600, callback=probe)
report = analyze(probe.recording)
print(report)
