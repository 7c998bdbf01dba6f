"""Hidden states of several agents, aligned row by row."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, overload

import numpy as np

from coalition_probe.capture.arrays import Array, to_numbers, to_numpy


class Recording(Mapping[str, Array]):
    """A mapping from agent to ``(samples, units)``, in which row ``i`` is one moment for everyone.

    >>> recording = Recording({"a": np.ones((4, 8)), "b": np.ones((4, 2))})
    >>> recording["a"].shape, recording[:3].samples
    ((4, 8), 3)

    Args:
        activations: Agent to ``(samples, ...)``, or one ``(samples, agents, ...)`` array whose
            agents are named ``agent_0``, ``agent_1``, ... Trailing axes are flattened.
        index: ``(samples, 3)`` integers: the env, episode and step of each row. Rows of parallel
            envs may be interleaved. Without it each row is its own episode and ``indexed`` is
            False.
        present: Agent to ``(samples,)`` booleans, False where the agent did not act. Absent rows
            hold zeros. An agent left out is always present.
        observations: What each agent saw when it made each row, shaped like ``activations``.
        provenance: JSON-able facts about where the rows came from.
    """

    def __init__(
        self,
        activations: Any,
        *,
        index: Any = None,
        present: Mapping[Any, Any] | None = None,
        observations: Any = None,
        provenance: Mapping[str, Any] | None = None,
    ) -> None:
        tables = _tables(activations, "activations")
        if not tables:
            raise ValueError("a recording needs at least one agent")
        self.agents: tuple[str, ...] = tuple(tables)
        self.samples: int = len(tables[self.agents[0]])
        self.indexed: bool = index is not None
        self.index: Array = self._checked_index(index)
        self.present: dict[str, Array] = self._checked_masks(present or {})
        self._activations = self._aligned(tables, "activations")
        self.observations: dict[str, Array] | None = None
        if observations is not None:
            seen = _tables(observations, "observations", self.agents)
            self.observations = self._aligned(seen, "observations")
        self.provenance: dict[str, Any] = dict(provenance or {})

    def _checked_index(self, index: Any) -> Array:
        if index is None:
            index = np.zeros((self.samples, 3), np.int64)
            index[:, 1] = np.arange(self.samples)
        index = to_numpy(index)
        if index.shape != (self.samples, 3) or index.dtype.kind not in "iu":
            raise ValueError(
                f"index must hold integers (env, episode, step) in shape ({self.samples}, 3), "
                f"not {index.dtype} in shape {index.shape}"
            )
        return index.astype(np.int64, copy=False)

    def _checked_masks(self, present: Mapping[Any, Any]) -> dict[str, Array]:
        masks = {agent: np.ones(self.samples, bool) for agent in self.agents}
        for agent, values in present.items():
            mask = to_numpy(values)
            if str(agent) not in masks:
                raise ValueError(f"present names {agent!r}, which has no activations")
            if mask.shape != (self.samples,):
                raise ValueError(
                    f"present[{agent!r}] must have shape ({self.samples},), not {mask.shape}"
                )
            masks[str(agent)] = mask.astype(bool, copy=False)
        return masks

    def _aligned(self, tables: dict[str, Array], what: str) -> dict[str, Array]:
        """``tables`` in the order of ``agents``, with zeros in the absent rows."""
        if strangers := sorted(tables.keys() ^ set(self.agents)):
            raise ValueError(f"{what} and activations must name the same agents; see {strangers}")
        aligned = {}
        for agent, mask in self.present.items():
            table = tables[agent]
            if len(table) != self.samples:
                raise ValueError(
                    f"{what} of {agent!r} have {len(table)} rows, but the activations of "
                    f"{self.agents[0]!r} have {self.samples}. Rows must line up across agents: "
                    "mark those that an agent missed with Recording(..., present=)"
                )
            if not mask.all() and table[~mask].any():
                table = np.where(mask[:, None], table, table.dtype.type(0))
            aligned[agent] = table
        return aligned

    @overload
    def __getitem__(self, key: str) -> Array: ...
    @overload
    def __getitem__(self, key: slice | Array | list[int]) -> Recording: ...
    def __getitem__(self, key: Any) -> Array | Recording:
        """An agent's array by name; some of the rows by slice, boolean mask or row numbers."""
        if isinstance(key, slice | list | np.ndarray):
            return self._part(self.agents, key)
        return self._activations[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self.agents)

    def __len__(self) -> int:
        return len(self.agents)

    def __eq__(self, other: object) -> bool:
        """Whether the rows are the same; provenance is not compared."""
        return (
            isinstance(other, Recording)
            and (self.agents, self.indexed) == (other.agents, other.indexed)
            and np.array_equal(self.index, other.index)
            and _same(self, other)
            and _same(self.present, other.present)
            and _same(self.observations or {}, other.observations or {})
        )

    def __repr__(self) -> str:
        episodes = int(self.episodes.max(initial=-1)) + 1
        return f"<Recording of {len(self)} agents: {self.samples} samples, {episodes} episodes>"

    @cached_property
    def episodes(self) -> Array:
        """``(samples,)``: each row's episode, numbered from 0 in order of (env, episode)."""
        order = np.lexsort((self.index[:, 1], self.index[:, 0]))
        changes = np.diff(self.index[order, :2], axis=0).any(axis=1)
        episodes = np.zeros(self.samples, np.int64)
        episodes[order[1:]] = np.cumsum(changes)
        return episodes

    def select(self, agents: Iterable[str]) -> Recording:
        """The recording of some of the agents, in the order given."""
        agents = tuple(agents)
        if unknown := [agent for agent in agents if agent not in self._activations]:
            raise ValueError(f"the recording has no agents {unknown}; it has {list(self.agents)}")
        return self._part(agents, slice(None))

    def _part(self, agents: Sequence[str], rows: Any) -> Recording:
        def take(tables: Mapping[str, Array]) -> dict[str, Array]:
            return {agent: tables[agent][rows] for agent in agents}

        return Recording(
            take(self),
            index=self.index[rows] if self.indexed else None,
            present=take(self.present),
            observations=self.observations and take(self.observations),
            provenance=self.provenance,
        )

    def by_episode(self, how: Literal["mean", "last", "concat"] = "mean") -> Recording:
        """One sample per episode, made of the steps at which each agent was present.

        ``"mean"`` averages them, ``"last"`` keeps the last, and ``"concat"`` lays them side by
        side, which needs an agent to act equally often in every episode that it is in.
        Observations are reduced in the same way. Episodes keep the order in which they began.
        """
        if how not in ("mean", "last", "concat"):
            raise ValueError(f"how must be 'mean', 'last' or 'concat', not {how!r}")
        _, first_rows = np.unique(self.episodes, return_index=True)
        episodes = np.argsort(np.argsort(first_rows))[self.episodes]
        in_order = np.lexsort((self.index[:, 2], episodes))
        activations, observations, present = {}, {}, {}
        for agent in self.agents:
            rows = in_order[self.present[agent][in_order]]
            lengths = np.bincount(episodes[rows], minlength=len(first_rows))
            present[agent] = lengths > 0
            if how == "concat" and len(seen := np.unique(lengths[lengths > 0])) > 1:
                raise ValueError(
                    f"how='concat' needs episodes of one length, but {agent!r} has episodes of "
                    f"{seen[0]} and {seen[-1]} steps. Slice off unfinished episodes, or use 'mean'"
                )
            activations[agent] = _reduce(self[agent][rows], lengths, how)
            if self.observations:
                observations[agent] = _reduce(self.observations[agent][rows], lengths, how)
        index = self.index[np.sort(first_rows)]
        index[:, 2] = 0
        return Recording(
            activations,
            index=index if self.indexed else None,
            present=present,
            observations=observations or None,
            provenance={**self.provenance, "by_episode": how},
        )

    def by_round(self) -> Recording:
        """Turns that were recorded one per row, joined into rounds so that agents share rows.

        A round ends when an agent is about to act again. ``watch`` does this by itself.
        """
        order = np.lexsort((self.index[:, 2], self.episodes))
        acting = np.column_stack(list(self.present.values()))
        rounds = np.zeros(self.samples, np.int64)
        index: list[tuple[int, int, int]] = []
        acted = np.zeros(len(self), bool)
        for row in order:
            env, episode, _ = self.index[row]
            continues = bool(index) and index[-1][:2] == (env, episode)
            if not continues or (acted & acting[row]).any():
                index.append((env, episode, index[-1][2] + 1 if continues else 0))
                acted[:] = False
            acted |= acting[row]
            rounds[row] = len(index) - 1

        def joined(tables: Mapping[str, Array]) -> dict[str, Array]:
            result = {}
            for agent, mask in self.present.items():
                table = tables[agent]
                result[agent] = np.zeros((len(index), *table.shape[1:]), table.dtype)
                result[agent][rounds[mask]] = table[mask]
            return result

        return Recording(
            joined(self),
            index=np.array(index, np.int64).reshape(-1, 3) if self.indexed else None,
            present=joined(self.present),
            observations=self.observations and joined(self.observations),
            provenance=self.provenance,
        )

    @staticmethod
    def concatenate(parts: Iterable[Recording]) -> Recording:
        """Consecutive parts of one run, with their index as it stands. Compare ``merge``.

        An agent is absent from the rows of a part that lacks it. Observations are kept when
        every part has them.
        """
        parts = list(parts)
        if not parts:
            raise ValueError("there are no recordings to join")
        if len({part.indexed for part in parts}) > 1:
            raise ValueError("cannot join recordings that have an index with ones that have none")
        sizes = [part.samples for part in parts]
        observations = [part.observations for part in parts if part.observations]
        return Recording(
            _join(parts, sizes, "units"),
            index=np.concatenate([part.index for part in parts]) if parts[0].indexed else None,
            present=_join([part.present for part in parts], sizes, "masks"),
            observations=(
                _join(observations, sizes, "observed features")
                if len(observations) == len(parts)
                else None
            ),
            provenance=parts[0].provenance,
        )

    @staticmethod
    def merge(recordings: Iterable[Recording]) -> Recording:
        """Separate runs of the same policies, such as those of several workers, as one recording.

        Envs are renumbered, so that episodes of different runs are never taken for one.
        """
        recordings = list(recordings)
        merged = Recording.concatenate(recordings)
        merged.provenance = {"merged": [recording.provenance for recording in recordings]}
        if merged.indexed:
            row = first_env = 0
            for recording in recordings:
                envs, numbers = np.unique(recording.index[:, 0], return_inverse=True)
                merged.index[row : row + recording.samples, 0] = first_env + numbers
                row += recording.samples
                first_env += len(envs)
        return merged

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one safetensors file, atomically. Only an earlier recording is ever replaced."""
        from coalition_probe.capture.storage import save

        save(self, path)

    @staticmethod
    def load(path: str | os.PathLike[str]) -> Recording:
        """Read a saved file, or the finished chunks in a streamed folder."""
        from coalition_probe.capture.storage import load

        return load(path)


def _tables(values: Any, what: str, agents: Sequence[str] = ()) -> dict[str, Array]:
    """Agent to ``(samples, width)``, from a mapping or a ``(samples, agents, ...)`` array."""
    if not isinstance(values, Mapping):
        stacked = to_numbers(values, what)
        if stacked.ndim < 3:
            raise ValueError(
                f"{what} must map each agent to (samples, units), or be one array "
                f"(samples, agents, units); got shape {stacked.shape}"
            )
        if len(agents) != stacked.shape[1]:
            agents = [f"agent_{number}" for number in range(stacked.shape[1])]
        values = dict(zip(agents, stacked.swapaxes(0, 1), strict=True))
    tables = {}
    for agent, rows in values.items():
        array = to_numbers(rows, f"{what} of {agent!r}")
        if array.ndim == 0:
            raise ValueError(f"{what} of {agent!r} must have one row per sample, not one number")
        if str(agent) in tables:
            raise ValueError(f"two agents are named {str(agent)!r}")
        tables[str(agent)] = array.reshape(len(array), math.prod(array.shape[1:]))
    return tables


def _same(first: Mapping[str, Array], second: Mapping[str, Array]) -> bool:
    return list(first) == list(second) and all(
        np.array_equal(first[agent], second[agent], equal_nan=True) for agent in first
    )


def _reduce(rows: Array, lengths: Array, how: str) -> Array:
    """``rows``, which lie episode after episode, as one row per episode (zeros if it has none)."""
    counts = lengths[lengths > 0]
    stops = np.cumsum(counts)
    if how == "last" or not len(counts):
        reduced = rows[stops - 1]
    elif how == "concat":
        reduced = rows.reshape(len(counts), -1)
    else:
        totals = np.add.reduceat(rows, stops - counts, dtype=np.float64)
        reduced = (totals / counts[:, None]).astype(np.result_type(rows.dtype, np.float32))
    table = np.zeros((len(lengths), reduced.shape[1]), reduced.dtype)
    table[lengths > 0] = reduced
    return table


def _join(parts: Sequence[Mapping[str, Array]], sizes: list[int], what: str) -> dict[str, Array]:
    """Each agent's arrays end to end, with zeros for the parts that lack the agent."""
    examples: dict[str, Array] = {}
    for part in parts:
        for agent, array in part.items():
            example = examples.setdefault(agent, array)
            if example.shape[1:] != array.shape[1:]:
                raise ValueError(
                    f"{agent!r} has {example.shape[1]} {what} in one recording "
                    f"and {array.shape[1]} in another"
                )
    return {
        agent: np.concatenate(
            [
                part[agent] if agent in part else np.zeros((size, *like.shape[1:]), like.dtype)
                for part, size in zip(parts, sizes, strict=True)
            ]
        )
        for agent, like in examples.items()
    }
