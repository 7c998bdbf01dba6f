import pytest
import torch

from coalition_probe.integrations.huggingface import load_model


@pytest.fixture(scope="session")
def loaded(tiny_qwen):
    return load_model(tiny_qwen, device="cpu")


@pytest.fixture
def model(loaded):
    return loaded[0]


@pytest.fixture
def tokenizer(loaded):
    return loaded[1]


@pytest.fixture(scope="session")
def plain():
    """The truth: one full forward pass on one sequence, as (layers, tokens, units)."""

    def forward(model, tokens):
        with torch.no_grad():
            output = model(torch.tensor([list(tokens)]), output_hidden_states=True)
        return torch.cat(output.hidden_states).float().numpy()

    return forward
