"""Drawing prompts from templates."""

from itertools import pairwise, zip_longest
from string import Formatter

import numpy as np

from coalition_baselines.language.templates import PromptSet, Teams, Template
from coalition_probe.integrations.huggingface.mentions import Prompt


def draw_templates(prompt_set: PromptSet, count: int, seed: int) -> list[int]:
    """The number of the template behind each of `draw_prompts`. All are used equally often."""
    rng = np.random.default_rng([seed, 1])
    # The first templates must not be favoured when `count` is no multiple of their number.
    return rng.permutation(np.resize(rng.permutation(len(prompt_set.templates)), count)).tolist()


def draw_prompts(
    prompt_set: PromptSet, count: int, seed: int, *, apart: Teams | None = None
) -> list[Prompt]:
    """``count`` pairs ``(text, {role: name})``.

    Each prompt draws its own names, labels, swaps and order of clauses. With ``apart``, the
    clauses are instead ordered so that those teams take turns: every neighbour is an opponent.
    """
    rng = np.random.default_rng(seed)
    prompts: list[Prompt] = []
    for number in draw_templates(prompt_set, count, seed):
        template = prompt_set.templates[number]
        names = _assign(prompt_set.roles, prompt_set.names, rng)
        labels = _assign(template.labels, prompt_set.labels, rng)
        text, cast = _arrange(template, prompt_set, apart, rng)
        filled = text.format_map(labels | {slot: names[role] for slot, role in cast.items()})
        prompts.append((filled, names))
    return prompts


def _assign(
    slots: tuple[str, ...], pool: tuple[str, ...], rng: np.random.Generator
) -> dict[str, str]:
    drawn = rng.choice(len(pool), size=len(slots), replace=False)
    return {slot: pool[i] for slot, i in zip(slots, drawn, strict=True)}


def _arrange(
    template: Template, prompt_set: PromptSet, apart: Teams | None, rng: np.random.Generator
) -> tuple[str, dict[str, str]]:
    """The template's clauses in one order, and the role that fills each placeholder."""
    cast = {role: role for role in prompt_set.roles}
    for swap in prompt_set.swaps:
        if rng.random() < 0.5:
            cast = {slot: swap.get(role, role) for slot, role in cast.items()}
    if apart is not None:
        return _alternating(template, cast, apart, rng), cast
    order = rng.permutation if prompt_set.shuffled else np.arange
    return " ".join(stage[i] for stage in template.stages for i in order(len(stage))), cast


def _alternating(
    template: Template, cast: dict[str, str], teams: Teams, rng: np.random.Generator
) -> str:
    """The clauses in the order of a ring on which the teams take turns, from a random start.

    The ring is fixed, so each role's place determines every other's. Drawing any alternating
    order would not do: teammates alone would share odd or even places, which gives them away.
    """

    def mentioned(text: str) -> list[str]:
        return [cast[slot] for _, slot, _, _ in Formatter().parse(text) if slot in cast]

    loners = sorted(set(cast).difference(*teams))
    ring = [role for turn in zip_longest(*teams, loners) for role in turn if role]
    start = rng.integers(len(ring))
    place = {role: (number - start) % len(ring) for number, role in enumerate(ring)}
    text = " ".join(
        clause
        for stage in template.stages
        for clause in sorted(stage, key=lambda clause: [place[r] for r in mentioned(clause)])
    )
    if any(len({*pair} & {*team}) == 2 for pair in pairwise(mentioned(text)) for team in teams):
        raise ValueError(
            "teammates can be kept apart only in teams of equal size with one clause per role"
        )
    return text
