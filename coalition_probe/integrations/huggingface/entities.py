"""The hidden states of the people named in a text, as agents (section 3.3)."""

import os
from collections.abc import Iterable, Sequence
from typing import Any, overload

import numpy as np

from coalition_probe.capture.recording import Recording
from coalition_probe.integrations.huggingface.forward import last_token_states
from coalition_probe.integrations.huggingface.loading import (
    DEFAULT_LAYER,
    DEFAULT_MODEL,
    load_model,
)
from coalition_probe.integrations.huggingface.mentions import (
    Prompt,
    Reading,
    roles_of,
    token_prefixes,
)


@overload
def entity_states(
    model: Any = ...,
    tokenizer: Any = ...,
    prompts: Iterable[Prompt] = ...,
    *,
    layer: int = ...,
    mention: str = ...,
    continuation: str | Sequence[str] | None = ...,
    batch_tokens: int = ...,
) -> Recording: ...
@overload
def entity_states(
    model: Any = ...,
    tokenizer: Any = ...,
    prompts: Iterable[Prompt] = ...,
    *,
    layer: Sequence[int],
    mention: str = ...,
    continuation: str | Sequence[str] | None = ...,
    batch_tokens: int = ...,
) -> dict[int, Recording]: ...
def entity_states(
    model: Any = DEFAULT_MODEL,
    tokenizer: Any = None,
    prompts: Iterable[Prompt] = (),
    *,
    layer: int | Sequence[int] = DEFAULT_LAYER,
    mention: str = "last",
    continuation: str | Sequence[str] | None = None,
    batch_tokens: int = 768,
) -> Recording | dict[int, Recording]:
    """Read each role's hidden state in each prompt: a `Recording` of role to (prompts, units).

    >>> prompts = [("Ann works with Bo.", {"lead": "Ann", "aide": "Bo"}), ...]
    >>> entity_states("Qwen/Qwen3-0.6B", None, prompts, layer=14)["aide"]  # doctest: +SKIP

    Args:
        model: A causal language model, which stays on its device, or the name or folder of one.
        tokenizer: Its fast tokenizer. May be None when ``model`` is a name or folder.
        prompts: Pairs ``(text, {role: name})``, all with the same roles.
        layer: k means ``hidden_states[k]``: 0 is the embedding, and k the output of block k - 1.
            A sequence of layers is read in one pass, and gives ``{layer: Recording}``.
        mention: Whether a name that occurs several times is read at its ``"first"`` or ``"last"``.
        continuation: Text with ``{name}`` in it, appended as it stands. Each role is then read at
            the last token of its own continuation, where it has seen the whole prompt. A sequence
            gives one for each prompt.
        batch_tokens: How many tokens run at once. It changes memory and speed, not the result.
    """
    prompts = list(prompts)
    ending = continuation if isinstance(continuation, str | None) else tuple(continuation)
    reading, roles = Reading(mention, ending), roles_of(prompts)
    if isinstance(model, str | os.PathLike):
        model, own_tokenizer = load_model(model)
        tokenizer = own_tokenizer if tokenizer is None else tokenizer
    if tokenizer is None:
        raise ValueError("a loaded model needs its tokenizer; or pass the model's name or folder")

    layers = np.atleast_1d(layer).tolist()
    sequences = token_prefixes(tokenizer, prompts, [reading])
    states = last_token_states(model, sequences, layers, batch_tokens=batch_tokens)
    source = {"model": model.name_or_path, "read_at": str(reading)}
    recordings = {
        number: by_role(rows, roles, {**source, "layer": number})
        for number, rows in zip(layers, states, strict=True)
    }
    return recordings if np.ndim(layer) else recordings[layers[0]]


def by_role(
    states: np.ndarray, roles: Sequence[str], provenance: dict[str, Any] | None = None
) -> Recording:
    """``(prompts * roles, units)`` states, prompt by prompt, as a recording keyed by role."""
    columns = {role: states[number :: len(roles)] for number, role in enumerate(roles)}
    return Recording(columns, provenance=provenance)
