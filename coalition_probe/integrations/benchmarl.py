"""BenchMARL: a callback that records the batches which an experiment collects."""

import math
from collections import deque
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from benchmarl.experiment.callback import Callback
from tensordict import TensorDictBase

from coalition_probe.capture.hooks import attached
from coalition_probe.capture.recording import Recording
from coalition_probe.capture.rows import CaptureError
from coalition_probe.integrations.torchrl import TorchRLProbe


class BenchMARLProbe(Callback):
    """Records the policy while the experiment collects; updates and evaluations are left out.

    ::

        probe = BenchMARLProbe(layer="_empty_net.3")
        Experiment(..., callbacks=[probe]).run()
        probe.recording

    Args:
        layer: As for ``TorchRLProbe``.
        after: The number of frames to let pass before recording starts.
        **options: As for ``TorchRLProbe``.
    """

    def __init__(self, layer: str | Sequence[str], *, after: int = 0, **options: Any) -> None:
        super().__init__()
        self._layer = layer
        self._after = after
        self._options = options
        self._call = ExitStack()
        self._hooks = ExitStack()

    def on_setup(self) -> None:
        experiment = self.experiment
        collector = getattr(experiment, "collector", None)
        policy = experiment.policy if collector is None else collector.policy
        self.probe = TorchRLProbe(policy, experiment.group_map, self._layer, **self._options)
        self.probe.provenance["framework"] = "benchmarl"
        # The collector exists already and has fixed the keys of its batches. So the hidden states
        # of the latest calls wait here, with the observations that they came from.
        self._hooks.enter_context(attached(policy, self._before_call, before=True))
        self._hooks.enter_context(attached(policy, self._after_call))
        self._observation_keys = list(experiment.observation_spec.keys(True, True))
        config, on_policy = experiment.config, experiment.on_policy
        steps = config.collected_frames_per_batch(on_policy) / config.n_envs_per_worker(on_policy)
        self._calls: deque[Any] = deque(maxlen=math.ceil(steps))
        if not on_policy:
            self._after = max(self._after, config.off_policy_init_random_frames)

    def _before_call(self, policy: Any, _: Any) -> None:
        self._call.close()
        self._write = self._call.enter_context(self.probe.policy.listening(policy))

    def _after_call(self, policy: Any, _: Any, output: TensorDictBase) -> None:
        with self._call:
            self._calls.append(
                self._write(output.select(*self._observation_keys).detach().cpu().clone())
            )

    def on_batch_collected(self, batch: TensorDictBase) -> None:
        experiment = self.experiment
        if experiment.total_frames >= experiment.config.get_max_n_frames(experiment.on_policy):
            self._hooks.close()
        if experiment.total_frames - batch.numel() < self._after:
            with self.probe.paused():
                self.probe.add_batch(batch, continues=True)
            return
        calls = list(self._calls)[-batch.batch_size[-1] :]
        self._calls.clear()
        seen: Any = torch.stack(calls, dim=-1) if calls else None
        if seen is None or not all(
            torch.equal(seen[key], batch[key].cpu()) for key in self._observation_keys
        ):
            raise CaptureError("the policy's latest calls are not those that collected this batch")
        self.probe.add_batch(batch.copy().unlock_().update(seen), continues=True)

    @property
    def recording(self) -> Recording:
        return self.probe.recording

    @property
    def recordings(self) -> dict[str, Recording]:
        return self.probe.recordings

    def __reduce__(self) -> Any:
        """BenchMARL pickles its callbacks with the experiment: the settings go, the rows do not."""
        return partial(type(self), after=self._after, **self._options), (self._layer,)
