"""TorchRL: hidden states travel in the tensordict, so they stay with their env, step and agent."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from tensordict import TensorDictBase
from tensordict.nn import TensorDictModuleBase
from torch import nn
from torchrl.modules import MultiAgentNetBase

from coalition_probe.capture.arrays import Array, flatten_features
from coalition_probe.capture.hooks import tapped
from coalition_probe.capture.layers import find_layer, named_layers
from coalition_probe.capture.recorder import Recorder
from coalition_probe.capture.rows import CaptureError
from coalition_probe.capture.tensors import copy_out

# False in the rows that a collector fills without asking the policy, such as random warm-up.
RAN = "probe_ran"


class TorchRLProbe(Recorder):
    """Records a TorchRL policy during ``env.rollout`` or in a collector.

    ::

        probe = TorchRLProbe(policy, env.group_map, layer="_empty_net.3")
        for batch in Collector(env, probe.policy, ...):
            batch = probe.add_batch(batch)

    Args:
        group_map: Group to its agents, in the order of the group's agent axis.
        layer: A path or the end of one, or a list of them. It is looked up once per group, among
            the modules that write that group's keys; groups that lack it are not recorded.
        observation_key: The key in each group to keep as observations, or None.
        **options: ``stream_to`` and ``provenance``, as for ``Recorder``.

    Attributes:
        policy: The policy, with the hidden states as further outputs. It shares the original's
            parameters, and can be copied or sent to other processes.
    """

    def __init__(
        self,
        policy: TensorDictModuleBase,
        group_map: Mapping[str, Sequence[str]] | Sequence[Mapping[str, Sequence[str]]],
        layer: str | Sequence[str],
        *,
        observation_key: str | None = "observation",
        **options: Any,
    ) -> None:
        super().__init__(layers=layer, **options)
        self.provenance.setdefault("framework", "torchrl")
        if not isinstance(group_map, Mapping):
            group_map = group_map[0]  # a batched env lists the map of each of its copies
        self._taps = [
            tap
            for number, name in enumerate(self.layers)
            for tap in _find_taps(policy, group_map, name, f"probe_hidden_{number}")
        ]
        self.policy = PolicyWithHidden(policy, self._taps)
        self._groups = {tap.group: list(group_map[tap.group]) for tap in self._taps}
        self._observation_key = observation_key
        self._last_trajectories: Array | None = None

    def add_batch(self, batch: TensorDictBase, *, continues: bool = False) -> TensorDictBase:
        """Record a ``(*envs, time)`` batch, and return it without the hidden states.

        A collector's trajectory ids tell which episodes go on from the batch before. A plain
        rollout starts new ones, unless it ``continues`` (``auto_reset=False``).
        """
        if batch.get(RAN, None) is None and not self.ledger.pauses:
            raise CaptureError("the batch holds no hidden states: collect it with probe.policy")
        done = _flags(batch, ("next", "done"))
        if batch.get(("collector", "traj_ids"), None) is not None:
            trajectories = _by_step(batch, ("collector", "traj_ids"))[..., 0]
            done[:-1] |= trajectories[:-1] != trajectories[1:]
            last, self._last_trajectories = self._last_trajectories, trajectories[-1].copy()
            comparable = last is not None and last.shape == trajectories[0].shape
            self.end_episode(last != trajectories[0] if comparable else None)
        elif not continues:
            self.end_episode()
        if self.ledger.pauses:
            self.extend(None, done=done)
        else:
            self._add_rows(batch, done)
        return batch.exclude(*self.policy.added_keys)

    def _add_rows(self, batch: TensorDictBase, done: Array) -> None:
        def per_agent(group: str, array: Array) -> dict[str, Array]:
            return dict(zip(self._groups[group], np.moveaxis(array, 2, 0), strict=True))

        hidden: dict[str, dict[str, Array]] = {layer: {} for layer in self.layers}
        for tap in self._taps:
            hidden[tap.layer] |= per_agent(tap.group, _by_step(batch, tap.key, tap.agents))
        real = _flags(batch, RAN) & _flags(batch, ("collector", "mask"))
        present: dict[str, Array] = {}
        observations: dict[str, Array] = {}
        for group, agents in self._groups.items():
            acting = _flags(batch, (group, "mask"), len(agents))
            present |= per_agent(group, acting & real[..., None])
            if self._observation_key is not None:
                key = (group, self._observation_key)
                if batch.get(key, None) is None:
                    raise ValueError(f"the batch has no {key}; pass observation_key=, or None")
                observations |= per_agent(group, _by_step(batch, key, len(agents)))
        self.extend(
            hidden if len(hidden) > 1 else hidden[self.layers[0]],
            observations=observations or None,
            done=done,
            present=present,
        )


def _by_step(batch: TensorDictBase, key: Any, *axes: int) -> Array:
    """An entry of a ``(*envs, time)`` batch as ``(time, envs, *axes, features)``."""
    steps = batch.batch_size[-1]
    return flatten_features(batch.get(key), (batch.numel() // steps, steps, *axes)).swapaxes(0, 1)


def _flags(batch: TensorDictBase, key: Any, *axes: int) -> Array:
    """A boolean entry as ``(time, envs, *axes)``; all True if the batch has no such entry."""
    if batch.get(key, None) is None:
        steps = batch.batch_size[-1]
        return np.ones((steps, batch.numel() // steps, *axes), bool)
    return np.asarray(_by_step(batch, key, *axes).all(axis=-1))


@dataclass(frozen=True)
class _Tap:
    """Where one group's layer is. Paths, unlike hooks, survive copying the policy."""

    layer: str
    path: str
    group: str
    agents: int
    key: tuple[str, str]
    # A shared multi-agent net may fold its (envs, agents) axes into one.
    may_fold: bool


