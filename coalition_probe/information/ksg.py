"""The k-nearest-neighbour estimator of Kraskov, Stögbauer and Grassberger (their first)."""

import zlib

import numpy as np
from numba import njit
from scipy.special import digamma

from coalition_probe.capture.arrays import Array
from coalition_probe.information.components import principal_scores

# The neighbour search grows as samples ** 1.5 for single units, and nears samples ** 2 for more.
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
            radii = np.empty(samples)
            radii[orders[i]] = _radii(np.hstack([ordered[i], clouds[j][orders[i]]]), neighbours)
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


@njit(cache=True, nogil=True)
def _radii(points: Array, neighbours: int) -> Array:
    """Each point's distance to its k-th neighbour. ``points`` are sorted on their first axis."""
    radii = np.empty(len(points))
    nearest = np.empty(neighbours)
    for point in range(len(points)):
        radius = np.inf
        nearest[:] = radius
        for offset in range(1, len(points)):
            searching = False
            for other in (point - offset, point + offset):
                if 0 <= other < len(points) and abs(points[other, 0] - points[point, 0]) < radius:
                    searching = True
                    distance = _distance(points, point, other)
                    if distance < radius:
                        for rank in range(neighbours):
                            kept = nearest[rank]
                            nearest[rank], distance = min(kept, distance), max(kept, distance)
                        radius = nearest[-1]
            if not searching:
                break
        radii[point] = radius
    return radii


@njit(cache=True, nogil=True)
def _within(points: Array, radii: Array) -> Array:
    """How many others lie strictly inside each point's radius; sorted as for ``_radii``."""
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
