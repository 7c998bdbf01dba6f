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


def tapped(
    module: nn.Module,
    layer: str,
    selector: str,
    take: Callable[[torch.Tensor], None],
) -> AbstractContextManager[None]:
    """Pass the tensor that ``layer`` names to ``take`` whenever ``module`` runs."""
    first, _, rest = selector.partition(".")
    before = first == _INPUT
    selector = rest if before else selector

    def hook(_: nn.Module, inputs: Any, output: Any = None) -> None:
        value = inputs if before else output
        if selector or type(value) is not torch.Tensor:
            value = select_tensor(None if before else module, value, selector, layer)
        # Traced into a graph, the copy would force a recompilation at every call.
        (torch.compiler.disable(take) if is_compiling() else take)(value)

    return attached(module, hook, before=before)


@contextmanager
def collected(policy: nn.Module, layers: Iterable[str]) -> Iterator[dict[str, list[Array]]]:
    """Yield a list for each layer, which gains a copy of its output each time that it fires."""
    copies: dict[str, list[Array]] = {layer: [] for layer in layers}
    with ExitStack() as stack:
        stack.enter_context(eager([policy]))
        for layer, kept in copies.items():
            module, selector = find_layer(policy, layer)
            stack.enter_context(tapped(module, layer, selector, partial(_keep_copy, kept)))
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
        "_orig_mod" in module._modules or module._compiled_call_impl is not None
        for policy in policies
        for module in policy.modules()
    )
    return torch.compiler.set_stance("force_eager") if compiled else nullcontext()
