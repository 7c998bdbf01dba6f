import copy
import unicodedata

import numpy as np
import pytest
import tokenizers
import torch

from coalition_probe.integrations.huggingface import (
    ModelUnavailableError,
    entity_states,
    load_model,
)

ROLES = {"x": "Alice", "y": "Bob"}
PROMPTS = [
    ("Alice works with Bob, and Bob works with Alice.", ROLES),
    ("Bob and Alice", ROLES),
    ("Alice works with Bob.", {"y": "Alice", "x": "Bob"}),
    ("Bob and Alice", ROLES),
    ("So José Núñez is on team red with 李雷, for José Núñez", {"x": "José Núñez", "y": "李雷"}),
]


@pytest.fixture
def at_end(model, tokenizer, plain):
    """Every layer's state at the end of a text."""
    return lambda text: plain(model, tokenizer(text).input_ids)[:, -1]


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("batch_tokens", [1, 10_000])
@pytest.mark.parametrize(("mention", "find"), [("first", str.index), ("last", str.rindex)])
def test_states_equal_a_plain_pass(model, tokenizer, at_end, side, batch_tokens, mention, find):
    tokenizer = copy.deepcopy(tokenizer)
    tokenizer.padding_side = side
    found = entity_states(
        model, tokenizer, PROMPTS, layer=range(5), mention=mention, batch_tokens=batch_tokens
    )
    for row, (text, names) in enumerate(PROMPTS):
        for role, name in names.items():
            ours = [found[layer][role][row] for layer in range(5)]
            np.testing.assert_allclose(
                ours, at_end(text[: find(text, name) + len(name)]), atol=1e-5
            )


@pytest.mark.parametrize("each_its_own", [False, True])
def test_each_role_is_read_after_its_own_continuation(model, tokenizer, at_end, each_its_own):
    extras = [" and" * row * each_its_own for row in range(len(PROMPTS))]
    asks = [" So {name} is {on}" + extra for extra in extras]
    ask = asks if each_its_own else asks[0]
    found = entity_states(model, tokenizer, PROMPTS, layer=2, continuation=ask)
    for row, (text, names) in enumerate(PROMPTS):
        for role, name in names.items():
            expected = at_end(f"{text} So {name} is {{on}}{extras[row]}")[2]
            np.testing.assert_allclose(found[role][row], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("text", "names", "up_to"),
    [
        ("Anna, Joann and Ann met Bo", {"x": "Ann", "y": "Bo"}, "Anna, Joann and Ann"),
        ("Mary Ann met Ann's cat", {"x": "Ann", "y": "Mary Ann"}, "Mary Ann met Ann"),
        ("Jose\u0301 met Jose and Bo", {"x": "Jose", "y": "Bo"}, "Jose\u0301 met Jose"),
        (unicodedata.normalize("NFD", "Bo, Zoë, hi"), {"x": "Zoë", "y": "Bo"}, "Bo, Zoe\u0308"),
        ("李雷和韩梅梅是一队", {"x": "韩梅梅", "y": "李雷"}, "李雷和韩梅梅"),
        ("R2 met C++ (v2) twice", {"x": "C++ (v2)", "y": "R2"}, "R2 met C++ (v2)"),
    ],
)
def test_names_are_found_as_whole_words(model, tokenizer, at_end, text, names, up_to):
    found = entity_states(model, tokenizer, [(text, names)], layer=3, mention="first")
    np.testing.assert_allclose(found["x"][0], at_end(up_to)[3], atol=1e-5)


def test_added_tokens_and_trimmed_offsets_do_not_move_the_reading(model, tokenizer, plain):
    wrapping = copy.deepcopy(tokenizer)
    wrapping.backend_tokenizer.post_processor = tokenizers.processors.RobertaProcessing(
        ("<end>", 0), ("<end>", 0), trim_offsets=True, add_prefix_space=False
    )
    prompts = [("So Zed  and Bob", {"x": "Zed", "y": "Bob"})]
    assert any(
        a == b > 0 for a, b in wrapping(prompts[0][0], return_offsets_mapping=True).offset_mapping
    )
    found = entity_states(model, wrapping, prompts, layer=2)
    for role, up_to in [("x", "So Zed"), ("y", "So Zed  and Bob")]:
        expected = plain(model, [0, *tokenizer(up_to).input_ids])[2, -1]
        np.testing.assert_allclose(found[role][0], expected, atol=1e-5)


def test_a_folder_stands_for_the_model_and_says_nothing(tiny_qwen, model, tokenizer, capfd):
    found = entity_states(tiny_qwen, None, iter(PROMPTS), layer=-1)
    assert found == entity_states(model, tokenizer, PROMPTS, layer=4)
    assert found.provenance["model"] == tiny_qwen
    assert capfd.readouterr() == ("", "")


def test_a_bfloat16_checkpoint_loads_as_float32_on_a_cpu(model, tokenizer, tmp_path):
    half = copy.deepcopy(model).to(torch.bfloat16)
    half.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    assert load_model(tmp_path, device="cpu")[0].dtype == torch.float32
    rough, exact = (entity_states(m, tokenizer, PROMPTS, layer=2)["x"] for m in (half, model))
    np.testing.assert_allclose(rough, exact, atol=0.05)


def test_a_model_that_cannot_be_loaded_is_named(tmp_path):
    with pytest.raises(ModelUnavailableError, match=tmp_path.name):
        entity_states(tmp_path, None, PROMPTS)


@pytest.mark.parametrize(
    ("prompts", "options", "message"),
    [
        (
            [*PROMPTS, ("Alice and Bobby", ROLES)],
            {},
            r"prompt 5: 'Bob' \(role 'y'\) does not occur",
        ),
        ([*PROMPTS, ("Alice", {"x": "Alice"})], {}, "prompt 5 has roles"),
        ([("Bo", {"x": "Bo", "y": "Bo"})], {}, "both named 'Bo'"),
        ([("Bo", {"x": "Bo", "y": " "})], {}, "empty name"),
        (["Alice and Bob"], {}, "not a pair"),
        ([], {}, "no prompts"),
        (PROMPTS, {"layer": 14}, "no layer 14: this model has layers 0 to 4"),
        (PROMPTS, {"layer": []}, "no layer was given"),
        (PROMPTS, {"mention": "all"}, "'first' or 'last'"),
        (PROMPTS, {"continuation": " So"}, "has no {name}"),
        (PROMPTS, {"continuation": ["{name}"]}, "1 continuations for"),
        ([("Alice" + " and" * 40_000 + " Bob", ROLES)], {}, "can be read up to 32768"),
    ],
)
def test_bad_input_names_its_cause(model, tokenizer, prompts, options, message):
    with pytest.raises(ValueError, match=message):
        entity_states(model, tokenizer, prompts, **{"layer": 2, **options})
