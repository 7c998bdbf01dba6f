import re

import numpy as np
import pytest

from coalition_baselines.language import arms
from coalition_baselines.language.subject import Subject
from coalition_probe.integrations.huggingface import entity_states

NAMES = {"A": "Alice", "B": "Mary Ann"}
PROMPT = ("Today Alice plays for red, while Mary Ann works with the blue team.", NAMES)
LAST = arms.MENTIONS[1]


@pytest.fixture(scope="module")
def subject(tiny_qwen):
    return Subject.load(tiny_qwen)


def test_scrambling_moves_every_word_but_the_names():
    text, names = arms.scramble(PROMPT, seed=0)
    assert (names, text != PROMPT[0]) == (NAMES, True)
    assert re.fullmatch(r"\w+ Alice \w+ \w+ \w+, \w+ Mary Ann( \w+){5}\.", text)
    assert sorted(re.findall(r"\w+", text)) == sorted(re.findall(r"\w+", PROMPT[0]))
    renamed = (PROMPT[0].replace("Alice", "Bob"), {**NAMES, "A": "Bob"})
    assert arms.scramble(renamed, seed=0)[0] == text.replace("Alice", "Bob")


def test_each_control_changes_what_it_claims_to(subject):
    def read(arm, prompt, seed=0):
        return arms.read_arm(arm, subject, [prompt], arms.MENTIONS, [2], seed)[LAST][2]["B"]

    def direct(prompt):
        return entity_states(subject.model, subject.tokenizer, [prompt], layer=2)["B"]

    np.testing.assert_allclose(read(arms.TRAINED, PROMPT), direct(PROMPT), atol=1e-5)
    scrambled = direct(arms.scramble(PROMPT, 0))
    np.testing.assert_allclose(read(arms.SCRAMBLED, PROMPT), scrambled, atol=1e-5)
    twins = [read(arms.RANDOM_WEIGHTS, PROMPT, seed) for seed in (1, 2, 1)]
    assert np.array_equal(twins[0], twins[2])
    assert not np.allclose(twins[0], twins[1])
    assert not np.allclose(twins[0], direct(PROMPT))
    reworded, longer = ((PROMPT[0].replace("red", word), NAMES) for word in ("blue", "red red"))
    places = [read(arms.POSITION_ONLY, prompt) for prompt in (PROMPT, reworded, longer)]
    assert np.array_equal(places[0], places[1])
    assert not np.allclose(places[0], places[2], atol=0.1)
