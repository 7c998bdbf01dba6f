"""Read four people's hidden states from prompts, and test whether they fall into teams.

    python examples/llm_entities.py HuggingFaceTB/SmolLM2-135M-Instruct

`coalition llm` does this for a file of templates, and adds the controls.
"""

import random
import sys

from coalition_probe import sweep_roles
from coalition_probe.integrations.huggingface import entity_states, load_model

NAMES = ["Alice", "Bob", "Carol", "Dave"]
COLOURS = ["red", "blue", "green", "yellow", "black", "white", "orange", "purple"]


def main(name="Qwen/Qwen3-0.6B"):
    rng = random.Random(0)
    prompts, given = [], {role: [] for role in "ABCD"}
    for _ in range(200):
        names = dict(zip("ABCD", rng.sample(NAMES, 4), strict=True))
        first, second = rng.sample(COLOURS, 2)
        teams = {"A": first, "B": first, "C": second, "D": second}
        order = rng.sample("ABCD", 4)
        text = "".join(f"{names[role]} is on team {teams[role]}. " for role in order)
        prompts.append((3 * text, names))
        for role in order:
            given[role].append((names[role], order.index(role)))

    model, tokenizer = load_model(name)
    ask = "Remember, {name} is on team"
    recordings = entity_states(model, tokenizer, prompts, layer=[18, 21, 24], continuation=ask)
    sweep = sweep_roles(recordings, given=given)
    print(sweep)
    return sweep


if __name__ == "__main__":
    main(*sys.argv[1:])
