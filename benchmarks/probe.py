"""What recording costs: beside an unprobed rollout, a bare hook and nnsight; and in memory."""

import tempfile
from collections.abc import Iterator

import numpy as np
import psutil
import torch
from torch import nn

from benchmarks.timing import Comparison, paired_times
from coalition_probe import Probe


def _network(features: int, units: int, actions: int = 5) -> nn.Module:
    hidden = [nn.Linear(features, units), nn.ReLU(), nn.Linear(units, units), nn.ReLU()]
    return nn.Sequential(*hidden, nn.Linear(units, actions))


def _rollout(agents: int, repeats: int) -> Comparison:
    from mpe2 import simple_spread_v4

    env = simple_spread_v4.parallel_env(N=agents)
    nets = {a: _network(env.observation_space(a).shape[0], 64) for a in env.possible_agents}

    def play(env) -> None:
        for episode in range(24 // agents):
            seen, _ = env.reset(seed=episode)
            while env.agents:
                actions = {a: int(nets[a](torch.from_numpy(seen[a])).argmax()) for a in env.agents}
                seen, *_ = env.step(actions)

    def probed() -> object:
        with Probe(nets, "3") as probe:
            play(probe.watch(env))
        return probe.recording

    times = paired_times({"plain": lambda: play(env), "probed": probed}, repeats)
    work = f"Probed rollout, MPE2 simple_spread, {agents} agents"
    return Comparison(work, "unprobed", times["probed"], times["plain"], 1 / 1.1)


def _added_cost(
    shared: bool, envs: int, units: int, steps: int, repeats: int
) -> Iterator[Comparison]:
    """Time added to a step of 12 agents. Ours includes building the aligned recording."""
    from nnsight import NNsight

    agents = [f"agent_{number}" for number in range(12)]
    nets = [_network(20, units) for _ in range(1 if shared else 12)]
    batch = torch.randn(envs, 12, 20) if shared else torch.randn(envs, 20)

    def plain() -> None:
        for _ in range(steps):
            for net in nets:
                net(batch)

    def bare() -> None:
        kept = []
        hooks = [
            net[3].register_forward_hook(lambda _, __, out: kept.append(out.detach().clone()))
            for net in nets
        ]
        plain()
        for hook in hooks:
            hook.remove()

    def probed() -> object:
        with Probe(nets[0] if shared else dict(zip(agents, nets, strict=True)), "3") as probe:
            for _ in range(steps):
                with probe.step(agents, envs=envs):
                    for net in nets:
                        net(batch)
        return probe.recording

    # nnsight keeps hooks of its own on the modules that it wraps, so it gets other ones.
    wrapped = [NNsight(_network(20, units)) for _ in nets]
    fewer = 10

    def traced() -> None:
        kept = []
        for _ in range(steps // fewer):
            for model in wrapped:
                with model.trace(batch):
                    hidden = model[3].output.save()
                kept.append(hidden)

    times = paired_times({"plain": plain, "bare": bare, "ours": probed, "nnsight": traced}, repeats)
    times["nnsight"] *= fewer
    added = {name: (taken - times["plain"]) / steps for name, taken in times.items()}
    kind = "one shared network" if shared else "12 networks"
    work = f"Probe's added cost per step, {kind}, batch of {envs} x {units} units"
    yield Comparison(work, "copy-and-append hook", added["ours"], added["bare"], 1 / 2)
    yield Comparison(work, "nnsight", added["ours"], added["nnsight"], 2)


def _streamed_memory(steps: int) -> Comparison:
    """The peak resident memory of the whole run, beside that of its first tenth."""
    net, agents, batch = nn.Tanh(), ["a", "b", "c", "d"], torch.randn(4, 16)
    process, resident = psutil.Process(), []
    with tempfile.TemporaryDirectory() as folder, Probe(net, "", stream_to=folder) as probe:
        for step in range(steps):
            with probe.step(agents, done=step % 25 == 24):
                net(batch)
            if step % 1000 == 0:
                resident.append(process.memory_info().rss / 2**20)
    early = max(resident[: len(resident) // 10])
    work = f"Peak memory over {steps:,} streamed steps"
    return Comparison(work, "its first tenth", float(np.max(resident)), early, 1 / 1.01, "MiB")


@torch.no_grad()
def measure(quick: bool) -> Iterator[Comparison]:
    repeats = 5 if quick else 60
    yield _streamed_memory(100_000 if quick else 1_000_000)
    for agents in (3, 12):
        yield _rollout(agents, repeats)
    for shared in (False, True):
        yield from _added_cost(shared, 1, 32, 2000 if shared else 200, repeats)
        yield from _added_cost(shared, 16, 64, 200, repeats)
