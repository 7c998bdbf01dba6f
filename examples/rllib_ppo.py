"""Train RLlib's PPO on the hierarchical game, and probe two remote env runners as they sample."""

import os

import ray
from ray.rllib.algorithms.ppo import PPOConfig

import coalition_envs
from coalition_probe import analyze
from coalition_probe.integrations.rllib import RLlibProbe

os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
ray.init(num_cpus=3, include_dashboard=False, ignore_reinit_error=True)

coalition_envs.register("rllib")
algorithm = (
    PPOConfig()
    .environment("coalition/hierarchical-v0", env_config={"max_cycles": 5})
    .env_runners(num_env_runners=2, num_envs_per_env_runner=2)
    .multi_agent(policies={"shared"}, policy_mapping_fn=lambda *_, **__: "shared")
    .rl_module(model_config={"fcnet_hiddens": [32, 32]})
    .training(train_batch_size_per_learner=300, num_epochs=1)
    .debugging(seed=0)
    .build_algo()
)
with RLlibProbe(algorithm, layer="encoder.actor_encoder") as probe:
    algorithm.train()
algorithm.stop()
report = analyze(probe.recording)
print(report)
