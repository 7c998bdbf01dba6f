"""Hugging Face causal language models: the people in a prompt, or speaking agents, as agents."""

from coalition_probe.integrations.huggingface.entities import entity_states
from coalition_probe.integrations.huggingface.loading import ModelUnavailableError, load_model
from coalition_probe.integrations.huggingface.turns import TurnRecorder

__all__ = ["ModelUnavailableError", "TurnRecorder", "entity_states", "load_model"]
