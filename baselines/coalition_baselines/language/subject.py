"""The model under study: its hidden states, kept on disk so that an interrupted run resumes."""

import copy
import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from coalition_probe.files import check_folder, new_file
from coalition_probe.integrations.huggingface.forward import last_token_states
from coalition_probe.integrations.huggingface.loading import load_model
from coalition_probe.integrations.huggingface.mentions import Tokens

# Part of every cache key: raise it when the meaning of a stored array changes.
CACHE_VERSION = 1


class Subject:
    """A model, its tokenizer and its untrained twins.

    With a ``cache`` folder, each batch of states is stored under a hash of the weights, the
    configuration, the tokens and the layers, so a stale entry is never mistaken for a fresh one.
    """

    def __init__(self, model: Any, tokenizer: Any, cache: Path | None = None) -> None:
        self.model = model
        self.tokenizer = tokenizer
        self.cache = cache
        self._twin: dict[int, Any] = {}

    @classmethod
    def load(cls, name: str, cache: Path | None = None) -> "Subject":
        """The model with this name on the hub, or in this folder."""
        if cache is not None:
            check_folder(cache)
        return cls(*load_model(name), cache)

    def states(
        self, sequences: Sequence[Tokens], layers: Sequence[int], *, untrained: int | None = None
    ) -> np.ndarray:
        """(layers, sequences, units), from the model or from its twin with seed ``untrained``."""
        path = self._entry(sequences, layers, untrained)
        if path is not None:
            # A missing or damaged entry is simply computed again.
            with suppress(OSError, ValueError, EOFError):
                return np.load(path, allow_pickle=False)
        model = self.model if untrained is None else self._untrained(untrained)
        states = last_token_states(model, sequences, layers)
        if path is not None:
            with new_file(path, overwrite=True) as draft:
                np.save(draft, states)
        return states

    def _entry(
        self, sequences: Sequence[Tokens], layers: Sequence[int], untrained: int | None
    ) -> Path | None:
        if self.cache is None:
            return None
        key = [CACHE_VERSION, self._fingerprint, untrained, list(layers), sequences]
        digest = hashlib.sha256(json.dumps(key, default=int).encode()).hexdigest()
        return self.cache / f"{digest[:32]}.npy"

    @cached_property
    def _fingerprint(self) -> str:
        # Not the name: a folder may be trained again in place, and a hub branch may move.
        digest = hashlib.sha256(self.model.config.to_json_string().encode())
        for weights in self.model.parameters():
            digest.update(weights.detach().cpu().reshape(-1).view(torch.uint8).numpy().data)
        return digest.hexdigest()

    def _untrained(self, seed: int) -> Any:
        """The same architecture, freshly initialised. Only the latest twin stays in memory."""
        if seed not in self._twin:
            from transformers import AutoModelForCausalLM

            self._twin.clear()
            with torch.random.fork_rng(devices=[]):
                torch.default_generator.manual_seed(seed)
                twin = AutoModelForCausalLM.from_config(
                    copy.deepcopy(self.model.config), dtype=self.model.dtype
                )
            self._twin[seed] = twin.to(self.model.device)
        return self._twin[seed]
