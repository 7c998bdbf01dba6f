import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM, BloomConfig

from coalition_probe.integrations.huggingface import TurnRecorder

TEXTS = ["Alice works with Bob and", "So Carol", "Dave is on team"]
SPEAKERS = ["a", "b", "c"]
GREEDY = {"max_new_tokens": 5, "do_sample": False, "pad_token_id": 0}


@pytest.fixture
def batch(tokenizer):
    return tokenizer(TEXTS, padding=True, padding_side="left", return_tensors="pt")


@pytest.fixture
def choosing(model, tokenizer, plain):
    """Layer 2 at the tokens that chose a reply, from one unpadded pass over prompt and reply."""

    def states(text, reply):
        prompt = tokenizer(text).input_ids
        return plain(model, prompt + reply)[2, len(prompt) - 1 : -1]

    return states


@pytest.mark.parametrize("options", [{}, {"use_cache": False}, {"return_dict_in_generate": True}])
@pytest.mark.parametrize(("pool", "rows"), [("mean", slice(None)), ("first", [0]), ("last", [-1])])
def test_a_turn_is_the_states_that_chose_the_reply(model, batch, choosing, pool, rows, options):
    turns = TurnRecorder(2, pool=pool)
    output = turns.generate(SPEAKERS, model, **batch, **GREEDY, **options)
    sequences = getattr(output, "sequences", output)
    assert torch.equal(sequences, model.generate(**batch, **GREEDY))
    for agent, text, reply in zip(SPEAKERS, TEXTS, sequences[:, -5:].tolist(), strict=True):
        expected = choosing(text, reply)[rows].mean(axis=0)
        np.testing.assert_allclose(turns.recording[agent][0], expected, atol=1e-5)


@pytest.mark.parametrize("pad", [0, None])
def test_padding_after_an_early_end_is_left_out(model, batch, choosing, pad):
    reply = model.generate(**batch, **GREEDY)[1, -5:].tolist()
    assert reply[0] != reply[1]
    turns = TurnRecorder(2)
    options = {**GREEDY, "eos_token_id": reply[1], "pad_token_id": pad}
    assert (
        turns.generate(SPEAKERS, model, **batch, **options).shape[1] == batch.input_ids.shape[1] + 5
    )
    expected = choosing(TEXTS[1], reply[:2]).mean(axis=0)
    np.testing.assert_allclose(turns.recording["b"][0], expected, atol=1e-5)


def test_rounds_episodes_and_silence_with_separate_models(model):
    other = AutoModelForCausalLM.from_config(BloomConfig(vocab_size=9, hidden_size=8, n_head=2))
    turns, prompt = TurnRecorder(-1), torch.tensor([[3, 4]])
    for agent in ["a", "b", "a"]:
        turns.generate(agent, {"a": model, "b": other}[agent], prompt, **GREEDY)
    turns.end_episode()
    turns.generate([("left", "b"), ("right", "b")], other, prompt.repeat(2, 1), **GREEDY)
    recording = turns.recording
    assert recording.index.tolist() == [[0, 0, 0], [0, 0, 1], [1, 1, 0], [2, 1, 0]]
    assert recording.present["a"].tolist() == [True, True, False, False]
    assert recording.present["b"].tolist() == [True, False, True, True]
    assert (recording["a"].shape, recording["b"].shape) == ((4, 32), (4, 8))


@pytest.mark.parametrize(
    ("speakers", "options", "message"),
    [
        (["a", "b"], {}, "3 rows for 2 speakers"),
        (SPEAKERS, {"num_beams": 2}, "beam search"),
        (SPEAKERS, {"attention_mask": torch.tensor([[1, 1, 1, 1, 0]] * 3)}, "padded on the right"),
        (SPEAKERS, {"prefill_chunk_size": 2}, "chunked prefill"),
    ],
)
def test_a_turn_that_cannot_be_attributed_is_refused_whole(
    model, batch, speakers, options, message
):
    turns = TurnRecorder(2)
    hooks = len(model.model.layers[2]._forward_pre_hooks)
    with pytest.raises(ValueError, match=message):
        turns.generate(speakers, model, **{**batch, **GREEDY, **options})
    assert len(model.model.layers[2]._forward_pre_hooks) == hooks
    with pytest.raises(ValueError, match="no turn"):
        _ = turns.recording
