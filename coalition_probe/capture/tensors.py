"""Picking the tensor out of a layer's output, and copying it out of torch."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import nn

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
    try:
        return (tensor.detach() if tensor.requires_grad else tensor).numpy().copy()
    except TypeError:  # on another device, or of a type that NumPy lacks
        return to_numpy(tensor).copy()
    except RuntimeError:
        # Inside a torch.func transform the tensor is a wrapper with no data of its own.
        copies: list[Array] = []
        _Unwrap.apply(tensor.detach(), copies.append)
        return copies[0]


class _Unwrap(torch.autograd.Function):
    """torch.func hands a function's ``forward`` and ``vmap`` rules the unwrapped tensor."""

    @staticmethod
    def forward(tensor: torch.Tensor, keep: Any) -> torch.Tensor:
        keep(to_numpy(tensor).copy())
        return tensor.new_empty(0)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        ctx.mark_non_differentiable(output)

    @staticmethod
    def vmap(info: Any, in_dims: Any, tensor: torch.Tensor, keep: Any) -> tuple[Any, None]:
        return _Unwrap.apply(tensor.movedim(in_dims[0], 0), keep), None
