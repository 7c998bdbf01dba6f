"""Flax: hidden states as further outputs of a pure function, which jit, vmap and scan can carry."""

import difflib
from collections.abc import Callable, Sequence
from typing import Any

import jax
from flax import linen, traverse_util
from flax.core.scope import union_filters

from coalition_probe.capture.recorder import layer_names
from coalition_probe.capture.rows import CaptureError

_COLLECTION = "intermediates"
_PREFIX = "coalition_probe:"


def with_hidden(model: linen.Module, layer: str | Sequence[str]) -> Callable[..., tuple[Any, Any]]:
    """``model.apply``, returning ``(output, hidden)``. Hand ``hidden`` to a ``Recorder``.

    ::

        logits, hidden = with_hidden(model, "head:input")(variables, observations)

    Args:
        layer: A submodule's dotted path, or a list of them; ``hidden`` is then a dict by layer.
            Flax's activations are functions, so the state after one is the next layer's input,
            as in ``"head:input"``. Of a tuple, such as a recurrent cell's ``(carry, output)``,
            the last array is taken.
    """
    layers = layer_names(layer)
    if bad := [name for name in layers if name.partition(":")[2] not in ("", "input")]:
        raise ValueError(f"a layer is a path, or a path and ':input'; {bad[0]!r} is neither")

    def apply(variables: Any, *args: Any, **kwargs: Any) -> tuple[Any, Any]:
        called: list[str] = []

        def sow(method: Any, inputs: Any, keywords: Any, context: Any) -> Any:
            output = method(*inputs, **keywords)
            if context.method_name == "__call__":
                path = ".".join(context.module.path)
                called.append(path)
                for name, value in ((path, output), (f"{path}:input", (keywords, inputs))):
                    if name in layers:
                        context.module.sow(_COLLECTION, _PREFIX + name, jax.tree.leaves(value)[-1])
            return output

        wanted = kwargs.pop("mutable", False)
        mutable = union_filters(wanted, _COLLECTION)
        with linen.intercept_methods(sow):
            output, state = model.apply(variables, *args, mutable=mutable, **kwargs)
        sown, state = _take_sown(state)
        hidden = {name: _only(sown.get(name, ()), name, called) for name in layers}
        if wanted is not False:
            output = output, state
        return output, hidden if len(layers) > 1 else hidden[layers[0]]

    return apply


def _take_sown(state: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """What was sown for each layer, and the state as the model alone would have left it."""
    sown, rest = {}, {}
    for path, values in traverse_util.flatten_dict(dict(state)).items():
        if path[-1].startswith(_PREFIX):
            sown[path[-1].removeprefix(_PREFIX)] = values
        else:
            rest[path] = values
    return sown, traverse_util.unflatten_dict(rest)


def _only(values: Sequence[Any], layer: str, called: Sequence[str]) -> Any:
    path = layer.partition(":")[0]
    if path not in called:
        near = difflib.get_close_matches(path, set(called), cutoff=0.3) or sorted(set(called))
        raise ValueError(f"the model called no layer {path!r}. Did you mean one of {near}?")
    if not values:
        raise CaptureError(
            f"layer {layer!r} is inside a lifted transform that drops what is sown. Give nn.vmap "
            f"or nn.scan variable_axes={{{_COLLECTION!r}: 0, ...}}"
        )
    if len(values) > 1:
        raise CaptureError(f"layer {layer!r} fired {len(values)} times; probe one that fires once")
    return values[0]
