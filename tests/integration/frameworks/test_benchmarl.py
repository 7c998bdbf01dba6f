import pytest
import torch
from benchmarl.algorithms import IppoConfig, IqlConfig
from benchmarl.environments import task_config_registry
from benchmarl.experiment import Experiment, ExperimentConfig
from benchmarl.models import GruConfig, MlpConfig
from torchrl.envs import PettingZooWrapper
from torchrl.modules import MultiAgentMLP

import coalition_envs
from coalition_envs.frameworks.benchmarl import CoalitionClass
from coalition_probe.integrations.benchmarl import BenchMARLProbe

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture
def run(tmp_path):
    def run(task, probe, algorithm=IppoConfig, model=MlpConfig, **settings):
        config = ExperimentConfig.get_from_yaml()
        small = {"lr": 0, "max_n_frames": 45, "loggers": [], "save_folder": str(tmp_path)}
        small |= {"evaluation_interval": 15, "evaluation_episodes": 3, "render": False}
        for kind in ("on", "off"):
            small[f"{kind}_policy_n_envs_per_worker"] = 3
            small[f"{kind}_policy_collected_frames_per_batch"] = 15
        small |= {"on_policy_minibatch_size": 15, "on_policy_n_minibatch_iters": 1}
        small |= {"off_policy_train_batch_size": 3, "off_policy_n_optimizer_steps": 1}
        small |= {"off_policy_memory_size": 100}
        vars(config).update(small | settings)
        experiment = Experiment(
            task, algorithm.get_from_yaml(), model.get_from_yaml(), 0, config, callbacks=[probe]
        )
        experiment.run()
        return experiment

    return run


@pytest.fixture
def task(spelling_env):
    class SpellingTask(CoalitionClass):
        def get_env_fun(self, num_envs, continuous_actions, seed, device):
            return lambda: PettingZooWrapper(spelling_env(), categorical_actions=True)

        def max_steps(self, env):
            return 4

        def __reduce__(self):
            return dict, ()

    return SpellingTask("spelling", {})


def direct(experiment):
    (net,) = (m for m in experiment.policy.modules() if isinstance(m, MultiAgentMLP))

    def forward(agent, x):
        weights = net.params if net.share_params else net.params[int(agent[-1])]
        return torch.tanh(x @ weights["0", "weight"].T + weights["0", "bias"])

    return forward


@pytest.mark.parametrize("shared", [True, False])
@pytest.mark.parametrize("with_grad", [False, True])
def test_collected_rows(run, task, assert_true_rows, shared, with_grad):
    probe = BenchMARLProbe("_empty_net.1")
    experiment = run(task, probe, share_policy_params=shared, collect_with_grad=with_grad)
    assert probe.recording.samples == 45
    assert not experiment.policy._forward_hooks
    assert_true_rows(probe.recording, direct(experiment), envs=3)


def test_recording_can_start_late(run, task, assert_true_rows):
    probe = BenchMARLProbe("_empty_net.1", after=15)
    experiment = run(task, probe)
    assert probe.recording.samples == 30
    assert_true_rows(probe.recording, direct(experiment), envs=3)


def test_random_warm_up_is_left_out(run, task, assert_true_rows):
    probe = BenchMARLProbe("_empty_net.1")
    experiment = run(task, probe, IqlConfig, off_policy_init_random_frames=15)
    assert probe.recording.samples == 30
    assert_true_rows(probe.recording, direct(experiment), envs=3)


@pytest.mark.parametrize("shared", [True, False])
def test_a_recurrent_policy(run, task, assert_true_rows, shared):
    probe = BenchMARLProbe("_empty_gru")
    experiment = run(task, probe, model=GruConfig, share_policy_params=shared)
    (net,) = (m for m in experiment.policy.modules() if hasattr(m, "_empty_gru"))

    def forward(agent, seen):
        weights = (net.params if shared else net.params[int(agent[-1])]).flatten_keys(".")
        gru = torch.nn.GRU(4, net.hidden_size)
        gru.load_state_dict({f"{key.split('.')[-1]}_l0": value for key, value in weights.items()})
        return gru(seen)[0]

    assert_true_rows(probe.recording, forward, envs=3)


@pytest.mark.parametrize("name", coalition_envs.register("benchmarl"))
def test_our_games_train_and_follow_a_seed(run, name):
    probes = BenchMARLProbe("_empty_net.1"), BenchMARLProbe("_empty_net.1")
    for probe in probes:
        run(task_config_registry[name].get_from_yaml(), probe, max_n_frames=15, lr=1e-3)
    recording = probes[0].recording
    assert recording == probes[1].recording
    by_env = [recording[recording.index[:, 0] == env].observations["agent_0"] for env in (0, 1)]
    assert (by_env[0] != by_env[1]).any()


def test_the_example(run_example, assert_planted_groups):
    example = run_example("benchmarl_ippo.py")
    assert_planted_groups(example["report"], example["probe"].recording)
