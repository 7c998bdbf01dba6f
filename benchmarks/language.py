"""Reading entity states, against one full forward pass per prompt."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch

from benchmarks.timing import Comparison, seconds
from coalition_baselines.experiments.llm.printed import CONDITIONS
from coalition_baselines.language.sampling import draw_prompts
from coalition_baselines.language.templates import bundled
from coalition_probe.integrations.huggingface import entity_states, load_model
from coalition_probe.integrations.huggingface.mentions import Prompt

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LAYER = 14
PROMPTS = 200


def one_by_one(model: Any, tokenizer: Any, prompts: list[Prompt]) -> np.ndarray:
    """The usual way: (prompts, roles, units) at each name's last mention."""
    rows = []
    for text, names in prompts:
        inputs = tokenizer(text, return_tensors="pt").to(model.device)
        with torch.no_grad():
            states = model(**inputs, output_hidden_states=True).hidden_states[LAYER][0]
        ends = [inputs.char_to_token(text.rindex(name) + len(name) - 1) for name in names.values()]
        rows.append(states[ends].float().cpu().numpy())
    return np.array(rows)


def measure(quick: bool) -> Iterator[Comparison]:
    """Time the paper's conditions. The peer runs every tenth prompt, and its time is scaled."""
    model, tokenizer = load_model(MODEL)
    for name in ["modular", "dissociated"] if quick else CONDITIONS:
        prompts = draw_prompts(bundled(f"paper/{name}"), PROMPTS, seed=7)
        ours = partial(entity_states, model, tokenizer, prompts, layer=LAYER)
        theirs = partial(one_by_one, model, tokenizer, prompts[::10])
        # The check doubles as the warm-up.
        found = np.stack(list(ours().values()), axis=1)[::10]
        np.testing.assert_allclose(found, theirs(), rtol=1e-3, atol=1e-2)
        yield Comparison(
            f"entity_states, {PROMPTS} {name.replace('_', ' ')} prompts, SmolLM2-135M",
            "one forward pass per prompt (timed on a tenth)",
            seconds(ours, repeats=1, warm_up=False),
            10 * seconds(theirs, repeats=1, warm_up=False),
            target=8,
        )
