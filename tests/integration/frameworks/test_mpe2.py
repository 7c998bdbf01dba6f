import torch
from mpe2 import simple_tag_v4
from numpy.testing import assert_allclose
from torch import nn

from coalition_probe import Probe


def test_the_turn_based_form_gives_the_same_recording_as_the_parallel_one():
    parallel, turns = simple_tag_v4.parallel_env(max_cycles=5), simple_tag_v4.env(max_cycles=5)
    nets = {a: nn.Linear(parallel.observation_space(a).shape[0], 5) for a in turns.possible_agents}

    def act(agent, seen):
        return int(nets[agent](torch.from_numpy(seen)).argmax())

    with Probe(nets, "") as together:
        env = together.watch(parallel)
        for seed in range(2):
            seen, _ = env.reset(seed=seed)
            while env.agents:
                seen, *_ = env.step({agent: act(agent, seen[agent]) for agent in env.agents})
    with Probe(nets, "") as in_turn:
        env = in_turn.watch(turns)
        for seed in range(2):
            env.reset(seed=seed)
            for agent in env.agent_iter():
                seen, _, terminated, truncated, _ = env.last()
                env.step(None if terminated or truncated else act(agent, seen))

    recording = together.recording
    assert recording == in_turn.recording
    assert recording.samples == 10
    for agent, net in nets.items():
        expected = net(torch.from_numpy(recording.observations[agent])).detach()
        assert_allclose(recording[agent], expected, atol=1e-5)


def test_the_example_says_what_the_manual_says(run_example):
    example = run_example("mpe2_adversary.py")
    returns = example["returns"]
    assert returns["trained"]["adversary_0"] > returns["untrained"]["adversary_0"]
    assert [report.verdict for report in example["reports"].values()] == ["integrated"] * 2
