"""A real checkpoint and its real tokenizer, downloaded by name."""

import runpy
from pathlib import Path

import numpy as np
import pytest
import torch

from coalition_baselines.language.balanced import examine
from coalition_baselines.language.sampling import draw_prompts
from coalition_baselines.language.subject import Subject
from coalition_baselines.language.templates import bundled
from coalition_probe.integrations.huggingface import entity_states

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
EXAMPLES = Path(__file__).parents[3] / "examples"
TEAMS = (("A", "B"), ("C", "D"))


@pytest.fixture(scope="module")
def subject():
    return Subject.load(MODEL)


@pytest.mark.parametrize(("mention", "find"), [("first", str.index), ("last", str.rindex)])
def test_states_equal_a_plain_pass(subject, mention, find):
    prompts = draw_prompts(bundled("paper/phase_2"), 3, seed=0)
    # Carol is two tokens when no space comes before it.
    prompts.append(
        ("Carol, Zoë and José met Ngozi.", {"A": "Carol", "B": "Zoë", "C": "José", "D": "Ngozi"})
    )
    model, tokenizer = subject.model, subject.tokenizer
    found = entity_states(model, tokenizer, prompts, layer=[14, 30], mention=mention)
    for row, (text, names) in enumerate(prompts):
        with torch.no_grad():
            inputs = tokenizer(text, return_tensors="pt").to(model.device)
            hidden = model(**inputs, output_hidden_states=True).hidden_states
        for role, name in names.items():
            token = len(tokenizer(text[: find(text, name) + len(name)]).input_ids) - 1
            for layer, recording in found.items():
                expected = hidden[layer][0, token].float().cpu()
                np.testing.assert_allclose(recording[role][row], expected, rtol=1e-3, atol=1e-3)


def test_groups_among_names_in_a_fixed_order_are_reported_as_artefacts(subject):
    found = examine(subject, bundled("paper/integrated"), seed=0, prompts=100, layers=[12])
    assert found["first mention"].artefacts
    assert not any(finding.coalitions for finding in found.values())


def test_the_entities_example_finds_the_teams():
    sweep = runpy.run_path(str(EXAMPLES / "llm_entities.py"))["main"](MODEL)
    assert sweep.reports[sweep.best].groups == TEAMS


def test_in_the_channels_example_only_channel_mates_hear_each_other(subject):
    example = runpy.run_path(str(EXAMPLES / "llm_channels.py"))
    subject.tokenizer.padding_side = "left"
    talk, silence = (
        example["converse"](
            subject.model, subject.tokenizer, example[c], episodes=2, layer=14, seed=0
        )
        for c in ("CHANNELS", "NO_CHANNELS")
    )
    assert talk.index[:, 2].tolist() == [0, 0, 1, 1]
    np.testing.assert_allclose(talk["ann"][:2], silence["ann"][:2], atol=1e-3)
    assert not np.allclose(talk["ann"][2:], silence["ann"][2:], atol=0.1)
