"""Synthetic populations with planted coalitions.

Each agent is a random ReLU layer of 32 units over 8 latents. Unless a scenario says otherwise,
2 of the 8 correlate at 0.5 between any two members of a group.
"""

from collections.abc import Sequence
from functools import partial

from numpy.random import Generator

from coalition_baselines.scorecard.population import Population, Scenario
from coalition_baselines.scorecard.synthetic import (
    AGENTS,
    LATENTS,
    THREE_GROUPS,
    couple,
    drive,
    mix,
    noise,
    population,
)


def grouped(
    rng: Generator,
    samples: int,
    groups: Sequence[Sequence[int]] = THREE_GROUPS,
    correlation: float = 0.5,
    memory: float = 0.0,
    agents: int = AGENTS,
) -> Population:
    """Groups that are independent of each other, and of the agents in no group."""
    latents = noise(rng, samples, agents, LATENTS, memory=memory)
    couple(rng, latents, groups, correlation, memory=memory)
    return population(rng, latents, groups)


def groups_under_drive(rng: Generator, samples: int) -> Population:
    """Three groups, all of whose members also follow one signal, with uneven strength."""
    latents = noise(rng, samples, AGENTS, LATENTS)
    couple(rng, latents, THREE_GROUPS, 0.5)
    drive(rng, latents, rng.uniform(0.3, 0.7, AGENTS))
    return population(rng, latents, THREE_GROUPS)


def delayed_pair(rng: Generator, samples: int) -> Population:
    """Among ten loners, one agent takes up what another held a step earlier."""
    latents = noise(rng, samples + 1, AGENTS, LATENTS)
    latents[1:, 1, :2] = mix(latents[1:, 1, :2], latents[:-1, 0, :2], 0.5**2)
    return population(rng, latents[1:], [(0, 1)])


PLANTED = {
    "weak-groups": Scenario(grouped, 300),
    "faint-groups": Scenario(partial(grouped, correlation=0.25), 600),
    "uneven-groups": Scenario(partial(grouped, groups=[(0, 1), (2, 3, 4), range(5, 12)]), 300),
    "one-pair": Scenario(partial(grouped, groups=[(0, 1)]), 400),
    "groups-under-drive": Scenario(groups_under_drive, 1000),
    "slow-groups": Scenario(partial(grouped, memory=0.95), 1000),
    "delayed-pair": Scenario(delayed_pair, 400),
}
