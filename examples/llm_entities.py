"""Read four people's hidden states from prompts, and test whether they fall into teams.

    python examples/llm_entities.py HuggingFaceTB/SmolLM2-135M-Instruct

This is the trained arm of `coalition llm`, by hand. The command adds the controls.
"""

import sys

from coalition_baselines.language.framing import asking, frame
from coalition_baselines.language.sampling import draw_prompts
from coalition_baselines.language.templates import bundled
from coalition_probe.controls.roles import sweep_roles
from coalition_probe.integrations.huggingface import entity_states, load_model


def main(name="Qwen/Qwen3-0.6B"):
    model, tokenizer = load_model(name)
    drawn = draw_prompts(bundled("balanced/development"), 200, seed=0)
    prompts = [(frame(tokenizer, text), names) for text, names in drawn]
    ask = asking(tokenizer, "Remember, {name} is on team").continuation
    recordings = entity_states(model, tokenizer, prompts, layer=[18, 21, 24], continuation=ask)
    sweep = sweep_roles(recordings)
    print(sweep)
    return sweep


if __name__ == "__main__":
    main(*sys.argv[1:])
