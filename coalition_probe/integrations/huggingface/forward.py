"""Running a causal model just far enough to read some hidden states."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import torch

from coalition_probe.integrations.huggingface.layers import (
    PLAIN_TRANSFORMERS,
    checked_layers,
    unwrapped,
    watching,
)
from coalition_probe.integrations.huggingface.mentions import Tokens
from coalition_probe.integrations.huggingface.packing import Row, batches, pack
from coalition_probe.progress import progress

# Beyond this length a tree's mask, which is square, costs more memory than sharing is worth.
_LONGEST_TREE = 2048


class _DeepEnough(Exception):
    """Ends a forward pass once the last wanted layer has been read."""


def last_token_states(
    model: Any, sequences: Sequence[Tokens], layers: Sequence[int], *, batch_tokens: int = 768
) -> np.ndarray:
    """``hidden_states[layer]`` at each sequence's last token: float32 (layers, sequences, units).

    Equal sequences and shared beginnings are computed once, and neither the language-model head
    nor any block after the last wanted layer is run. The model is left as it was found.
    """
    model = unwrapped(model)
    layers = checked_layers(model, layers)
    longest = max(map(len, sequences))
    _check_fits(model, sequences, longest)
    tree = _can_branch(model, longest)

    states: dict[Tokens, torch.Tensor] = {}
    work = list(batches(pack(sequences, branch=tree), batch_tokens))
    with _evaluating(model):
        for rows in progress(work, "Reading hidden states"):
            read = _read_rows(model, rows, layers, tree).float().cpu()
            ends = (sequence for row in rows for sequence in row.ends)
            states.update(zip(ends, read.unbind(1), strict=True))
    return torch.stack([states[sequence] for sequence in sequences], dim=1).numpy()


def _check_fits(model: Any, sequences: Sequence[Tokens], longest: int) -> None:
    config = model.config.get_text_config()
    if getattr(model.config, "is_encoder_decoder", False) or not _is_causal(model):
        raise ValueError(f"{type(model).__name__} is not a causal (decoder-only) language model")
    limit = getattr(config, "max_position_embeddings", None)
    rope = getattr(config, "rope_parameters", None) or {}
    if rope.get("rope_type") == "longrope":
        # Past this length such a model rescales all positions, so a state depends on later text.
        limit = rope["original_max_position_embeddings"]
    if limit is not None and 0 < limit < longest:
        raise ValueError(f"a prompt has {longest} tokens, but this model can be read up to {limit}")
    if max(map(max, sequences)) >= model.get_input_embeddings().weight.shape[0]:
        raise ValueError("the tokenizer makes tokens that the model lacks: they are not a pair")


def _is_causal(model: Any) -> bool:
    # Encoders such as BERT load as "causal" models too, yet read both ways unless told otherwise.
    from transformers import MODEL_FOR_MASKED_LM_MAPPING

    encoder = type(model.config) in MODEL_FOR_MASKED_LM_MAPPING
    return not encoder or bool(getattr(model.config, "is_decoder", False))


def _can_branch(model: Any, longest: int) -> bool:
    config = model.config
    # A mask of our own replaces the model's sliding window, so the window must never matter.
    window = getattr(config, "sliding_window", None) or _LONGEST_TREE
    return (
        config.model_type in PLAIN_TRANSFORMERS
        and config._attn_implementation in ("sdpa", "eager")
        and longest <= min(window, _LONGEST_TREE)
    )


@contextmanager
def _evaluating(model: Any) -> Iterator[None]:
    training = [module for module in model.modules() if module.training]
    model.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        for module in training:
            module.training = True


def _read_rows(model: Any, rows: list[Row], layers: list[int], tree: bool) -> torch.Tensor:
    """(layers, ends, units) for one batch, with the ends in the order of ``rows``."""
    width = len(rows[0])

    def padded(lists: list[list[int]]) -> torch.Tensor:
        # On the right, where a causal model's real tokens cannot see it.
        return torch.tensor([x + [0] * (width - len(x)) for x in lists], device=model.device)

    inputs = {"input_ids": padded([row.tokens for row in rows])}
    if tree:
        visible = torch.from_numpy(np.stack([row.visible(width) for row in rows]))[:, None]
        mask = torch.where(visible, 0.0, torch.finfo(model.dtype).min)
        inputs["attention_mask"] = mask.to(model.device, model.dtype)
        inputs["position_ids"] = padded([row.positions for row in rows])
    else:
        inputs["attention_mask"] = padded([[1] * len(row) for row in rows])
    ends = (
        [number for number, row in enumerate(rows) for _ in row.ends],
        [column for row in rows for column in row.ends.values()],
    )

    found: dict[int, torch.Tensor] = {}

    def take(layer: int, states: torch.Tensor) -> None:
        found[layer] = states[ends].cpu()
        if layer == max(layers):
            raise _DeepEnough

    with watching(model.base_model, layers, take), suppress(_DeepEnough):
        model.base_model(**inputs, use_cache=False)
    return torch.stack([found[layer] for layer in layers])
