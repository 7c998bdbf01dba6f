"""Measuring a policy: many episodes of a game as one batch, under the public ``Probe``."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coalition_baselines.learners.policy import Policy
from coalition_envs import Game, Simulator
from coalition_envs.core.arguments import whole_number
from coalition_probe.capture.probe import Probe
from coalition_probe.capture.recording import Recording


@dataclass(frozen=True)
class Rollout:
    """What a policy did in a batch of episodes, and what was going on inside it."""

    recording: Recording  # a row for each step of each episode, with observations
    actions: NDArray[np.intp]  # (steps, episodes, agents)
    rewards: NDArray[np.float64]  # (steps, episodes, agents)


def probe_for(policy: Policy, layer: str | Sequence[str] | None = None, **options: Any) -> Probe:
    """A probe on ``layer`` of a stacked policy; by default on its last hidden layer."""
    return Probe(policy, layer or policy.layer, agents=policy.agents, agent_axis=-2, **options)


def roll_out(
    policy: Policy,
    game: Game,
    episodes: int = 150,
    *,
    seed: int = 0,
    round: int = 0,
    max_cycles: int = 1,
    layer: str | None = None,
    greedy: bool = False,
) -> Rollout:
    """Play and record ``episodes`` fresh episodes, with membership held as it is at ``round``."""
    if not isinstance(game, Game):
        raise TypeError(f"roll_out takes a Game, such as env.unwrapped.game, not {game!r}")
    if (policy.agents, policy.spaces.n_features) != (game.agents, game.n_features):
        raise ValueError(
            f"the policy has {len(policy.agents)} agents of {policy.spaces.n_features} features, "
            f"but the game has {len(game.agents)} of {game.n_features}"
        )
    # A child of the seed, so that these are not the episodes that training began with.
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[1, 0]))
    simulator = Simulator(game, max_cycles)
    copies = whole_number("episodes", episodes, 1)
    observations = simulator.reset([rng], copies, {"round": round, "frozen": True})
    actions, rewards = [], []
    with probe_for(policy, layer, provenance={"game": repr(game), "seed": int(seed)}) as probe:
        while simulator.running:
            with probe.step(observations=observations):
                actions.append(policy.choose(observations, None if greedy else rng))
            observations, paid, _ = simulator.step(actions[-1])
            rewards.append(paid)
    return Rollout(probe.recording, np.array(actions), np.array(rewards))
