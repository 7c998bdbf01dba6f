"""Finding the layers of a torch policy by name."""

from __future__ import annotations

import difflib
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torch import nn


def named_layers(policy: nn.Module) -> dict[str, nn.Module]:
    """Every path to a module of ``policy``, without the ``_orig_mod`` of ``torch.compile``."""
    return {
        _plain_path(path): module for path, module in policy.named_modules(remove_duplicate=False)
    }


def _plain_path(path: str) -> str:
    return ".".join(name for name in path.split(".") if name != "_orig_mod")


def _module_at(module: nn.Module | None, path: str) -> nn.Module | None:
    """``named_layers(module).get(path)``, without listing them all: adapters ask at every step."""
    names = path.split(".") if path else []
    while module is not None and ((compiled := "_orig_mod" in module._modules) or names):
        # A scripted module's children are not in a real dict.
        module = dict(module._modules.items()).get("_orig_mod" if compiled else names.pop(0))
    return module


def find_layer(policy: nn.Module, layer: str, whose: str = "the policy") -> tuple[nn.Module, str]:
    """The module that ``layer`` names, and what follows the colon in a name like ``fc:input``."""
    import torch

    if not isinstance(policy, torch.nn.Module):
        raise TypeError(
            f"{whose} is a {type(policy).__name__}, not a torch.nn.Module. "
            "Recorder takes arrays from any framework"
        )
    path, _, selector = layer.partition(":")
    module = _module_at(policy, _plain_path(path))
    if module is None:
        layers = named_layers(policy)
        near = [name for name in layers if name.endswith(f".{path}")]
        near += difflib.get_close_matches(path, layers, n=3, cutoff=0.5)
        names = list(dict.fromkeys(near or filter(None, layers)))[:8] or [""]
        raise ValueError(
            f"{whose} has no layer {path!r}. Did you mean {' or '.join(map(repr, names))}? "
            "list_layers(policy, example) shows them all"
        )
    if isinstance(module, torch.jit.ScriptModule):
        raise ValueError(
            f"layer {path!r} of {whose} is scripted or traced, so it never fires hooks. "
            "Probe the module that it was made from"
        )
    return module, selector


@dataclass(frozen=True)
class Layer:
    """A row of ``list_layers``. ``shape`` is that of the last output, or None if there was none."""

    path: str
    kind: str
    shape: tuple[int, ...] | None
    calls: int


class LayerList(tuple[Layer, ...]):
    """Layers that print as a table."""

    def __repr__(self) -> str:
        table = [("layer", "kind", "output", "calls")]
        table += [(repr(x.path), x.kind, str(x.shape or "-"), str(x.calls)) for x in self]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in table)


def list_layers(policy: nn.Module, example: Any, *more: Any, **keywords: Any) -> LayerList:
    """Call ``policy(example, *more, **keywords)`` once, and list what each layer did.

    A layer can be probed as it stands if it has one call. The policy's buffers and torch's random
    state are left as they were. A NumPy ``example`` is made a tensor.
    """
    import numpy as np
    import torch

    from coalition_probe.capture.hooks import attached, eager

    if isinstance(policy, Mapping):
        raise TypeError("list_layers takes one module: pass one agent's policy")
    find_layer(policy, "")
    if isinstance(example, np.ndarray):
        like = next(policy.parameters(), torch.empty(0))
        example = torch.as_tensor(example, device=like.device)
        example = example.to(like.dtype) if example.is_floating_point() else example
    layers = named_layers(policy)
    shapes: dict[str, list[tuple[int, ...] | None]] = {path: [] for path in layers}
    buffers = [(b, b.clone()) for b in policy.buffers() if not torch.nn.parameter.is_lazy(b)]
    with ExitStack() as stack, torch.no_grad(), torch.random.fork_rng():
        stack.enter_context(eager([policy]))
        for path, module in layers.items():
            if not isinstance(module, torch.jit.ScriptModule):
                stack.enter_context(attached(module, partial(_note_shape, shapes[path])))
        try:
            policy(example, *more, **keywords)
        finally:
            for buffer, before in buffers:
                buffer.copy_(before)
    return LayerList(
        Layer(path, type(layers[path]).__name__, seen[-1] if seen else None, len(seen))
        for path, seen in shapes.items()
    )


def _note_shape(shapes: list[Any], module: nn.Module, _: Any, output: Any) -> None:
    from coalition_probe.capture.tensors import copy_out, default_tensor

    tensor = default_tensor(module, output)
    shapes.append(None if tensor is None else copy_out(tensor).shape)
