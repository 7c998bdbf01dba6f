"""Collecting steps cheaply, and turning them into recordings a chunk at a time."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from coalition_probe.capture.arrays import Array
from coalition_probe.capture.recording import Recording
from coalition_probe.capture.rows import CaptureError, Plan, Source
from coalition_probe.capture.storage import chunk_path

# Wide rows close a chunk early, so that a stream's memory does not grow with the network.
_CHUNK_VALUES = 2**24
_IDLE = (0, 0, -1)


class StepLog:
    """The steps taken so far. Arrays wait in lists, and are sorted by agent once per chunk."""

    def __init__(
        self,
        layers: Sequence[str],
        agents: Sequence[str],
        provenance: Mapping[str, Any],
        folder: Path | None,
        chunk_samples: int,
    ) -> None:
        self._provenance = provenance
        self._order = {agent: number for number, agent in enumerate(agents)}
        self._folders = _stream_folders(folder, layers) if folder else {}
        self._chunks: dict[str, list[Recording]] = {layer: [] for layer in layers}
        self._written = dict.fromkeys(layers, 0)
        self._chunk_samples = chunk_samples
        self._widths: dict[tuple[str | None, str], int] = {}
        self._observed: bool | None = None
        self._clocks: dict[int, tuple[int, int, int]] = {}
        self._index: list[tuple[int, int, int]] = []
        self._waiting: dict[Plan, tuple[list[int], list[Array]]] = {}
        self._reserved = 0

    @property
    def agents(self) -> list[str]:
        """The agents seen so far."""
        return list(dict.fromkeys(agent for _, agent in self._widths))

    def reserve_envs(self, count: int) -> int:
        """The first of ``count`` env numbers that are not in use."""
        first = self._reserved
        while any(env in self._clocks for env in range(first, first + count)):
            first += 1
        self._reserved = first + count
        return first

    def admit(self, plan: Plan) -> None:
        """Check that steps of this plan fit with the earlier ones."""
        if plan.parts:
            self._admit({(part.layer, part.agent): part.width for part in plan.parts})

    def _admit(self, widths: dict[tuple[str | None, str], int]) -> None:
        observed = any(layer is None for layer, _ in widths)
        if self._observed not in (None, observed):
            raise CaptureError("observations must be given at every step or at none")
        for (layer, agent), width in widths.items():
            if (before := self._widths.get((layer, agent), width)) != width:
                raise CaptureError(
                    f"{Source(layer, (agent,))}: {width} values in this step and {before} before. "
                    "Is a pass that is not part of the step outside `with probe.paused():`?"
                )
        self._observed = observed
        self._widths.update(widths)
        for _, agent in widths:
            self._order.setdefault(agent, len(self._order))
        values = max(1, sum(self._widths.values()))
        self._chunk_samples = min(self._chunk_samples, max(1, _CHUNK_VALUES // values))

    def append(
        self, plan: Plan, arrays: list[Array], first_env: int = 0, idle: Collection[int] = ()
    ) -> None:
        """Log one step. The envs in ``idle`` took no step, so their rows are left out."""
        if plan not in self._waiting:
            self._waiting[plan] = ([], [])
        starts, waiting = self._waiting[plan]
        starts.append(len(self._index))
        waiting += arrays
        self._tick(plan.envs, first_env, idle)
        if len(self._index) >= self._chunk_samples:
            self.flush()

    def extend(self, chunks: Mapping[str, Recording], done: Array) -> None:
        """Log a rollout: for each layer, rows in the order of ``done``, which is (steps, envs)."""
        widths: dict[tuple[str | None, str], int] = {}
        for layer, chunk in chunks.items():
            for name, tables in ((layer, chunk), (None, chunk.observations or {})):
                widths.update({(name, agent): t.shape[1] for agent, t in tables.items()})
        if widths:
            self._admit(widths)
        self.flush()
        for flags in done:
            self._tick(range(len(flags)))
            self.end_episodes(np.flatnonzero(flags).tolist())
        index, self._index = np.array(self._index, np.int64).reshape(-1, 3), []
        for layer, chunk in chunks.items():
            self._store(layer, index, chunk, chunk.present, chunk.observations)

    def _tick(self, envs: Iterable[int], first_env: int = 0, idle: Collection[int] = ()) -> None:
        index, clocks = self._index, self._clocks
        for env in envs:
            if env in idle:
                index.append(_IDLE)
                continue
            env += first_env
            now = clocks.get(env) or (env, 0, 0)
            index.append(now)
            clocks[env] = (env, now[1], now[2] + 1)

    def end_episodes(self, envs: Iterable[int] | None) -> None:
        """The next step of each of ``envs`` (None: all) begins a new episode."""
        for env in self._clocks if envs is None else envs:
            now = self._clocks.get(env)
            if now and now[2]:
                self._clocks[env] = (env, now[1] + 1, 0)

    def set_step(self, env: int, step: int) -> None:
        """Number the next step of ``env``, for a recording that joins an episode part-way."""
        self._clocks[env] = (env, self._clocks.get(env, (env, 0, 0))[1], step)

    def flush(self) -> None:
        """Turn the waiting steps into one chunk per layer."""
        if not self._index:
            return
        index = np.array(self._index, np.int64)
        tables, masks = self._sort_by_agent()
        for layer in self._chunks:
            if tables[layer]:
                self._store(layer, index, tables[layer], masks[layer], tables.get(None))
        self._index, self._waiting = [], {}

    def _sort_by_agent(self) -> tuple[dict[Any, dict[str, Array]], dict[Any, dict[str, Array]]]:
        """The waiting rows and their masks, as layer -> agent -> array."""
        samples = len(self._index)
        tables: dict[Any, dict[str, Array]] = defaultdict(dict)
        masks: dict[Any, dict[str, Array]] = defaultdict(dict)
        for plan, (starts, arrays) in self._waiting.items():
            first_rows = np.array(starts)[:, None]
            stacked_call = None
            for layer, agent, call, width, rows, positions in plan.parts:
                if call != stacked_call:
                    steps, stacked_call = np.array(arrays[call :: len(plan.calls)]), call
                    if (axis := plan.calls[call][0].agent_axis) is not None:
                        steps = np.moveaxis(steps, axis + (axis >= 0), -2)
                    steps = steps.reshape(len(starts), -1, width)
                table = tables[layer].get(agent)
                if table is None:
                    table = np.zeros((samples, width), steps.dtype)
                    masks[layer][agent] = np.zeros(samples, bool)
                table = table.astype(np.result_type(table, steps), copy=False)
                table[first_rows + positions] = steps[:, rows]
                tables[layer][agent] = table
                masks[layer][agent][first_rows + positions] = True
        return tables, masks

    def _store(
        self,
        layer: str,
        index: Array,
        tables: Mapping[str, Array],
        masks: Mapping[str, Array],
        observations: Mapping[str, Array] | None,
    ) -> None:
        """Keep, as a chunk, the rows in which anyone is present."""
        wanted = np.any(list(masks.values()), axis=0) & (index[:, 2] >= 0)
        if not wanted.any():
            return
        agents = sorted(tables, key=self._order.__getitem__)
        chunk = Recording(
            {agent: tables[agent] for agent in agents},
            index=index,
            present=masks,
            observations=observations and {agent: observations[agent] for agent in agents},
            provenance={**self._provenance, "layer": layer},
        )
        if not wanted.all():
            chunk = chunk[wanted]
        if self._folders:
            path = chunk_path(self._folders[layer], self._written[layer])
            if path.exists():
                raise FileExistsError(f"another run is streaming to {path.parent}")
            chunk.save(path)
        else:
            self._chunks[layer].append(chunk)
        self._written[layer] += 1

    def stored(self, layer: str) -> Recording | Path | None:
        """All the steps so far, or the folder that holds them, or None if there are none."""
        self.flush()
        if not self._written[layer]:
            return None
        if self._folders:
            return self._folders[layer]
        chunks = self._chunks[layer]
        if len(chunks) > 1:
            chunks[:] = [Recording.concatenate(chunks)]
        return chunks[0]


def _stream_folders(folder: Path, layers: Sequence[str]) -> dict[str, Path]:
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise FileExistsError(f"{folder} is not empty; stream each run to a folder of its own")
    if len(layers) == 1:
        return {layers[0]: folder}
    return {layer: folder / f"layer-{quote(layer, safe='')}" for layer in layers}
