"""Collecting steps cheaply, and turning them into recordings a chunk at a time."""

from array import array
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from coalition_probe.capture.arrays import Array
from coalition_probe.capture.clock import Clock
from coalition_probe.capture.recording import Recording
from coalition_probe.capture.rows import CaptureError, Plan, Source
from coalition_probe.capture.storage import chunk_path

# Wide rows close a chunk early, so that a stream's memory does not grow with the network.
_CHUNK_VALUES = 2**24
_MAX_PLANS = 1024
_MAX_PILE_BYTES = 2**26

# Layer (None for observations) to agent to array.
_Tables = dict[str | None, dict[str, Array]]


class _Pile:
    """The steps of one plan: the first row of each, and one growing array for each call."""

    def __init__(self, plan: Plan) -> None:
        self.starts = array("q")
        self.room = 1
        self.stacks = [np.empty((1, *shape), dtype) for _, shape, dtype in plan.calls]

    def grow(self) -> None:
        # Room that is never written takes no memory, so generous steps cost little.
        self.room *= 4
        for number, full in enumerate(self.stacks):
            self.stacks[number] = np.empty((self.room, *full.shape[1:]), full.dtype)
            self.stacks[number][: len(full)] = full


class StepLog:
    """The steps taken so far. Arrays pile up as they come, and are sorted by agent on demand."""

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
        self._waiting: dict[Plan, _Pile] = {}
        self.clock = Clock()

    @property
    def agents(self) -> list[str]:
        """The agents seen so far."""
        return list(dict.fromkeys(agent for _, agent in self._widths))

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
        pile = self._waiting.get(plan)
        if pile is None or len(pile.starts) == pile.room:
            pile = self._make_room(plan)
        clock, step = self.clock, len(pile.starts)
        pile.starts.append(clock.rows)
        for number, stack in enumerate(pile.stacks):
            stack[step] = arrays[number]
        clock.tick(plan.envs, first_env, idle)
        if self._folders and clock.rows >= self._chunk_samples:
            self.flush()

    def _make_room(self, plan: Plan) -> _Pile:
        pile = self._waiting.get(plan)
        if pile is not None and sum(stack.nbytes for stack in pile.stacks) < _MAX_PILE_BYTES:
            pile.grow()
            return pile
        if pile is not None or len(self._waiting) >= _MAX_PLANS:
            self.flush()
        pile = self._waiting[plan] = _Pile(plan)
        return pile

    def extend(self, chunks: Mapping[str, Recording], done: Array) -> None:
        """Log a rollout: for each layer, rows in the order of ``done``, which is (steps, envs)."""
        widths: dict[tuple[str | None, str], int] = {}
        for layer, chunk in chunks.items():
            for name, tables in ((layer, chunk), (None, chunk.observations or {})):
                widths.update({(name, agent): t.shape[1] for agent, t in tables.items()})
        if widths:
            self._admit(widths)
        self.flush()
        envs = range(done.shape[1])
        for flags in done:
            self.clock.tick(envs)
            self.clock.end_episodes(np.flatnonzero(flags).tolist())
        index = self.clock.take_index()
        for layer, chunk in chunks.items():
            self._store(layer, index, chunk, chunk.present, chunk.observations)

    def flush(self) -> None:
        """Turn the waiting steps into one chunk per layer."""
        if not self._waiting:
            return
        index, waiting, self._waiting = self.clock.take_index(), self._waiting, {}
        tables, masks = _sort_by_agent(waiting, len(index))
        for layer in self._chunks:
            if tables[layer]:
                self._store(layer, index, tables[layer], masks[layer], tables.get(None))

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


def _sort_by_agent(waiting: dict[Plan, _Pile], samples: int) -> tuple[_Tables, _Tables]:
    """The waiting rows, and the masks of who is present in them."""
    tables: _Tables = defaultdict(dict)
    masks: _Tables = defaultdict(dict)
    for plan, pile in waiting.items():
        batches: dict[int, Array] = {}
        for layer, agent, call, width, rows, positions in plan.parts:
            if call not in batches:
                steps = pile.stacks[call][: len(pile.starts)]
                batches[call] = plan.calls[call][0].as_rows(steps, width)
            batch, envs = batches[call], len(plan.envs)
            stride, uneven = divmod(batch.shape[1], envs)
            in_every_row = len(waiting) == 1 and not uneven and positions == list(range(envs))
            if in_every_row and rows == list(range(rows[0], batch.shape[1], stride)):
                # The usual case, a batch that goes env by env, needs no copy.
                tables[layer][agent] = batch.reshape(samples, stride, width)[:, rows[0]]
                masks[layer][agent] = np.ones(samples, bool)
                continue
            table = tables[layer].get(agent)
            if table is None:
                table = np.zeros((samples, width), batch.dtype)
                masks[layer][agent] = np.zeros(samples, bool)
            table = tables[layer][agent] = table.astype(np.result_type(table, batch), copy=False)
            targets = np.array(pile.starts)[:, None] + positions
            table[targets] = batch[:, rows]
            masks[layer][agent][targets] = True
    return tables, masks


def _stream_folders(folder: Path, layers: Sequence[str]) -> dict[str, Path]:
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise FileExistsError(f"{folder} is not empty; stream each run to a folder of its own")
    if len(layers) == 1:
        return {layers[0]: folder}
    return {layer: folder / f"layer-{quote(layer, safe='')}" for layer in layers}
