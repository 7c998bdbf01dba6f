import copy

import numpy as np
import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from coalition_probe.integrations.huggingface.forward import last_token_states
from coalition_probe.integrations.huggingface.layers import PLAIN_TRANSFORMERS

SMALL = {
    "vocab_size": 20,
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "initializer_range": 0.2,
    "pad_token_id": 0,
    "bos_token_id": 0,
    "eos_token_id": 0,
}


def build(kind, **options):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return AutoModelForCausalLM.from_config(
            AutoConfig.for_model(kind, **SMALL | options)
        ).eval()


def branching(count, longest=12):
    """Sequences over three tokens, so that many share a beginning and some are equal."""
    rng = np.random.default_rng(0)
    return [tuple(rng.integers(1, 4, rng.integers(1, longest)).tolist()) for _ in range(count)]


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        *((kind, {}) for kind in sorted(PLAIN_TRANSFORMERS)),
        ("qwen3", {"attn_implementation": "eager"}),
        ("mistral", {"sliding_window": 3}),
        ("gemma3_text", {"sliding_window": 3}),
        ("mistral", {"sliding_window": 12}),  # longer than any sequence, shorter than a row
        ("bloom", {}),
        ("opt", {"ffn_dim": 16, "word_embed_proj_dim": 16}),
        ("mamba", {}),
    ],
)
def test_every_architecture_matches_a_plain_pass(plain, kind, options):
    model, sequences = build(kind, **options), branching(10)
    expected = np.stack([plain(model, tokens)[:, -1] for tokens in sequences], axis=1)
    np.testing.assert_allclose(last_token_states(model, sequences, [0, 1, 2]), expected, atol=2e-5)


def test_rows_of_unequal_length_share_a_batch(model, plain):
    sequences = branching(60, longest=60)
    expected = [plain(model, tokens)[3, -1] for tokens in sequences]
    np.testing.assert_allclose(last_token_states(model, sequences, [3])[0], expected, atol=2e-5)


def test_shared_beginnings_later_blocks_and_the_head_cost_nothing(model):
    model, tokens_seen = copy.deepcopy(model), {}
    for name in ["model.layers.1.mlp", "model.layers.2.mlp", "lm_head"]:
        model.get_submodule(name).register_forward_hook(
            lambda _, args, __, name=name: tokens_seen.update({name: args[0].shape[:2].numel()})
        )
    last_token_states(model, [(1, 2, 3, 4), (1, 2, 3, 5), (1, 2), (1, 2, 3, 4)], [2])
    assert tokens_seen == {"model.layers.1.mlp": 5}


def test_a_training_model_is_read_without_dropout_and_left_as_it_was(plain):
    model = build("gpt2", resid_pdrop=0.5)
    expected = plain(model, (1, 2, 3))[1, -1]
    model.train().transformer.drop.eval()
    before = [(module.training, len(module._forward_pre_hooks)) for module in model.modules()]
    np.testing.assert_allclose(
        last_token_states(model, [(1, 2, 3)], [1])[0, 0], expected, atol=1e-5
    )
    assert before == [
        (module.training, len(module._forward_pre_hooks)) for module in model.modules()
    ]


def test_what_cannot_be_read_exactly_is_refused(model):
    with pytest.raises(ValueError, match="not a causal"):
        last_token_states(build("bert"), [(1, 2)], [1])
    with pytest.raises(ValueError, match="not a pair"):
        last_token_states(model, [(1, 10_000)], [1])
    scaling = {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [2.0] * 4}
    rescaled = build("phi3", original_max_position_embeddings=4, rope_parameters=scaling)
    with pytest.raises(ValueError, match="can be read up to 4"):
        last_token_states(rescaled, [(1,) * 5], [1])
