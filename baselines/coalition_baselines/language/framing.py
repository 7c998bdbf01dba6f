"""How the default protocol puts a description and a question to a model."""

from collections.abc import Sequence
from typing import Any

from coalition_probe.integrations.huggingface.mentions import Reading

REPEATS = 3


def frame(tokenizer: Any, description: str) -> str:
    """The description three times over, as the user's turn if the model is a chat model.

    A causal model reads each clause knowing only the earlier ones. On later passes it knows
    them all, which lets even a small model tell a teammate from a neighbour.
    """
    text = "\n".join([description] * REPEATS)
    if not tokenizer.chat_template:
        return text
    turn = tokenizer.apply_chat_template(
        [{"role": "user", "content": text}],
        tokenize=False,
        add_generation_prompt=True,
        enable_thinking=False,
    )
    # Some tokenizers add the opening token that the chat template has already written.
    adds_opening = tokenizer("").input_ids[:1] == [tokenizer.bos_token_id]
    return turn.removeprefix(tokenizer.bos_token) if adds_opening else turn


def asking(tokenizer: Any, ask: str | Sequence[str]) -> Reading:
    """Read at the end of ``ask``, which opens the reply or, for a base model, a new line.

    A sequence holds one question for each prompt.
    """
    start = "" if tokenizer.chat_template else "\n"
    return Reading(
        continuation=start + ask if isinstance(ask, str) else tuple(start + one for one in ask)
    )
