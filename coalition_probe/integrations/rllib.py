"""RLlib: each env runner records its own rows, by the map that RLlib routes its actions with.

The order of a module's batch changes from run to run and shrinks as agents die, so it is read
afresh at every step.
"""

import os
import re
import uuid
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Self

from coalition_probe.capture.arrays import Array, flatten_features
from coalition_probe.capture.hooks import collected
from coalition_probe.capture.layers import find_layer
from coalition_probe.capture.recorder import Recorder, layer_names, only_layer
from coalition_probe.capture.recording import Recording
from coalition_probe.capture.rows import CaptureError
from coalition_probe.integrations.intercept import intercepted


@dataclass(frozen=True)
class _Run:
    """What one env runner reports to the driver."""

    runner: int
    rows: dict[str, Recording | Path] = field(default_factory=dict)
    error: Exception | None = None


class RLlibProbe:
    """Records what a multi-agent algorithm's env runners sample, local or remote.

    ::

        with RLlibProbe(algorithm, layer="encoder.actor_encoder") as probe:
            algorithm.train()
        probe.recording

    Args:
        algorithm: A built algorithm on the new API stack.
        layer: A path within each ``RLModule``, or a list of them.
        modules: The ids of the modules to record. By default, all.
        evaluation: Record the evaluation runners instead of the training ones.
        stream_to: A folder that every node can reach. Each runner streams to a subfolder.
        **options: ``chunk_samples`` and ``provenance``, as for ``Recorder``.
    """

    def __init__(
        self,
        algorithm: Any,
        layer: str | Sequence[str],
        *,
        modules: Sequence[str] | None = None,
        evaluation: bool = False,
        stream_to: str | os.PathLike[str] | None = None,
        **options: Any,
    ) -> None:
        config = algorithm.config
        if not (config.is_multi_agent and config.enable_env_runner_and_connector_v2):
            raise ValueError("the algorithm must be multi-agent, and on RLlib's new API stack")
        self._runners = (
            algorithm.eval_env_runner_group if evaluation else algorithm.env_runner_group
        )
        if self._runners is None:
            raise ValueError("the algorithm has no evaluation runners; see config.evaluation()")
        self.layers = layer_names(layer)
        self._folder = None if stream_to is None else Path(stream_to).expanduser().absolute()
        self._modules = modules
        self._options = options
        self._key = ""
        self._started: list[int] = []
        self._finished: list[_Run] = []

    def __enter__(self) -> Self:
        if self._started:
            raise CaptureError("this probe is recording already")
        self._key = uuid.uuid4().hex
        folder = self._folder and self._folder / self._key[:8]
        start = partial(_start, self._key, self.layers, self._modules, folder, self._options)
        runs = self._runners.foreach_env_runner(start)
        if errors := [run.error for run in runs if run.error]:
            self._runners.foreach_env_runner(partial(_read, self._key, True))
            raise errors[0]
        self._started = [run.runner for run in runs]
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        runs = self._read(stop=True)
        self._finished += runs
        started, self._started = self._started, []
        if kind is None:
            _check(runs, started)

    def _read(self, *, stop: bool) -> list[_Run]:
        runs = self._runners.foreach_env_runner(partial(_read, self._key, stop))
        return sorted(filter(None, runs), key=lambda run: run.runner)

    @property
    def recordings(self) -> dict[str, Recording]:
        """The rows of all runners so far, for each layer. Each env has a number of its own."""
        running = self._read(stop=False) if self._started else []
        _check(running, self._started)
        recordings = {}
        for layer in self.layers:
            parts = [run.rows[layer] for run in self._finished + running if layer in run.rows]
            if not parts:
                raise CaptureError("nothing was sampled inside the probe's `with` block")
            merged = Recording.merge(Recording.load(p) if isinstance(p, Path) else p for p in parts)
            recordings[layer] = merged.select(sorted(merged, key=_natural_order))
        return recordings

    @property
    def recording(self) -> Recording:
        layer = only_layer(self.layers)
        return self.recordings[layer]


def _check(runs: Sequence[_Run], started: Sequence[int]) -> None:
    for run in runs:
        if run.error:
            raise run.error
    if lost := sorted(set(started) - {run.runner for run in runs}):
        raise CaptureError(
            f"env runners {lost} stopped or restarted, and the rows they held are gone. After the "
            "block, probe.recording has the others' rows; stream_to= keeps all finished chunks"
        )


def _natural_order(name: str) -> list[Any]:
    """Puts agent_2 before agent_10. RLlib's own order is that of a hash."""
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]


