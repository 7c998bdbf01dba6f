"""The behavioural baselines of section 4.3: clustering agents by how often they act alike."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.cluster import KMeans, SpectralClustering
from sklearn.metrics import adjusted_rand_score

Groups = Sequence[Sequence[str]]


def agreement_matrix(actions: ArrayLike) -> NDArray[np.float64]:
    """``(agents, agents)``: the share of samples in which two agents chose the same action.

    ``actions`` holds integers, with the agents on the last axis; other axes are all samples.
    """
    values = np.asarray(actions)
    if values.ndim < 2 or values.size == 0 or values.dtype.kind not in "iub":
        raise ValueError(
            "actions must be integers of shape (samples, agents), "
            f"not {values.dtype} of shape {values.shape}"
        )
    values = values.reshape(-1, values.shape[-1])
    counts = np.zeros((values.shape[1],) * 2)
    for action in np.unique(values):
        chose = (values == action).astype(np.float64)
        counts += chose.T @ chose
    return counts / len(values)


def cluster_behaviour(
    agreement: NDArray[Any],
    agents: Sequence[str],
    n_groups: int,
    method: Literal["kmeans", "spectral"] = "kmeans",
    seed: int = 0,
) -> tuple[tuple[str, ...], ...]:
    """Split the agents by k-means on the rows of ``agreement``, or by spectral clustering on it.

    Both must be told how many groups to find, and neither can answer that there are none.
    """
    if method == "kmeans":
        model = KMeans(n_groups, n_init=10, random_state=seed)
    elif method == "spectral":
        model = SpectralClustering(n_groups, affinity="precomputed", random_state=seed)
    else:
        raise ValueError(f'method must be "kmeans" or "spectral", not {method!r}')
    groups: dict[int, list[str]] = {}
    for agent, label in zip(agents, model.fit_predict(agreement), strict=True):
        groups.setdefault(label, []).append(agent)
    return tuple(tuple(members) for members in groups.values())


def adjusted_rand_index(found: Groups, planted: Groups, agents: Sequence[str]) -> float:
    """1 for the same grouping, about 0 for an unrelated one. Unlisted agents stand alone."""

    def labels(groups: Groups) -> list[int]:
        number = {agent: i for i, members in enumerate(groups) for agent in members}
        if strangers := number.keys() - set(agents):
            raise ValueError(f"these group members are not among the agents: {sorted(strangers)}")
        return [number.get(agent, -1 - i) for i, agent in enumerate(agents)]

    return float(adjusted_rand_score(labels(planted), labels(found)))
