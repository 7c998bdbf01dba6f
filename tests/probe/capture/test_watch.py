import copy
import pickle

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from numpy.testing import assert_allclose, assert_array_equal
from pettingzoo.test import api_test, parallel_api_test
from pettingzoo.utils import BaseParallelWrapper, parallel_to_aec
from torch import nn

from coalition_envs import hierarchical
from coalition_probe.capture.probe import Probe
from coalition_probe.capture.recorder import Recorder
from coalition_probe.capture.rows import CaptureError

AGENTS = ("ann", "bob", "cat")
LIVES = {"ann": [1, 1, 1, 1], "bob": [1, 1, 0, 0], "cat": [0, 1, 1, 1]}


def play(env, act, episodes=2):
    for _ in range(episodes):
        seen, _ = env.reset()
        while env.agents:
            act({agent: torch.tensor(seen[agent]) for agent in env.agents})
            seen, *_ = env.step(dict.fromkeys(env.agents, 0))


def each_own(nets):
    return lambda seen: [nets[agent](x) for agent, x in seen.items()]


def assert_true_rows(recording, nets, episodes=2):
    """Each row is the agent's own hidden state for the (agent, episode, step) of its index."""
    assert recording.index[:, 1:].tolist() == [[e, s] for e in range(episodes) for s in range(4)]
    for agent in recording:
        present = recording.present[agent]
        assert present.tolist() == LIVES[agent] * episodes
        spelled = torch.tensor(recording.index[present], dtype=torch.float32)
        spelled[:, 0] = AGENTS.index(agent)
        assert_array_equal(recording.observations[agent][present], spelled)
        assert_allclose(recording[agent][present], nets[agent][:2](spelled).detach(), atol=1e-6)
        assert not recording[agent][~present].any()


def test_agents_that_die_and_join(mortals, nets):
    with Probe(nets, "1") as probe:
        play(probe.watch(mortals()), each_own(nets))
    assert probe.recording.agents == AGENTS
    assert probe.recording.provenance["env"] == "mortals"
    assert_true_rows(probe.recording, nets)


def test_agents_without_a_probed_policy_are_left_out(mortals, nets):
    with Probe({"bob": nets["bob"], "ann": nets["ann"]}, "1") as probe:
        play(probe.watch(mortals()), each_own(nets))
    assert probe.recording.agents == ("bob", "ann")
    assert_true_rows(probe.recording, nets)


@pytest.mark.parametrize("declared", ["agents", "fixed", "step", "step around env"])
def test_a_shared_policy(mortals, make_net, declared):
    net = make_net()
    with Probe(net, "1") as probe:
        rows = {"agents": "agents", "fixed": AGENTS[::-1]}.get(declared)
        env = probe.watch(mortals(), rows=rows)

        def act(seen):
            if declared == "agents":
                net(torch.stack(list(seen.values())))
            elif declared == "fixed":
                net(torch.stack([seen.get(agent, torch.ones(3)) for agent in rows]))
            else:
                with probe.step(rows=reversed(seen)):
                    net(torch.stack(list(seen.values())[::-1]))
                net(torch.ones(9, 3))

        if declared == "step around env":
            for _ in range(2):
                seen, _ = env.reset()
                while env.agents:
                    with probe.step(rows=env.agents):
                        net(torch.tensor(np.stack([seen[agent] for agent in env.agents])))
                        seen, *_ = env.step({})
        else:
            play(env, act)
    assert_true_rows(probe.recording, dict.fromkeys(AGENTS, net))


def test_a_shared_policy_without_a_declared_order_is_refused(mortals, make_net):
    net = make_net()
    with Probe(net, "1") as probe, pytest.raises(CaptureError, match="rows='agents'"):
        play(probe.watch(mortals()), lambda seen: net(torch.stack(list(seen.values()))))


@pytest.mark.parametrize("shared", [False, True])
def test_turns_are_joined_into_rounds(mortals, nets, shared):
    if shared:
        nets = dict.fromkeys(AGENTS, nets["ann"])
    with Probe(nets["ann"] if shared else nets, "1") as probe:
        env = probe.watch(parallel_to_aec(mortals()))
        for _ in range(2):
            env.reset()
            for agent in env.agent_iter():
                seen, _, terminated, *_ = env.last()
                nets[agent](torch.tensor(seen))
                env.step(None if terminated else 0)
    assert_true_rows(probe.recording, nets)


