"""Recording arrays from any framework, step by step."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

import numpy as np

from coalition_probe.capture.arrays import Array, to_numbers, to_numpy
from coalition_probe.capture.recording import Recording
from coalition_probe.capture.rollouts import flatten_rollout
from coalition_probe.capture.rows import Call, CaptureError, Plan, Rules, Source, assign, is_one_row
from coalition_probe.capture.steplog import StepLog

Env = TypeVar("Env")

_MAX_PLANS = 256
_PRUNE_AT = 256


class Recorder:
    """Builds a ``Recording`` from hidden states that you hand it; ``Probe`` adds torch hooks.

    >>> recorder = Recorder()
    >>> with recorder.step():
    ...     recorder.add({"a": np.ones(8), "b": np.ones(8)})
    >>> recorder.recording["a"].shape
    (1, 8)

    Args:
        agents: Who to record. By default, everyone who acts.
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
        self._agent_axis = agent_axis
        self._rules = Rules(self.layers, self.agents, on_repeat == "last", on_missing == "absent")
        self._folder = None if stream_to is None else Path(stream_to).expanduser().absolute()
        self._chunk_samples = chunk_samples
        self._sources: dict[tuple[str | None, str | None], Source] = {}
        self._default_rows: tuple[str, ...] | None = None
        self._open = True
        self._pauses = 0
        self._watching = False
        self._in_step: _Step | None = None
        self._listening = False
        self._start_log()

    def _start_log(self) -> None:
        self._log = StepLog(
            self.layers, self.agents or (), self.provenance, self._folder, self._chunk_samples
        )
        self._plans: dict[Any, Plan] = {}
        self._unfinished: dict[Any, None] = {}
        self._discard()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        try:
            if kind is None:
                self._settle()
            for watcher in list(self._unfinished):
                watcher.end_round()
        finally:
            self._discard()
            self._log.flush()

    @property
    def recordings(self) -> dict[str, Recording]:
        """The steps so far, for each layer. A streamed run is read back from disk."""
        self._settle()
        recordings = {}
        for layer in self.layers:
            if (stored := self._log.stored(layer)) is None:
                raise CaptureError(
                    f"no step has been recorded for layer {layer!r}. Inside `with probe:`, step "
                    "the env that watch(env) returns, or mark each step with `with probe.step():`"
                )
            recordings[layer] = Recording.load(stored) if isinstance(stored, Path) else stored
        return recordings

    @property
    def recording(self) -> Recording:
        """The steps so far. Later steps do not change a recording that was already returned."""
        if len(self.layers) > 1:
            raise ValueError(f"there are several layers, {self.layers}: use .recordings[layer]")
        return self.recordings[self.layers[0]]

    def clear(self) -> None:
        """Forget all steps, and number envs and episodes from 0 again."""
        if self._folder is not None:
            raise CaptureError("a streamed run is never erased; make a new probe instead")
        self._start_log()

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

        watched = watch(self, env, rows, observations)
        self._watching = True
        self._update_listening()
        return watched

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
        if envs is not None and envs < 1:
            raise ValueError(f"envs must be at least 1, not {envs}")
        return _Step(
            self, self._default_rows if rows is None else tuple(rows), envs, observations, done
        )

    def add(self, hidden: Any, *, layer: str | None = None) -> None:
        """Hand over hidden states for the current step; they are copied.

        ``hidden`` maps agents to arrays, or is one array whose rows the step declares.
        """
        if layer is None and len(self.layers) == 1:
            layer = self.layers[0]
        if layer not in self.layers:
            raise ValueError(f"layer must be one of {self.layers}, not {layer!r}")
        if self._listening:
            self._add(layer, hidden)
        elif not self._pauses:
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
        self._settle()
        if self._pauses:
            if done is not None:
                self._log.extend({}, to_numpy(done))
            return
        by_layer = hidden if len(self.layers) > 1 else {self.layers[0]: hidden}
        if not isinstance(by_layer, Mapping) or set(by_layer) != set(self.layers):
            raise ValueError(f"hidden must map each of the layers {self.layers} to its states")
        chunks = {}
        for layer, states in by_layer.items():
            chunks[layer], envs = flatten_rollout(states, self.agents, observations, present)
        shape = (chunks[layer].samples // max(envs, 1), envs)
        ends = np.zeros(shape, bool) if done is None else to_numpy(done)
        if ends.shape != shape:
            raise ValueError(f"done has shape {ends.shape}, not (steps, envs) = {shape}")
        self._log.extend(chunks, ends)

    def end_episode(self, envs: Any = None) -> None:
        """End the current episode of all envs, or of some: env numbers, or one flag per env."""
        self._settle()
        if envs is not None:
            envs = to_numpy(envs).reshape(-1)
            envs = (np.flatnonzero(envs) if envs.dtype == bool else envs).tolist()
        self._log.end_episodes(envs)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Record nothing inside the block, as around updates. Watched envs go on counting steps."""
        self._pauses += 1
        self._listening = False
        try:
            yield
        finally:
            self._pauses -= 1
            self._update_listening()

    # What follows is shared with the hooks and the env watchers of this package.

    @property
    def _active(self) -> bool:
        return self._open and not self._pauses

    def _update_listening(self) -> None:
        expecting = self._in_step is not None or (self._watching and self._held is None)
        self._listening = expecting and self._open and not self._pauses

    def _source(self, layer: str | None, agent: Any = None) -> Source:
        """The source of one agent's arrays, or of arrays that hold everyone's."""
        source = self._sources.get((layer, agent))
        if source is None:
            if agent is not None:
                source = Source(layer, (str(agent),))
            elif self._agent_axis is not None:
                source = Source(layer, self.agents, self._agent_axis)
            else:
                source = Source(layer)
            self._sources[layer, agent] = source
        return source

    def _add(self, layer: str | None, values: Any) -> None:
        what = "observations" if layer is None else "hidden states"
        for agent, array in values.items() if isinstance(values, Mapping) else [(None, values)]:
            self._capture(self._source(layer, agent), to_numbers(array, what).copy())

    def _capture(self, source: Source, array: Array) -> None:
        self._calls.append((source, array.shape))
        self._arrays.append(array)
        if len(self._arrays) > self._prune_at:
            self._prune()

    def _prune(self) -> None:
        """Let go of repeats that cannot be kept, so that long updates do not fill the memory."""
        later: Counter[Source] = Counter()
        kept = []
        for number in reversed(range(len(self._calls))):
            source, shape = self._calls[number]
            later[source] += 1
            if later[source] <= 2 or (not source.is_private and is_one_row(shape)):
                kept.append(number)
        self._calls = [self._calls[number] for number in reversed(kept)]
        self._arrays = [self._arrays[number] for number in reversed(kept)]
        self._prune_at = max(_PRUNE_AT, 2 * len(kept))

    def _discard(self) -> None:
        self._calls: list[Call] = []
        self._arrays: list[Array] = []
        self._prune_at = _PRUNE_AT
        self._held: _Step | None = None
        self._update_listening()

    def _take(
        self, rows: tuple[Any, ...] | None, envs: int | None, acting: tuple[str, ...] | None
    ) -> tuple[Plan, list[Array]]:
        """Remove the pending captures, and return them with the plan that says whose they are."""
        calls, arrays = tuple(self._calls), self._arrays
        self._discard()
        key = (calls, rows, envs, acting)
        try:
            plan = self._plans.get(key)
        except TypeError:
            raise CaptureError("rows must be agents or (env, agent) tuples") from None
        if plan is None:
            known = self._log.agents
            plan = assign(calls, self._rules, rows=rows, envs=envs, acting=acting, known=known)
            self._log.admit(plan)
            # A newcomer is expected from now on, so plans made without it no longer hold.
            if len(self._plans) >= _MAX_PLANS or self._log.agents != known:
                self._plans.clear()
            self._plans[key] = plan
        return plan, arrays

    def _commit(
        self,
        rows: tuple[Any, ...] | None,
        envs: int | None,
        acting: tuple[str, ...] | None = None,
        first_env: int = 0,
        idle: Collection[int] = (),
    ) -> Plan:
        plan, arrays = self._take(rows, envs, acting)
        self._log.append(plan, arrays, first_env, idle)
        return plan

    def _settle(self) -> None:
        """Commit a step block that was left for a watched env, but that no env came for."""
        if self._held is not None:
            self._commit(self._held.rows, None)


class _Step:
    """The block of ``Recorder.step``. A class, since a generator would cost a microsecond more."""

    __slots__ = ("committed", "done", "envs", "observations", "recorder", "rows")

    def __init__(
        self,
        recorder: Recorder,
        rows: tuple[Any, ...] | None,
        envs: int | None,
        observations: Any,
        done: Any,
    ) -> None:
        self.recorder = recorder
        self.rows = rows
        self.envs = envs
        self.observations = observations
        self.done = done
        self.committed = False

    def __enter__(self) -> None:
        recorder = self.recorder
        if not recorder._open:
            raise CaptureError("step() belongs inside `with probe:`, which attaches the hooks")
        if recorder._in_step:
            raise CaptureError("step() blocks cannot be nested")
        if recorder._watching:
            recorder._settle()
            recorder._discard()
        if self.observations is not None:
            try:
                recorder._add(None, self.observations)
            except ValueError:
                recorder._discard()
                raise
        recorder._in_step = self
        recorder._listening = not recorder._pauses

    def __exit__(self, kind: object, *_: object) -> None:
        recorder = self.recorder
        recorder._in_step = None
        if kind is not None or recorder._pauses or self.committed:
            recorder._discard()
        elif (
            recorder._watching
            and self.envs is None
            and self.observations is None
            and self.done is False
        ):
            # The watched env knows the episode and the observations, so its step commits this.
            recorder._held = self
            recorder._listening = False
        else:
            plan = recorder._commit(self.rows, self.envs)
            if self.done is not False:
                recorder._log.end_episodes(_flagged(plan.envs, self.done))


def _flagged(envs: tuple[int, ...], done: Any) -> Iterable[int]:
    if done is True:
        return envs
    flags = to_numpy(done).reshape(-1).tolist()
    if len(flags) not in (1, len(envs)):
        raise ValueError(f"done has {len(flags)} flags, but the step has {len(envs)} envs")
    return [env for env, flag in zip(envs, flags * (len(envs) // len(flags)), strict=True) if flag]


def layer_names(layers: str | Sequence[str]) -> tuple[str, ...]:
    """One layer's name or several, as a tuple."""
    return _distinct([layers] if isinstance(layers, str | int) else layers, "layers")


def _distinct(values: Iterable[Any], what: str) -> tuple[str, ...]:
    names = tuple(map(str, values))
    if isinstance(values, str) or not names or len(set(names)) < len(names):
        raise ValueError(f"{what} must be a list of different names, not {values!r}")
    return names


@cache
def _version() -> str:
    from importlib.metadata import version

    return version("hidden-coalitions")
