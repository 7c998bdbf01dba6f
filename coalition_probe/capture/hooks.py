"""Torch hooks that leave no trace: not on copies of the module, and not after the block."""

from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from typing import Any

import torch
from torch import nn
from torch.compiler import is_compiling

from coalition_probe.capture.arrays import Array
from coalition_probe.capture.layers import find_layer
from coalition_probe.capture.tensors import copy_out, select_tensor

_INPUT = "input"
_SLOT = "_compiled_call_impl"
_STOCK_LAYERS = {
    f"torch.nn.modules.{kind}"
    for kind in ("activation", "container", "conv", "linear", "normalization")
}
_NEED_HOOKS = (nn.TransformerEncoderLayer, nn.DataParallel)


def tapped(
    policy: nn.Module, layer: str, take: Callable[[torch.Tensor], None]
) -> AbstractContextManager[None]:
    """Pass the tensor that ``layer`` names to ``take`` whenever that layer of ``policy`` runs."""
    module, selector = find_layer(policy, layer)
    first, _, rest = selector.partition(".")
    before = first == _INPUT
    selector = rest if before else selector

    def deliver(value: Any) -> None:
        if selector or type(value) is not torch.Tensor:
            value = select_tensor(None if before else module, value, selector, layer)
        # Traced into a graph, the copy would force a recompilation at every call.
        (torch.compiler.disable(take) if is_compiling() else take)(value)

    if before:
        return attached(module, lambda _, inputs: deliver(inputs), before=True)
    if _can_follow(policy, module):
        return _followed(module, deliver if selector else take, deliver)
    return attached(module, lambda _, inputs, output: deliver(output))


def _can_follow(policy: nn.Module, module: nn.Module) -> bool:
    """Whether ``_followed`` is safe: a stock layer whose copies drop the slot, which is free."""
    return (
        type(module).__module__ in _STOCK_LAYERS
        and module._compiled_call_impl is None
        # These look for real hooks before taking a fused path, or copy modules in their own way.
        and not any(isinstance(m, _NEED_HOOKS) for m in policy.modules())
    )


@contextmanager
def _followed(
    module: nn.Module, on_tensor: Callable[[Any], None], on_other: Callable[[Any], None]
) -> Iterator[None]:
    """A forward hook at a third of the cost.

    Any hook sends a call down a slow path of ``nn.Module``, which alone adds almost a tenth to a
    rollout of small networks. The slot that ``Module.compile`` fills is consulted before that.
    """
    call = module._call_impl

    def followed_call(*args: Any, **kwargs: Any) -> Any:
        output = call(*args, **kwargs)
        (on_tensor if type(output) is torch.Tensor else on_other)(output)
        return output

    vars(module)[_SLOT] = followed_call
    try:
        yield
    finally:
        if vars(module).get(_SLOT) is followed_call:
            del vars(module)[_SLOT]


@contextmanager
def collected(policy: nn.Module, layers: Iterable[str]) -> Iterator[dict[str, list[Array]]]:
    """Yield a list for each layer, which gains a copy of its output each time that it fires."""
    copies: dict[str, list[Array]] = {layer: [] for layer in layers}
    with ExitStack() as stack:
        stack.enter_context(eager([policy]))
        for layer, kept in copies.items():
            stack.enter_context(tapped(policy, layer, partial(_keep_copy, kept)))
        yield copies


def _keep_copy(copies: list[Array], tensor: torch.Tensor) -> None:
    copies.append(copy_out(tensor))


@contextmanager
def attached(module: nn.Module, hook: Any, *, before: bool = False) -> Iterator[None]:
    """Keep ``hook`` on ``module`` for the block. Deep copies and pickles of it do not have it."""
    hooks: Any = module._forward_pre_hooks if before else module._forward_hooks
    register = module.register_forward_pre_hook if before else module.register_forward_hook
    # An input is read after the module's own pre-hooks, and so as the module receives it.
    with register(hook) as handle:
        # Copying asks the dict of hooks itself how to rebuild it. Answering there, rather than
        # swapping the dict, keeps the handles of the user's own hooks valid.
        ours = vars(hooks).setdefault("probe_hooks", set())
        ours.add(handle.id)
        vars(hooks)["__reduce_ex__"] = partial(_reduce_without, hooks, ours)
        try:
            yield
        finally:
            ours.remove(handle.id)
            if not ours:
                del vars(hooks)["probe_hooks"], vars(hooks)["__reduce_ex__"]


def _reduce_without(hooks: dict[int, Any], ours: set[int], protocol: int) -> tuple[Any, ...]:
    others = [(key, hook) for key, hook in hooks.items() if key not in ours]
    return OrderedDict, (), None, None, iter(others)


def eager(policies: Iterable[nn.Module]) -> AbstractContextManager[Any]:
    """Run compiled code eagerly if a policy is compiled: a finished graph ignores new hooks."""
    compiled = any(
        "_orig_mod" in module._modules
        or (module._compiled_call_impl and module._compiled_call_impl.__module__ != __name__)
        for policy in policies
        for module in policy.modules()
    )
    return torch.compiler.set_stance("force_eager") if compiled else nullcontext()