def test_a_board_game_with_dict_observations(make_net):
    from pettingzoo.classic.tictactoe import tictactoe

    net, shown = make_net(inputs=18), {"player_1": [], "player_2": []}
    with Probe(net, "1") as probe:
        env = probe.watch(tictactoe.env())
        env.reset(seed=0)
        for agent in env.agent_iter():
            seen, _, terminated, *_ = env.last()
            if terminated:
                env.step(None)
                continue
            shown[agent].append(torch.tensor(seen["observation"]).float().flatten())
            net(shown[agent][-1])
            env.step(int(seen["action_mask"].argmax()))
    recording = probe.recording
    assert recording.present["player_2"].tolist() == [True, True, True, False]
    assert recording.observations["player_1"].shape == (4, 27)
    for agent, boards in shown.items():
        expected = net[:2](torch.stack(boards)).detach()
        assert_allclose(recording[agent][recording.present[agent]], expected, atol=1e-6)


def test_an_update_between_episodes_needs_no_pause_but_one_within_does(mortals, nets):
    with Probe(nets, "1") as probe:
        env = probe.watch(mortals())
        for _ in range(2):
            play(env, each_own(nets), episodes=1)
            nets["ann"](torch.ones(8, 3))
        assert_true_rows(probe.recording, nets)
        with pytest.raises(CaptureError, match="more than once"):
            play(env, lambda seen: [each_own(nets)(seen) for _ in range(2)])


def test_paused_steps_are_counted_but_not_recorded(mortals, nets):
    probe = Probe(nets, "1")
    env = probe.watch(mortals())
    play(env, each_own(nets), episodes=1)
    with probe:
        with probe.paused():
            play(env, each_own(nets), episodes=1)
        play(env, each_own(nets), episodes=1)
    play(env, each_own(nets), episodes=1)
    assert probe.recording.index.tolist() == [[0, 2, step] for step in range(4)]
    assert_array_equal(probe.recording.observations["ann"], probe.recording.index)


def test_each_watched_env_has_its_own_number_until_cleared(mortals, nets):
    with Probe(nets, "1") as probe:
        first, second = probe.watch(mortals()), probe.watch(mortals())
        for env in (first, second, first):
            play(env, each_own(nets), episodes=1)
        assert probe.recording.index[::4].tolist() == [[0, 0, 0], [1, 0, 0], [0, 1, 0]]
        probe.clear()
        play(second, each_own(nets), episodes=1)
    assert probe.recording.index[::4].tolist() == [[0, 0, 0]]


def test_plain_steps_after_watching_are_not_lost(mortals, nets):
    with Probe(nets, "1") as probe:
        probe.watch(mortals())
        for _ in range(3):
            with probe.step():
                each_own(nets)(dict.fromkeys(AGENTS, torch.ones(3)))
    assert probe.recording.samples == 3


class Countdown(gymnasium.Env):
    """One controller for three agents. Observations spell out (agent, length, episode, step)."""

    possible_agents = AGENTS
    observation_space = Box(0, np.inf, (3, 4))
    action_space = Discrete(2)

    def __init__(self, length):
        self.length, self.episode = length, -1

    def _observe(self):
        return np.float32([[i, self.length, self.episode, self.time] for i in range(3)])

    def reset(self, *, seed=None, options=None):
        self.episode, self.time = self.episode + 1, 0
        return self._observe(), {}

    def step(self, action):
        self.time += 1
        return self._observe(), 0.0, self.time == self.length, False, {}


