"""Building blocks of synthetic populations: latent variables, and random ReLU layers over them.

Latents have the shape ``(samples, agents, dimensions)`` and unit variance.
"""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from coalition_baselines.scorecard.population import Population
from coalition_probe import Recording
from coalition_probe.capture.arrays import Array

AGENTS = 12
LATENTS = 8
UNITS = 32
THREE_GROUPS = ((0, 1, 2, 3), (4, 5, 6, 7), (8, 9, 10, 11))


def noise(rng: Generator, *shape: int, memory: float = 0.0) -> Array:
    """Standard normal values whose correlation from one row to the next is ``memory``."""
    values = rng.standard_normal(shape)
    if memory:
        for row in range(1, len(values)):
            values[row] = memory * values[row - 1] + np.sqrt(1 - memory**2) * values[row]
    return values


def mix(own: Array, shared: Array, share: Array | float) -> Array:
    """Latents that take ``share`` of their variance from ``shared``, and the rest from ``own``."""
    return np.sqrt(1 - share) * own + np.sqrt(share) * shared


def couple(
    rng: Generator,
    latents: Array,
    groups: Sequence[Sequence[int]],
    correlation: float,
    *,
    dimensions: slice = slice(0, 2),
    memory: float = 0.0,
) -> None:
    """Make some ``dimensions`` correlate at ``correlation`` between any two agents of a group."""
    for group in groups:
        own = latents[:, list(group), dimensions]
        shared = noise(rng, len(own), 1, own.shape[2], memory=memory)
        latents[:, list(group), dimensions] = mix(own, shared, correlation)


def drive(rng: Generator, latents: Array, shares: Array, *, memory: float = 0.0) -> None:
    """Give each agent its share of one common signal, in the last four dimensions."""
    signal = noise(rng, len(latents), 1, 4, memory=memory)
    latents[:, :, -4:] = mix(latents[:, :, -4:], signal, shares[:, None])


def layer(rng: Generator, inputs: Array, units: int = UNITS) -> Array:
    """A random ReLU layer over ``(samples, dimensions)``."""
    weights = rng.standard_normal((inputs.shape[1], units)) / np.sqrt(inputs.shape[1])
    return np.maximum(inputs @ weights + 0.3 * rng.standard_normal(units), 0).astype(np.float32)


def episode_index(lengths: Sequence[int] | Array) -> Array:
    """The index of consecutive episodes of these lengths, in one env."""
    episodes = np.repeat(np.arange(len(lengths)), lengths)
    steps = np.concatenate([np.arange(length) for length in lengths])
    return np.column_stack([np.zeros_like(steps), episodes, steps])


def population(
    rng: Generator,
    latents: Array,
    groups: Sequence[Sequence[int]] = (),
    *,
    layers: Sequence[Array] | None = None,
    index: Array | None = None,
    given: Array | None = None,
) -> Population:
    """Agents in random order, each a random layer over its latents unless ``layers`` are given.

    An agent's action is the largest of its first four latents, so coupled agents often act alike.
    """
    agents = latents.shape[1]
    layers = layers or [layer(rng, latents[:, agent]) for agent in range(agents)]
    order = rng.permutation(agents)
    names = {int(agent): f"agent_{place}" for place, agent in enumerate(order)}
    return Population(
        Recording({name: layers[agent] for agent, name in names.items()}, index=index),
        actions=latents[:, order, :4].argmax(axis=2),
        given=given,
        groups=tuple(tuple(names[agent] for agent in group) for group in groups),
    )
