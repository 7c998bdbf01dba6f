"""Recording arrays from any framework, step by step."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

import numpy as np

from coalition_probe.capture.arrays import to_numpy
from coalition_probe.capture.ledger import Ledger, StepBlock
from coalition_probe.capture.recording import Recording
from coalition_probe.capture.rollouts import flatten_rollout
from coalition_probe.capture.rows import CaptureError, Rules
from coalition_probe.capture.steplog import StepLog

Env = TypeVar("Env")


class Recorder:
    """Builds a ``Recording`` from hidden states that you hand it; ``Probe`` adds torch hooks.

    >>> recorder = Recorder()
    >>> with recorder.step():
    ...     recorder.add({"a": np.ones(8), "b": np.ones(8)})
    >>> recorder.recording["a"].shape
    (1, 8)

    Args:
        agents: Who to record; by default, everyone who acts. It is also the default for ``rows``.
        layers: The names under which arrays are added, if there are several kinds.
        agent_axis: The axis that runs over ``agents`` in arrays that hold them all. The last
            axis is then the units, and any others are parallel envs.
        on_repeat: ``"last"`` keeps the latest of several captures for an agent in one step.
        on_missing: ``"absent"`` marks an agent absent from a step in which it has no capture.
        stream_to: A new or empty folder. Rows are written there ``chunk_samples`` at a time, or
            fewer if they are very wide, and do not stay in memory.
        provenance: JSON-able facts to keep with the recording.
    """

    def __init__(
        self,
        agents: Iterable[Any] | None = None,
        *,
        layers: str | Sequence[str] = "hidden",
        agent_axis: int | None = None,
        on_repeat: Literal["error", "last"] = "error",
        on_missing: Literal["error", "absent"] = "error",
        stream_to: str | os.PathLike[str] | None = None,
        chunk_samples: int = 4096,
        provenance: Mapping[str, Any] | None = None,
    ) -> None:
        if on_repeat not in ("error", "last"):
            raise ValueError(f"on_repeat must be 'error' or 'last', not {on_repeat!r}")
        if on_missing not in ("error", "absent"):
            raise ValueError(f"on_missing must be 'error' or 'absent', not {on_missing!r}")
        if chunk_samples < 1:
            raise ValueError(f"chunk_samples must be at least 1, not {chunk_samples}")
        if agent_axis is not None and agents is None:
            raise ValueError("agent_axis needs agents=[...], the names along that axis in order")
        self.agents = None if agents is None else _distinct(agents, "agents")
        self.layers = layer_names(layers)
        self.provenance = {
            "hidden_coalitions": _version(),
            "created": datetime.now(UTC).isoformat(timespec="seconds"),
            **(provenance or {}),
        }
        self._folder = None if stream_to is None else Path(stream_to).expanduser().absolute()
        self._chunk_samples = chunk_samples
        rules = Rules(
            self.layers,
            self.agents,
            keep_last=on_repeat == "last",
            allow_missing=on_missing == "absent",
            agent_axis=agent_axis,
            default_rows=self.agents,
        )
        self.ledger = Ledger(rules, self._new_log())

    def _new_log(self) -> StepLog:
        return StepLog(
            self.layers, self.agents or (), self.provenance, self._folder, self._chunk_samples
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        ledger = self.ledger
        try:
            if kind is None:
                ledger.settle()
            for watcher in list(ledger.rounds):
                watcher.end_round()
        finally:
            ledger.discard()
            ledger.log.flush()

    @property
    def recordings(self) -> dict[str, Recording]:
        """The steps so far, for each layer. A streamed run is read back from disk."""
        self.ledger.settle()
        recordings = {}
        for layer in self.layers:
            if (stored := self.ledger.log.stored(layer)) is None:
                raise CaptureError(
                    f"no step has been recorded for layer {layer!r}. Inside `with probe:`, step "
                    "the env that watch(env) returns, or mark each step with `with probe.step():`"
                )
            recordings[layer] = Recording.load(stored) if isinstance(stored, Path) else stored
        return recordings

    @property
    def recording(self) -> Recording:
        """The steps so far. Later steps do not change a recording that was already returned."""
        layer = only_layer(self.layers)
        return self.recordings[layer]

    def clear(self) -> None:
        """Forget all steps, and number envs and episodes from 0 again."""
        if self._folder is not None:
            raise CaptureError("a streamed run is never erased; make a new probe instead")
        self.ledger.restart(self._new_log())

    def watch(self, env: Env, *, rows: Any = None, observations: bool = True) -> Env:
        """Wrap ``env`` so that its ``step`` and ``reset`` mark the steps and episodes.

        What is captured between two calls of ``env.step`` belongs to the second. Each watched env
        gets env numbers of its own.

        Args:
            env: A PettingZoo parallel or AEC env, or a Gymnasium env or vector env.
            rows: The order of a shared policy's batch: a list of agents, or ``"agents"`` for the
                agents that are alive, in the order of ``env.agents``. In a vector env the list
                repeats for each env in turn, or is given as (env, agent) pairs.
            observations: Whether to keep what each agent saw.
        """
        from coalition_probe.capture.watch import watch

        return watch(self, env, rows, observations)

    def step(
        self,
        rows: Iterable[Any] | None = None,
        *,
        envs: int | None = None,
        observations: Any = None,
        done: Any = False,
    ) -> AbstractContextManager[None]:
        """Mark one step: ``with probe.step():``. Only what is captured in the block counts.

        Args:
            rows: Who acts, in the order of a shared policy's batch or of its calls: agents, or
                (env, agent) pairs. The batch may have several leading axes, read in C order.
            envs: The number of parallel envs, when a shared batch repeats ``rows`` for each env
                in turn. The leading axis of a per-agent array is its envs without this.
            observations: What was seen: agent to array, or one array laid out like the batch.
            done: Whether episodes end with this step: one flag, or one per env.
        """
        if isinstance(rows, str):
            raise ValueError(f"rows must be a list of agents, not the string {rows!r}")
        if rows is not None and not (rows := tuple(rows)):
            raise ValueError("rows names no agent")
        if envs is not None and envs < 1:
            raise ValueError(f"envs must be at least 1, not {envs}")
        return StepBlock(self.ledger, rows, envs, observations, done)

    def add(self, hidden: Any, *, layer: str | None = None) -> None:
        """Hand over hidden states for the current step; they are copied.

        ``hidden`` maps agents to arrays, or is one array whose rows the step declares.
        """
        if layer is None and len(self.layers) == 1:
            layer = self.layers[0]
        if layer not in self.layers:
            raise ValueError(f"layer must be one of {self.layers}, not {layer!r}")
        if self.ledger.listening:
            self.ledger.add(layer, hidden)
        elif not self.ledger.pauses:
            raise CaptureError("add() belongs inside `with recorder.step():`, or after watch(env)")

    def extend(
        self, hidden: Any, *, observations: Any = None, done: Any = None, present: Any = None
    ) -> None:
        """Add a whole rollout, such as the output of ``jax.lax.scan``.

        Args:
            hidden: Agent to ``(steps, envs, ...)``, or one ``(steps, envs, agents, ...)`` array
                in the order of ``agents``. With several layers, a mapping from layer to either.
            observations: Laid out like one layer of ``hidden``.
            done: ``(steps, envs)``: whether the episode ends with that step. Unfinished episodes
                go on in the next call.
            present: ``(steps, envs, agents)``, or agent to ``(steps, envs)``: who acted.
        """
        self.ledger.settle()
        if self.ledger.pauses:
            if done is not None:
                self.ledger.log.extend({}, to_numpy(done))
            return
        by_layer = hidden if len(self.layers) > 1 else {self.layers[0]: hidden}
        if not isinstance(by_layer, Mapping) or set(by_layer) != set(self.layers):
            raise ValueError(f"hidden must map each of the layers {self.layers} to its states")
        chunks = {}
        for layer, states in by_layer.items():
            chunks[layer], envs = flatten_rollout(states, self.agents, observations, present)
            if self.agents and (odd := set(self.agents) ^ set(chunks[layer])):
                raise CaptureError(f"hidden must hold exactly the agents; see {sorted(odd)}")
        shape = (chunks[layer].samples // max(envs, 1), envs)
        ends = np.zeros(shape, bool) if done is None else to_numpy(done)
        if ends.shape != shape:
            raise ValueError(f"done has shape {ends.shape}, not (steps, envs) = {shape}")
        self.ledger.log.extend(chunks, ends)

    def end_episode(self, envs: Any = None) -> None:
        """End the current episode of all envs, or of some: env numbers, or a boolean per env."""
        self.ledger.settle()
        self.ledger.log.clock.end_episodes(None if envs is None else _env_numbers(envs))

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Record nothing inside the block, as around updates. Watched envs go on counting steps."""
        self.ledger.pauses += 1
        self.ledger.listening = False
        try:
            yield
        finally:
            self.ledger.pauses -= 1
            self.ledger.update_listening()

    @contextmanager
    def aside(self) -> Iterator[Self]:
        """Enter the recorder with an empty recording in memory, and bring its own back afterwards.

        Replays use this to run through your probe without adding to what it has recorded.
        """
        with self:
            own = self.ledger, self.provenance, self._folder
            self.provenance, self._folder = dict(self.provenance), None
            self.ledger = Ledger(own[0].rules, self._new_log())
            try:
                yield self
            finally:
                self.ledger, self.provenance, self._folder = own


