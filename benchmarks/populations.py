"""Inputs for the analysis benchmarks, and the plain scikit-learn way of measuring them."""

import warnings
from itertools import combinations

import numpy as np
from sklearn.metrics import mutual_info_score
from sklearn.preprocessing import KBinsDiscretizer

from coalition_baselines.scorecard.synthetic import couple, layer


def layers(agents: int, units: int, samples: int, grouped: int | None = None, seed: int = 0):
    """Random ReLU layers. The first ``grouped`` agents, by default all, form groups of four."""
    rng = np.random.default_rng(seed)
    latents = rng.standard_normal((samples, agents, 8), dtype=np.float32)
    firsts = range(0, agents if grouped is None else grouped, 4)
    couple(rng, latents, [range(first, first + 4) for first in firsts], 0.5)
    return {f"agent_{agent}": layer(rng, latents[:, agent], units) for agent in range(agents)}


def codes(states: dict[str, np.ndarray]) -> list[np.ndarray]:
    """Eight units of each agent, in eight uniform bins."""
    with warnings.catch_warnings(action="ignore"):
        binner = KBinsDiscretizer(8, encode="ordinal", strategy="uniform")
        return [binner.fit_transform(values[:, :8]).astype(int) for values in states.values()]


def scikit_learn_matrix(states: dict[str, np.ndarray]) -> np.ndarray:
    """Eq. 17, one pair of units at a time."""
    binned = codes(states)
    matrix = np.zeros((len(binned), len(binned)))
    for i, j in combinations(range(len(binned)), 2):
        matrix[i, j] = np.mean([mutual_info_score(p, q) for p in binned[i].T for q in binned[j].T])
    return matrix + matrix.T
