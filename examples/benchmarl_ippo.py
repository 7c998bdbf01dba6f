"""Train BenchMARL's IPPO on the hierarchical game, and probe its last batch."""

from benchmarl.algorithms import IppoConfig
from benchmarl.experiment import Experiment, ExperimentConfig
from benchmarl.models import MlpConfig

from coalition_envs.frameworks.benchmarl import CoalitionTask
from coalition_probe import analyze
from coalition_probe.integrations.benchmarl import BenchMARLProbe

config = ExperimentConfig.get_from_yaml()
config.share_policy_params = False
config.on_policy_n_envs_per_worker = 4
config.on_policy_collected_frames_per_batch = 300
config.on_policy_minibatch_size = 100
config.on_policy_n_minibatch_iters = 2
config.max_n_frames = 600
config.evaluation = False
config.loggers = []
config.save_folder = "."
model = MlpConfig.get_from_yaml()
model.num_cells = [32, 32]

task = CoalitionTask.HIERARCHICAL.get_task({"max_cycles": 5})
probe = BenchMARLProbe(layer="_empty_net.3", after=300)
Experiment(task, IppoConfig.get_from_yaml(), model, seed=0, config=config, callbacks=[probe]).run()
report = analyze(probe.recording)
print(report)
