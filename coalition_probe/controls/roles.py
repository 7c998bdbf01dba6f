"""A permutation test for coalitions among roles that one model plays.

The people named in a prompt all depend on each other strongly, so the question is whether some
pairs do so more than others. If roles are cast at random and the model ignores who is with whom,
then shuffling the roles within each prompt changes nothing. That gives an exact null, and with it
the power to detect contrasts far smaller than `analyze` would call a boundary.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from scipy.special import chdtrc

from coalition_probe.analysis.layers import LayerSweep
from coalition_probe.capture.arrays import Array
from coalition_probe.capture.recording import Recording
from coalition_probe.controls.effects import LabelEffects
from coalition_probe.graph.fiedler import fiedler_cut
from coalition_probe.graph.scores import group_ratio
from coalition_probe.information.components import principal_scores
from coalition_probe.information.gaussian import gaussian_mi, information
from coalition_probe.information.inputs import as_recording, check_count
from coalition_probe.report.model import Coalition, Report

MIN_ROLES = 3
# Every subset of the roles is a candidate, and there are 2 ** roles of them.
MAX_ROLES = 12
MIN_PROMPTS = 20
PROMPTS_PER_COMPONENT = 5
# Keeps the whitening finite when a role's states span fewer directions than the pool's.
_RIDGE = 1e-4
_SHUFFLED_VALUES = 1 << 20


@dataclass(frozen=True, eq=False)
class RoleSweep(LayerSweep):
    """A layer sweep with the summed scores of the groups of each layer that has any."""

    evidence: Mapping[Any, float]

    @property
    def best(self) -> Any:
        """The layer with the most evidence. P-values cannot say: many reach their floor."""
        return max(self.evidence, key=self.evidence.__getitem__, default=None)


def sweep_roles(
    recordings: Mapping[Any, Any],
    *,
    given: Mapping[str, Any] | None = None,
    units: int = 12,
    permutations: int = 999,
    alpha: float = 0.05,
    seed: int = 0,
) -> RoleSweep:
    """Find groups of roles whose states depend on each other more than on the other roles'.

    A group's score is its mean dependence within less that across its boundary, by Gaussian mutual
    information or by covariance, whichever is less impressive. Its p-value is how often the best
    score over all groups and layers is as high once the roles are shuffled, so ``alpha`` bounds
    the chance of any finding in the whole sweep.

    Whatever else sets some roles apart, such as standing side by side in the text, is found just
    as a team is. Balance it away, or check for it with controls.

    Args:
        recordings: Layer to activations, keyed by role, with one row per prompt. All roles' states
            must come from one layer of one model.
        given: Role to ``(prompts,)`` or ``(prompts, k)`` labels, such as its name and its place in
            the text. Their effects are removed from all roles alike, so the test stays exact.
        units: The number of principal components kept, which are those of all roles pooled.
        permutations: Shuffles of the roles. The least p-value is ``1 / (permutations + 1)``.
    """
    check_count("units", units, 1)
    check_count("permutations", permutations, 1)
    if not 1 / (permutations + 1) <= alpha < 1:
        raise ValueError(f"alpha must lie between 1 / (permutations + 1) and 1, not {alpha}")
    roles, states, kept = _distinct_prompts(recordings)
    prompts, repeats = int(kept.sum()), int((~kept).sum())
    if given is not None:
        effects = LabelEffects(given, roles, kept)
        states = {layer: effects.remove(values) for layer, values in states.items()}
    units = max(1, min(units, prompts // PROMPTS_PER_COMPONENT))

    # One set of shuffles serves all layers, which keeps their dependence in the null.
    casts = np.tile(np.arange(len(roles), dtype=np.int8), (permutations + 1, prompts, 1))
    casts[1:] = np.random.default_rng(seed).permuted(casts[1:], axis=2)
    groups = _Groups(len(roles))
    scores = {layer: _pooled_scores(values, units, seed) for layer, values in states.items()}
    observed, by_chance = {}, np.full((permutations, len(groups.members)), -np.inf)
    for layer, values in scores.items():
        pair_mi, pair_covariance = _pair_dependence(values, casts)
        # Information alone would pair up two loners for being less noisy than a real team.
        strengths = np.minimum(groups.strengths(pair_mi), groups.strengths(pair_covariance))
        observed[layer] = pair_mi[0], strengths[0].copy()
        by_chance = np.maximum(by_chance, strengths[1:])

    settings = {
        "method": "roles",
        "layers": list(states),
        "units": units,
        "permutations": permutations,
        "alpha": alpha,
        "seed": seed,
    }
    notes = (f"{repeats} repeated prompts were counted once.",) if repeats else ()
    enough = prompts >= MIN_PROMPTS
    reports, evidence = {}, {}
    for layer, (pair_mi, strength) in observed.items():
        chosen = groups.select(strength, by_chance, alpha) if enough else {}
        matrix = gaussian_mi(list(scores[layer].swapaxes(0, 1)), units, seed)
        if chosen:
            verdict, evidence[layer] = "coalitions", strength[list(chosen)].sum()
        elif not enough:
            verdict = "inconclusive"
        else:
            dependent = _dependence_p_value(pair_mi, prompts, scores[layer].shape[2]) <= alpha
            verdict = "integrated" if dependent else "independent"
        reports[layer] = Report(
            verdict=verdict,
            coalitions=tuple(
                Coalition(
                    members=tuple(roles[i] for i in groups.members[group]),
                    p_value=p_value,
                    ratio=group_ratio(matrix, list(groups.members[group])),
                )
                for group, p_value in chosen.items()
            ),
            agents=roles,
            mi=matrix,
            cut=fiedler_cut(matrix),
            samples=prompts,
            settings=settings,
            reason=None if enough else f"there are only {prompts} different prompts",
            samples_needed=None if enough else MIN_PROMPTS,
            notes=notes,
        )
    return RoleSweep(reports, evidence)


class _Groups:
    """Every proper subset of two or more roles, and the pairs inside and across each."""

    def __init__(self, roles: int) -> None:
        self.members = [c for size in range(2, roles) for c in combinations(range(roles), size)]
        inside = np.array([np.isin(np.arange(roles), group) for group in self.members])
        first, second = (inside[:, ends] for ends in np.triu_indices(roles, 1))
        within, across = (
            m / m.sum(axis=1, keepdims=True) for m in (first & second, first ^ second)
        )
        self._weights = (within - across).T
        self._inside = inside
        self._sizes = inside.sum(axis=1)

    def strengths(self, dependence: Array) -> Array:
        """(casts, groups): within less across, in standard deviations of groups of that size.

        The real cast counts towards the deviation like any other, which keeps the test exact.
        """
        contrasts = dependence @ self._weights
        for size in np.unique(self._sizes):
            peers = self._sizes == size
            contrasts[:, peers] /= max(np.sqrt(np.mean(contrasts[:, peers] ** 2)), 1e-6)
        return contrasts

    def select(self, strength: Array, by_chance: Array, alpha: float) -> dict[int, float]:
        """Groups and their p-values: the strongest, then the strongest disjoint one, and so on.

        ``by_chance`` is (shuffles, groups). Each step is compared only with the groups that were
        still open to it, and is reached only if every step before it was significant.
        """
        chosen: dict[int, float] = {}
        still_open = np.arange(len(self.members))
        while still_open.size:
            group = int(still_open[strength[still_open].argmax()])
            # Ties are common in degenerate data, and rounding must not break them in our favour.
            beaten = by_chance[:, still_open].max(axis=1) >= strength[group] - 1e-6
            p_value = max([(beaten.sum() + 1) / (len(beaten) + 1), *chosen.values()])
            if p_value > alpha:
                break
            chosen[group] = float(p_value)
            still_open = still_open[~self._inside[still_open][:, self._inside[group]].any(axis=1)]
        return {group: chosen[group] for group in sorted(chosen, key=self.members.__getitem__)}


def _distinct_prompts(
    recordings: Mapping[Any, Any],
) -> tuple[tuple[str, ...], dict[Hashable, Array], Array]:
    """The roles, each layer's (prompts, roles, units) without repeats, and which were kept."""
    if isinstance(recordings, Recording) or not isinstance(recordings, Mapping) or not recordings:
        raise ValueError("pass a mapping from layer to recording, such as {14: recording}")
    layers = {layer: as_recording(values) for layer, values in recordings.items()}
    first = next(iter(layers.values()))
    if not MIN_ROLES <= len(first) <= MAX_ROLES:
        raise ValueError(f"the role test takes {MIN_ROLES} to {MAX_ROLES} roles, not {len(first)}")
    for layer, recording in layers.items():
        if set(recording) != set(first) or recording.samples != first.samples:
            raise ValueError(f"layer {layer!r} has other roles or prompts than the first layer")
        if len({values.shape[1] for values in recording.values()}) > 1:
            raise ValueError("roles of unequal width cannot be exchanged; use analyze instead")
        if not all(mask.all() for mask in recording.present.values()):
            raise ValueError("every role must be present in every row; use analyze instead")
        if recording.episodes.max() + 1 < recording.samples:
            raise ValueError("rows must be independent: pass recording.by_episode()")
    states = {
        layer: np.stack([recording[role] for role in first], axis=1)
        for layer, recording in layers.items()
    }
    seen = {
        hash(tuple(values[row].tobytes() for values in states.values())): row
        for row in range(first.samples)
    }
    kept = np.isin(np.arange(first.samples), list(seen.values()))
    return first.agents, {k: v[kept] for k, v in states.items()}, kept


