"""Torch policies rolled out in Gymnasium's CartPole, recorded by the probe."""

import gymnasium
import numpy as np
from numpy.random import Generator

from coalition_baselines.scorecard.population import Population
from coalition_baselines.scorecard.synthetic import AGENTS, UNITS
from coalition_probe import Probe

# Roughly the spread of the cart's position and speed, and of the pole's angle and speed.
SPREAD = np.array([0.5, 0.5, 0.05, 0.5])
# Pushing towards where the pole is falling keeps it up for hundreds of steps.
BALANCE = np.array([0.05, 0.3, 1.0, 1.0])


def separate_cartpoles(
    rng: Generator, samples: int, episode_length: int | None = None
) -> Population:
    """Copies of one stochastic policy, each balancing a pole of its own.

    Without ``episode_length`` this is one long run, in which a copy restarts when its pole falls.
    With it, all restart together after that many steps.
    """
    import torch

    steps = episode_length or samples
    episodes = samples // steps
    # Units come in opposite pairs, so that the readout can be fitted to the balancing rule.
    half = rng.standard_normal((UNITS // 2, 4))
    readout = np.linalg.lstsq(half.T, BALANCE)[0]
    policy = torch.nn.Sequential(
        torch.nn.utils.skip_init(torch.nn.Linear, 4, UNITS, bias=False),
        torch.nn.ReLU(),
        torch.nn.utils.skip_init(torch.nn.Linear, UNITS, 1, bias=False),
    )
    policy.load_state_dict(
        {
            "0.weight": torch.tensor(np.r_[half, -half] / SPREAD),
            "2.weight": torch.tensor(np.r_[readout, -readout][None]),
        }
    )

    envs = gymnasium.make_vec("CartPole-v1", num_envs=episodes * AGENTS)
    rows = [(episode, f"agent_{agent}") for episode in range(episodes) for agent in range(AGENTS)]
    observations, _ = envs.reset(seed=int(rng.integers(2**31)))
    actions = np.zeros((steps, len(rows)), int)
    with Probe(policy, layer="1") as probe, torch.no_grad():
        for step in range(steps):
            with probe.step(rows=rows):
                logits = policy(torch.from_numpy(observations)).numpy()[:, 0]
            actions[step] = logits > rng.logistic(size=len(rows))
            observations, *_ = envs.step(actions[step])
    return Population(probe.recording, actions.reshape(-1, AGENTS))