@pytest.mark.parametrize("mode", list(AutoresetMode))
def test_a_vector_env_in_each_autoreset_mode(mode):
    envs = SyncVectorEnv([lambda n=n: Countdown(n) for n in (2, 3, 4)], autoreset_mode=mode)
    net = nn.Identity()
    with Probe(net, "") as probe:
        envs = probe.watch(envs, rows=AGENTS)
        seen, _ = envs.reset()
        for _ in range(12):
            net(torch.from_numpy(seen).flatten(0, 1))
            seen, _, done, *_ = envs.step(np.zeros(3, int))
            if mode is AutoresetMode.DISABLED and done.any():
                seen, _ = envs.reset(options={"reset_mask": done})
    recording = probe.recording
    assert recording.samples == (8 + 9 + 10 if mode is AutoresetMode.NEXT_STEP else 36)
    assert (recording.index[:, 2] < recording.index[:, 0] + 2).all()
    for number, agent in enumerate(AGENTS):
        assert (recording[agent][:, 0] == number).all()
        assert_array_equal(recording[agent][:, 1:], recording.index + np.array([2, 0, 0]))


def test_a_single_gymnasium_env_with_the_framework_free_recorder():
    recorder = Recorder()
    env = recorder.watch(Countdown(2), rows="agents")
    for _ in range(2):
        seen, _ = env.reset()
        for _ in range(2):
            recorder.add(-seen)
            seen, *_ = env.step(0)
    assert_array_equal(recorder.recording["cat"], -recorder.recording.observations["cat"])
    assert_array_equal(-recorder.recording["cat"][:, 2:], recorder.recording.index[:, 1:])


def test_our_vector_game_keeps_observations(make_net):
    net = make_net(inputs=20)
    with Probe(net, "1") as probe:
        envs = probe.watch(gymnasium.make_vec("coalition/Hierarchical-v0", 5), rows="agents")
        seen, _ = envs.reset(seed=0)
        for _ in range(4):
            seen, *_ = envs.step(net(torch.from_numpy(seen)).argmax(-1).numpy())
    seen = torch.from_numpy(probe.recording.observations["agent_7"])
    assert_allclose(probe.recording["agent_7"], net[:2](seen).detach(), atol=1e-6)
    assert not probe.recording.index[:, 2].any()


@pytest.mark.filterwarnings("ignore")
def test_a_watched_env_still_conforms():
    recorder = Recorder(on_missing="absent")
    parallel_api_test(recorder.watch(hierarchical.parallel_env(max_cycles=3)), num_cycles=5)
    api_test(recorder.watch(hierarchical.env(max_cycles=3)), num_cycles=5)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_of_a_watched_env_is_the_plain_env(nets, clone):
    env = hierarchical.parallel_env()
    with Probe(nets["ann"], "1") as probe:
        assert type(clone(probe.watch(env))) is type(env)


def test_what_cannot_be_watched(mortals, nets):
    with pytest.raises(ValueError, match=r"no agents \['dan'\]"):
        Probe({"dan": nets["ann"]}, "1").watch(mortals())
    with pytest.raises(TypeError, match=r"probe\.step"):
        Recorder().watch(object())


def test_an_env_is_watched_only_once_and_can_be_replayed_aside(mortals, nets):
    probe = Probe(nets, "1")
    env = probe.watch(mortals())
    with probe:
        play(env, each_own(nets), episodes=1)
    with probe.aside():
        outer = BaseParallelWrapper(env)
        assert probe.watch(outer) is outer
        play(outer, each_own(nets), episodes=2)
        assert probe.recording.samples == 8
    with probe:
        play(env, each_own(nets), episodes=1)
    assert probe.recording.index[::4].tolist() == [[0, 0, 0], [0, 1, 0]]


def test_observations_of_unlike_spaces(mortals, nets):
    class Unlike(mortals):
        def observation_space(self, agent):
            return Box(0, 9, (3,), np.float64 if agent == "bob" else np.float32)

    with Probe(nets, "1") as probe:
        play(probe.watch(Unlike()), each_own(nets))
    assert_true_rows(probe.recording, nets)


def test_observations_can_be_left_out(mortals, nets):
    with Probe(nets, "1") as probe:
        play(probe.watch(mortals(), observations=False), each_own(nets))
    assert probe.recording.observations is None


def test_an_env_that_was_reset_before_it_was_watched(mortals):
    env = mortals()
    env.reset()
    with pytest.raises(CaptureError, match="reset before it was watched"):
        Recorder().watch(env).step({})