def _start(
    key: str,
    layers: Sequence[str],
    modules: Sequence[str] | None,
    folder: Path | None,
    options: Mapping[str, Any],
    runner: Any,
) -> _Run:
    try:
        if runner.env is not None:
            stream_to = folder and folder.with_name(f"{folder.name}-runner-{runner.worker_index}")
            recorder = _RunnerRecorder(runner, layers, modules, stream_to=stream_to, **options)
        else:
            recorder = None
    except (ValueError, TypeError, OSError) as error:
        return _Run(runner.worker_index, error=error)
    vars(runner).setdefault("coalition_recorders", {})[key] = recorder
    return _Run(runner.worker_index)


def _read(key: str, stop: bool, runner: Any) -> _Run | None:
    recorders = vars(runner).get("coalition_recorders", {})
    if key not in recorders:
        return None
    recorder = recorders.pop(key) if stop else recorders[key]
    if recorder is None:
        return _Run(runner.worker_index)
    if stop:
        recorder.patches.close()
    return _Run(runner.worker_index, recorder.rows(), recorder.error)


class _RunnerRecorder(Recorder):
    """Lives in one env runner, and records each forward pass that chooses its actions."""

    def __init__(
        self, runner: Any, layers: Sequence[str], modules: Sequence[str] | None, **options: Any
    ) -> None:
        known = list(runner.module.keys())
        self._modules = known if modules is None else list(modules)
        for module in self._modules:
            if module not in known:
                raise ValueError(f"there is no module {module!r}; the modules are {known}")
            for layer in layers:
                find_layer(runner.module[module], layer, f"the module {module!r}")
        super().__init__(layers=layers, **options)
        self.provenance |= {"framework": "rllib", "runner": runner.worker_index}
        self.error: Exception | None = None
        self._runner = runner
        self._episodes: dict[int, str] = {}
        self.patches = ExitStack()
        for method in ("forward_exploration", "forward_inference"):
            self.patches.enter_context(intercepted(runner.module, method, self._forward))

    def _forward(self, forward: Any, batch: Mapping[str, Any], **kwargs: Any) -> Any:
        if self.error:
            return forward(batch, **kwargs)
        with ExitStack() as hooks:
            copies = {
                module: hooks.enter_context(collected(self._runner.module[module], self.layers))
                for module in self._modules
                if module in batch
            }
            output = forward(batch, **kwargs)
        try:
            self._record(batch, copies)
        except (ValueError, OSError) as error:
            # Raised here, it would make RLlib restart the runner. The driver raises it instead.
            self.error = error
        return output

    def _record(
        self, batch: Mapping[str, Any], copies: Mapping[str, dict[str, list[Array]]]
    ) -> None:
        ongoing = self._runner._ongoing_episodes
        env_of = {episode.id_: env for env, episode in enumerate(ongoing)}
        owners = self._runner._shared_data["memorized_map_structure"]
        found: dict[tuple[int, str], dict[str | None, Array]] = {}
        for module, by_layer in copies.items():
            count = len(owners[module])
            arrays: dict[str | None, Array] = {
                None: flatten_features(batch[module]["obs"], (count,))
            }
            for layer, calls in by_layer.items():
                if [len(call) for call in calls] != [count]:
                    raise CaptureError(
                        f"layer {layer!r} of the module {module!r} should fire once with {count} "
                        f"rows, but gave the shapes {[call.shape for call in calls]}"
                    )
                arrays[layer] = calls[0]
            for row, (episode, agent) in enumerate(owners[module]):
                found[env_of[episode], str(agent)] = {k: v[row].ravel() for k, v in arrays.items()}
        if not found:
            return
        cells = sorted(found)
        for env in {env for env, _ in cells}:
            if self._episodes.get(env) != ongoing[env].id_:
                self._episodes[env] = ongoing[env].id_
                self.end_episode([env])
            self.ledger.log.clock.set_step(env, ongoing[env].env_t)

        def per_agent(layer: str | None) -> dict[str, list[Array]]:
            rows = defaultdict(list)
            for cell in cells:
                rows[cell[1]].append(found[cell][layer])
            return rows

        with self.step(cells, observations=per_agent(None)):
            for layer in self.layers:
                self.add(per_agent(layer), layer=layer)

    def rows(self) -> dict[str, Recording | Path]:
        """For each layer that has rows: the recording, or the folder that it was streamed to."""
        found = {layer: self.ledger.log.stored(layer) for layer in self.layers}
        return {layer: rows for layer, rows in found.items() if rows is not None}
