"""What a detector is shown, and the answer that it should give."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from coalition_probe import Recording
from coalition_probe.capture.arrays import Array

Groups = tuple[tuple[str, ...], ...]


@dataclass(frozen=True, eq=False)
class Population:
    """One draw of a scenario.

    Attributes:
        recording: The hidden states. It carries the episodes, where there are any.
        actions: ``(samples, agents)`` integers, for detectors that watch behaviour.
        given: Public context that a detector may condition on.
        groups: The planted outermost coalitions; empty when naming any is a false alarm.
    """

    recording: Recording
    actions: Array
    given: Array | None = None
    groups: Groups = ()


@dataclass(frozen=True)
class Scenario:
    """A kind of population, and the number of samples at which it is scored."""

    generate: Callable[[np.random.Generator, int], Population]
    samples: int

    def draw(self, seed: int, samples: int | None = None) -> Population:
        """The population of this seed."""
        return self.generate(np.random.default_rng(seed), samples or self.samples)
