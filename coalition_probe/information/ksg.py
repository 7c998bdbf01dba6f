"""The k-nearest-neighbour estimator of Kraskov, Stögbauer and Grassberger (their first)."""

import zlib

import numpy as np
from numba import njit
from scipy.special import digamma

from coalition_probe.capture.arrays import Array
from coalition_probe.information.components import principal_scores

# The neighbour search nears samples ** 2 once agents have several units.
MAX_SAMPLES_SINGLE_UNIT = 1_000_000
MAX_SAMPLES = 50_000


def ksg_mi(layers: list[Array], units: int, seed: int, neighbours: int) -> Array:
    """``(agents, agents)`` in nats between ``(samples, width)`` layers, each taken as a whole.

    A layer wider than ``units`` is replaced by that many leading components.
    """
    samples = len(layers[0])
    single = min(units, max(layer.shape[1] for layer in layers)) == 1
    if samples > (limit := MAX_SAMPLES_SINGLE_UNIT if single else MAX_SAMPLES):
        raise ValueError(f"estimator='ksg' takes at most {limit:,} such samples, not {samples:,}")
    matrix = np.zeros((len(layers), len(layers)))
    if samples <= neighbours:
        return matrix

    clouds = [_points(layer, units, seed) for layer in layers]
    live = [number for number, cloud in enumerate(clouds) if cloud.shape[1]]
    orders = {i: np.argsort(clouds[i][:, 0]) for i in live}
    ordered = {i: clouds[i][orders[i]] for i in live}
    digammas = digamma(np.arange(1, samples + 1))
    for i in live:
        for j in live[: live.index(i)]:
            radii = _radii(np.hstack([clouds[i], clouds[j]]), neighbours)
            crowding = sum(digammas[_within(ordered[a], radii[orders[a]])].mean() for a in (i, j))
            matrix[i, j] = max(digammas[neighbours - 1] + digammas[-1] - crowding, 0)
    return matrix + matrix.T


def _points(layer: Array, units: int, seed: int) -> Array:
    """The layer's live units at unit variance, with a trace of noise to separate tied points."""
    points = layer[:, layer.max(axis=0) > layer.min(axis=0)]
    if points.shape[1] > units:
        points = principal_scores(points, units, seed=seed)
    points = points.astype(np.float64)
    # Seeded by the data: the same noise in two agents would be information that they share.
    rng = np.random.default_rng([seed, zlib.crc32((points > points[0]).tobytes())])
    points = (points - points.mean(axis=0)) / points.std(axis=0)
    return np.ascontiguousarray(points + 1e-10 * rng.standard_normal(points.shape))


@njit(cache=True, nogil=True)
def _distance(points: Array, a: int, b: int) -> float:
    distance = 0.0
    for axis in range(points.shape[1]):
        distance = max(distance, abs(points[a, axis] - points[b, axis]))
    return distance


def _radii(points: Array, neighbours: int) -> Array:
    """Each point's distance to its k-th neighbour, by the largest difference on any axis."""
    from scipy.spatial import KDTree

    tree = KDTree(points, 16, balanced_tree=False, compact_nodes=False)
    radii = np.empty(len(points))
    # In the tree's own order, each search finds in the cache what the last one read.
    radii[tree.indices] = tree.query(points[tree.indices], [neighbours + 1], p=np.inf)[0][:, 0]
    return radii


@njit(cache=True, nogil=True)
def _within(points: Array, radii: Array) -> Array:
    """How many others lie strictly inside each point's radius; sorted on the first axis."""
    counts = np.zeros(len(points), np.int64)
    for point in range(len(points)):
        for direction, room in ((-1, point), (1, len(points) - 1 - point)):
            reach, beyond = 0, room + 1
            while beyond - reach > 1:
                middle = (reach + beyond) // 2
                inside = (
                    abs(points[point + direction * middle, 0] - points[point, 0]) < radii[point]
                )
                reach, beyond = (middle, beyond) if inside else (reach, middle)
            if points.shape[1] == 1:
                counts[point] += reach
                continue
            for offset in range(1, reach + 1):
                counts[point] += _distance(points, point, point + direction * offset) < radii[point]
    return counts