def layer_names(layers: str | Sequence[str]) -> tuple[str, ...]:
    """One layer's name or several, as a tuple."""
    return _distinct([layers] if isinstance(layers, str | int) else layers, "layers")


def only_layer(layers: Sequence[str]) -> str:
    """The layer that ``.recording`` stands for."""
    if len(layers) > 1:
        raise ValueError(f"there are several layers, {layers}: use .recordings[layer]")
    return layers[0]


def _env_numbers(envs: Any) -> list[int] | None:
    """The envs that ``end_episode`` is to end, or None for all."""
    chosen = to_numpy(envs)
    if chosen.dtype == bool:
        return None if chosen.ndim == 0 and chosen else np.flatnonzero(chosen).tolist()
    numbers = chosen.reshape(-1).tolist()
    # Vector envs give their flags as floats or bytes, which must not pass for envs 0 and 1.
    if numbers and (chosen.dtype.kind != "i" or len(set(numbers)) < len(numbers)):
        raise ValueError("envs must be distinct env numbers, or booleans: use flags.astype(bool)")
    return numbers


def _distinct(values: Iterable[Any], what: str) -> tuple[str, ...]:
    names = tuple(map(str, values))
    if isinstance(values, str) or not names or len(set(names)) < len(names):
        raise ValueError(f"{what} must be a list of different names, not {values!r}")
    return names


@cache
def _version() -> str:
    from importlib.metadata import version

    return version("hidden-coalitions")
