"""Watching ``hidden_states[k]`` go by, without keeping every layer."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from operator import index
from typing import Any

import torch

# Architectures whose hidden_states[k] is the input of block k, and whose tokens meet only through
# attention that obeys a full mask and position ids. The tests check each against a plain forward
# pass. Any other model (recurrent, convolutional, ALiBi) is run in the ordinary way.
PLAIN_TRANSFORMERS = frozenset(
    {
        "gemma",
        "gemma2",
        "gemma3_text",
        "gpt2",
        "gpt_neox",
        "granite",
        "llama",
        "mistral",
        "olmo2",
        "phi",
        "phi3",
        "qwen2",
        "qwen3",
        "smollm3",
    }
)


def depth_of(model: Any) -> int:
    """The number of blocks, which is also the highest layer."""
    return int(model.config.get_text_config().num_hidden_layers)


def checked_layers(model: Any, layers: Sequence[int]) -> list[int]:
    """``layers`` as indices into ``hidden_states``, negative ones counted from the end."""
    depth = depth_of(model)
    if not len(layers):
        raise ValueError("no layer was given")
    for layer in layers:
        if not -depth - 1 <= index(layer) <= depth:
            raise ValueError(f"there is no layer {layer}: this model has layers 0 to {depth}")
    return [index(layer) % (depth + 1) for layer in layers]


def unwrapped(model: Any) -> Any:
    """The transformers model inside a PEFT wrapper. Its adapters stay in effect."""
    return model.get_base_model() if hasattr(model, "get_base_model") else model


@contextmanager
def watching(
    module: Any, layers: Collection[int], take: Callable[[int, torch.Tensor], None]
) -> Iterator[None]:
    """Call ``take(layer, states)`` for each of ``layers``, lowest first, whenever ``module`` runs.

    ``module`` is a model with or without its head, and ``states`` is (batch, tokens, units).
    """

    def before_block(layer: int, _: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        take(layer, args[0] if args else kwargs["hidden_states"])

    def ask_for_all(_: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any]:
        return args, {**kwargs, "output_hidden_states": True}

    def pick_from_all(_: Any, _args: Any, output: Any) -> None:
        for layer in sorted(set(layers)):
            take(layer, output.hidden_states[layer])

    with ExitStack() as stack:
        if module.config.model_type in PLAIN_TRANSFORMERS:
            body = module.base_model
            blocks = body.h if module.config.model_type == "gpt2" else body.layers
            for layer in set(layers):
                if layer < len(blocks):
                    hook = partial(before_block, layer)
                    handle = blocks[layer].register_forward_pre_hook(hook, with_kwargs=True)
                else:
                    # The highest layer alone has the final norm applied.
                    handle = body.register_forward_hook(
                        lambda _, __, out: take(len(blocks), out[0])
                    )
                stack.enter_context(handle)
        else:
            stack.enter_context(module.register_forward_pre_hook(ask_for_all, with_kwargs=True))
            stack.enter_context(module.register_forward_hook(pick_from_all))
        yield
