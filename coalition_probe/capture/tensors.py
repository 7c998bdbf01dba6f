"""Picking the tensor out of a layer's output, and copying it out of torch."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import nn
from torch._C import _functorch

from coalition_probe.capture.arrays import Array, to_numpy
from coalition_probe.capture.rows import CaptureError


def default_tensor(module: nn.Module | None, output: Any) -> torch.Tensor | None:
    """What is recorded of ``output``: an RNN's final top-layer state, or else the first tensor."""
    if isinstance(module, nn.RNNBase) and isinstance(output, tuple):
        # Unlike the sequence output, this has the batch first whatever ``batch_first`` is.
        final = output[1][0] if isinstance(module, nn.LSTM) else output[1]
        return torch.cat(tuple(final[-2:]), -1) if module.bidirectional else final[-1]
    return _first_tensor(output)


def _first_tensor(value: Any) -> torch.Tensor | None:
    if isinstance(value, torch.Tensor):
        return value
    if isinstance(value, Mapping | tuple | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            if (tensor := _first_tensor(item)) is not None:
                return tensor
    return None


def select_tensor(module: nn.Module | None, value: Any, selector: str, layer: str) -> torch.Tensor:
    """The tensor at ``selector``, a dotted path of keys and positions, within ``value``."""
    if not selector:
        tensor = default_tensor(module, value)
    else:
        for key in selector.split("."):
            if isinstance(value, Mapping) and key in value:
                value = value[key]
            elif isinstance(value, tuple | list) and key.isdecimal() and int(key) < len(value):
                value = value[int(key)]
            else:
                has = (
                    f"the keys {list(value.keys())}"
                    if isinstance(value, Mapping)
                    else "no such part"
                )
                raise CaptureError(f"layer {layer!r} gave a {type(value).__name__} with {has}")
        tensor = _first_tensor(value)
    if tensor is None:
        raise CaptureError(
            f"layer {layer!r} gave a {type(value).__name__} that holds no tensor; probe a layer "
            "inside it"
        )
    return tensor


def copy_out(tensor: torch.Tensor) -> Array:
    """A NumPy copy of ``tensor``, which later in-place operations cannot reach.

    Under ``torch.vmap`` the mapped axes come first, outermost first.
    """
    if _functorch.is_functorch_wrapped_tensor(tensor):
        return _unwrapped(tensor).copy()
    try:
        return (tensor.detach() if tensor.requires_grad else tensor).numpy().copy()
    except TypeError:  # on another device, or of a type that NumPy lacks
        return to_numpy(tensor).copy()


def _unwrapped(tensor: torch.Tensor) -> Array:
    """The data of a tensor inside ``torch.func`` transforms, where it is a wrapper with none.

    An ``autograd.Function`` with a ``vmap`` rule could get at it too, at twenty times the cost.
    """
    mapped = []
    while _functorch.is_functorch_wrapped_tensor(tensor):
        if _functorch.is_batchedtensor(tensor):
            mapped.append(_functorch.maybe_get_bdim(tensor))
        elif _functorch.is_functionaltensor(tensor):
            torch._sync(tensor)  # type: ignore[attr-defined]
        tensor = _functorch.get_unwrapped(tensor)
    with torch._C._DisableFuncTorch():
        array = to_numpy(tensor)
    # Each transform counts its axis among those that the transforms around it have left.
    for done, axis in enumerate(reversed(mapped)):
        array = np.moveaxis(array, done + axis, done)
    return array