class PolicyWithHidden(TensorDictModuleBase):
    """``policy``, also writing hidden states into its tensordict. Hooks last for one call."""

    def __init__(self, policy: TensorDictModuleBase, taps: Sequence[_Tap]) -> None:
        super().__init__()
        self.policy = policy
        self.taps = list(taps)
        self.added_keys: list[Any] = [RAN, *(tap.key for tap in taps)]
        self.in_keys = list(policy.in_keys)
        self.out_keys = [*policy.out_keys, *self.added_keys]

    @property
    def spec(self) -> Any:
        return getattr(self.policy, "spec", None)

    def forward(self, data: TensorDictBase) -> TensorDictBase:
        with self.listening(self.policy) as write:
            return write(self.policy(data))

    @contextmanager
    def listening(self, policy: nn.Module) -> Iterator[Any]:
        """Hook ``policy``, and yield the function that writes one call's states into its output."""
        seen: list[list[tuple[Array, int]]] = [[] for _ in self.taps]

        def keep(copies: list[tuple[Array, int]], tensor: torch.Tensor) -> None:
            copy = copy_out(tensor)
            copies.append((copy, copy.ndim - tensor.ndim))

        def write(data: TensorDictBase) -> TensorDictBase:
            for tap, copies in zip(self.taps, seen, strict=True):
                if len(copies) != 1:
                    raise CaptureError(
                        f"layer {tap.path!r} fired {len(copies)} times in one call of the policy; "
                        "probe a layer that fires once"
                    )
                array = _batch_first(tap, *copies.pop(), tuple(data.batch_size))
                data.set(tap.key, torch.from_numpy(array))
            return data.set(RAN, torch.ones(data.batch_size, dtype=torch.bool))

        with ExitStack() as stack:
            for tap, copies in zip(self.taps, seen, strict=True):
                stack.enter_context(tapped(policy, tap.path, partial(keep, copies)))
            yield write


def _batch_first(tap: _Tap, array: Array, mapped_axes: int, batch: tuple[int, ...]) -> Array:
    """``array`` as ``(*batch, agents, units)``. Under vmap, the mapped axis is the agents'."""
    envs = math.prod(batch)
    if mapped_axes == 1 and len(array) == tap.agents and array[0].size % envs == 0:
        if envs == 1 or array.shape[1 : 1 + len(batch)] == batch or array.shape[1] == envs:
            return (
                array.reshape(tap.agents, envs, -1).swapaxes(0, 1).reshape(*batch, tap.agents, -1)
            )
    elif not mapped_axes:
        apart = array.ndim > len(batch) + 1 and array.shape[: len(batch) + 1] == (
            *batch,
            tap.agents,
        )
        if apart or (tap.may_fold and len(array) == envs * tap.agents):
            return array.reshape(*batch, tap.agents, -1)
    raise CaptureError(
        f"layer {tap.path!r} has shape {array.shape}, with no axis for the {tap.agents} agents of "
        f"group {tap.group!r} after the batch axes {batch}"
    )


def _find_taps(
    policy: nn.Module, group_map: Mapping[str, Sequence[str]], layer: str, name: str
) -> list[_Tap]:
    wanted, colon, selector = layer.partition(":")
    layers = named_layers(policy)
    taps: dict[str, _Tap] = {}
    for path, module in layers.items():
        if path != wanted and not path.endswith(f".{wanted}"):
            continue
        names = path.split(".")
        around = [layers[".".join(names[:depth])] for depth in range(len(names), -1, -1)]
        nets = [net for net in around if isinstance(net, MultiAgentNetBase)]
        if nets and nets[0].centralized and nets[0].share_params:
            raise ValueError(
                f"layer {path!r} is in a centralized, shared network: it has one hidden state for "
                "the whole group, so there are no agents to compare"
            )
        group = _group_of(around, group_map, path)
        tap = _Tap(
            layer, path + colon + selector, group, len(group_map[group]), (group, name), bool(nets)
        )
        first = taps.setdefault(group, tap)
        if find_layer(policy, first.path)[0] is not module:
            raise ValueError(
                f"{layer!r} could be {first.path!r} or {path!r}; give more of its path"
            )
    if not taps:
        find_layer(policy, layer)  # raises, with the nearest names
    return list(taps.values())


def _group_of(around: Sequence[nn.Module], group_map: Mapping[str, Any], path: str) -> str:
    """The one group whose keys the nearest enclosing tensordict module writes."""
    if len(group_map) == 1:
        return next(iter(group_map))
    for module in around:
        keys = [key[0] for key in getattr(module, "out_keys", ()) if isinstance(key, tuple)]
        if len(groups := set(keys) & set(group_map)) == 1:
            return groups.pop()
    raise ValueError(f"cannot tell which of the groups {list(group_map)} layer {path!r} serves")
