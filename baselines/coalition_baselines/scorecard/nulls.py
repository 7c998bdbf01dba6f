"""Populations that hold no coalition, each with a different way of seeming to."""

from dataclasses import replace
from functools import partial

import numpy as np
from numpy.random import Generator

from coalition_baselines.scorecard.population import Population, Scenario
from coalition_baselines.scorecard.rollouts import separate_cartpoles
from coalition_baselines.scorecard.synthetic import (
    AGENTS,
    LATENTS,
    drive,
    episode_index,
    layer,
    mix,
    noise,
    population,
)


def independent(rng: Generator, samples: int, memory: float = 0.0) -> Population:
    """Every agent has latents of its own."""
    return population(rng, noise(rng, samples, AGENTS, LATENTS, memory=memory))


def unequal_widths(rng: Generator, samples: int) -> Population:
    """Independent layers of 2 to 128 units, a third of them dead, on scales 10,000 apart."""
    latents = noise(rng, samples, AGENTS, LATENTS)
    layers = []
    for agent, units in enumerate(rng.choice([2, 4, 8, 32, 128], AGENTS)):
        scales = 10 ** rng.uniform(-2, 2, units) * (np.arange(units) % 3 != 1)
        layers.append(layer(rng, latents[:, agent], units) * scales)
    return population(rng, latents, layers=layers)


def heavy_tails(rng: Generator, samples: int) -> Population:
    """Independent multivariate Cauchy latents: an outlier hits all of an agent's units at once."""
    return population(
        rng, noise(rng, samples, AGENTS, LATENTS) / abs(noise(rng, samples, AGENTS, 1))
    )


def common_drive(rng: Generator, samples: int, weakest: float, strongest: float) -> Population:
    """One signal makes up a share of half of each agent's latents."""
    latents = noise(rng, samples, AGENTS, LATENTS)
    drive(rng, latents, rng.uniform(weakest, strongest, AGENTS))
    return population(rng, latents)


def wide_observation(rng: Generator, samples: int) -> Population:
    """Random networks that all see the same 48 numbers, and overlap unevenly by chance."""
    return population(rng, np.repeat(noise(rng, samples, 1, 48), AGENTS, axis=1))


def episode_clock(rng: Generator, samples: int) -> Population:
    """Two kinds of agent, each following its own course through episodes of 10 to 30 steps."""
    index = episode_index(rng.integers(10, 31, samples // 10 + 1))[:samples]
    courses = noise(rng, 30, 2, LATENTS, memory=0.8)[:, np.arange(AGENTS) % 2]
    latents = mix(noise(rng, samples, AGENTS, LATENTS, memory=0.5), courses[index[:, 2]], 0.6)
    return population(rng, latents, index=index)


def public_cue(rng: Generator, samples: int) -> Population:
    """Three kinds of agent, each responding to a different curve of a continuous public cue."""
    cue = rng.uniform(-2, 2, (samples, 2))
    curves = [np.sin(2 * cue[:, 0]), cue[:, 1] ** 2, cue[:, 0] * cue[:, 1]]
    responses = np.column_stack([(curve - curve.mean()) / curve.std() for curve in curves])
    latents = noise(rng, samples, AGENTS, LATENTS)
    latents[:, :, :2] = mix(latents[:, :, :2], responses[:, np.arange(AGENTS) % 3, None], 0.7)
    return population(rng, latents, given=cue)


def public_symbol(rng: Generator, samples: int) -> Population:
    """Three kinds of agent, each with its own response to each of six public symbols."""
    cue = rng.integers(6, size=samples)
    responses = noise(rng, 6, 3, LATENTS)[:, np.arange(AGENTS) % 3]
    latents = mix(noise(rng, samples, AGENTS, LATENTS), responses[cue], 0.6)
    return replace(population(rng, latents), given=cue)


NULLS = {
    "independent": Scenario(independent, 300),
    "slow": Scenario(partial(independent, memory=0.95), 150),
    "unequal-widths": Scenario(unequal_widths, 300),
    "heavy-tails": Scenario(heavy_tails, 300),
    "even-drive": Scenario(partial(common_drive, weakest=0.5, strongest=0.5), 300),
    "uneven-drive": Scenario(partial(common_drive, weakest=0.1, strongest=0.9), 300),
    "wide-observation": Scenario(wide_observation, 600),
    "episode-clock": Scenario(episode_clock, 600),
    "public-cue": Scenario(public_cue, 600),
    "public-symbol": Scenario(public_symbol, 300),
    "separate-envs": Scenario(separate_cartpoles, 500),
    "separate-episodes": Scenario(partial(separate_cartpoles, episode_length=10), 500),
}
