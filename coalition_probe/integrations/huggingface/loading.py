"""Loading a causal language model and its tokenizer by name or folder."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

DEFAULT_MODEL = "Qwen/Qwen3-0.6B"
DEFAULT_LAYER = 14


class ModelUnavailableError(OSError):
    """A model could not be loaded. No other model is ever used in its place."""


def load_model(
    name: str | os.PathLike[str] = DEFAULT_MODEL, *, device: str | torch.device | None = None
) -> tuple[Any, Any]:
    """Return ``(model, tokenizer)`` from the Hugging Face hub or a folder, ready for inference.

    The model goes to a GPU when there is one. On a CPU it is loaded as float32, because
    checkpoints that ask for bfloat16 run several times slower there. Code shipped with a
    checkpoint is never run.
    """
    try:
        from transformers import AutoModelForCausalLM, AutoTokenizer
    except ImportError as error:
        raise ModelUnavailableError(
            'language models need transformers: run `pip install ".[llm]"` in the clone'
        ) from error

    device = torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
    dtype = torch.float32 if device.type == "cpu" else "auto"
    try:
        with _bars_on_a_terminal_only():
            model: Any = AutoModelForCausalLM.from_pretrained(
                name, dtype=dtype, trust_remote_code=False
            )
            tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    except Exception as error:  # the hub, safetensors and tokenizers each raise their own types
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise ModelUnavailableError(
            f"cannot load the model {os.fspath(name)!r}; name another causal language model or "
            f"a folder that holds one. The cause: {cause}"
        ) from error
    return model.to(device).eval(), tokenizer


@contextmanager
def _bars_on_a_terminal_only() -> Iterator[None]:
    from transformers.utils import logging

    hide = logging.is_progress_bar_enabled() and not sys.stderr.isatty()
    if hide:
        logging.disable_progress_bar()
    try:
        yield
    finally:
        if hide:
            logging.enable_progress_bar()