def _pooled_scores(states: Array, units: int, seed: int) -> Array:
    """(prompts, roles, components). Pooling makes the components blind to the cast."""
    prompts, roles, width = states.shape
    scores = principal_scores(states.reshape(-1, width), units, seed=seed)
    if not scores.shape[1]:
        return np.zeros((prompts, roles, 1))
    return scores.reshape(prompts, roles, -1).astype(np.float64)


def _pair_dependence(scores: Array, casts: Array) -> tuple[Array, Array]:
    """Information and squared covariance, each (casts, pairs).

    In prompt n, role r is played by ``casts[:, n, r]``.
    """
    prompts, roles, units = scores.shape
    first, second = np.triu_indices(roles, 1)
    own = np.arange(roles)
    nats, squares = [], []
    for chunk in np.array_split(casts, min(len(casts), 1 + casts.size * units // _SHUFFLED_VALUES)):
        table = scores[np.arange(prompts)[:, None], chunk].reshape(len(chunk), prompts, -1)
        table -= table.mean(axis=1, keepdims=True)
        covariance = table.swapaxes(1, 2) @ table / prompts
        blocks = covariance.reshape(-1, roles, units, roles, units).swapaxes(2, 3)
        whiten = np.linalg.inv(np.linalg.cholesky(blocks[:, own, own] + _RIDGE * np.eye(units)))
        cross = whiten[:, first] @ blocks[:, first, second] @ whiten[:, second].swapaxes(2, 3)
        nats.append(information(cross))
        squares.append(np.square(blocks[:, first, second]).sum(axis=(2, 3)))
    return np.concatenate(nats), np.concatenate(squares)


def _dependence_p_value(pair_mi: Array, prompts: int, units: int) -> float:
    """Bartlett's test that no pair of roles is dependent at all."""
    statistic = 2 * (prompts - units - 1.5) * pair_mi.sum()
    return float(chdtrc(len(pair_mi) * units**2, statistic))
