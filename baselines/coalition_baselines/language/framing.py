"""How the default protocol puts a description and a question to a model."""

from typing import Any

from coalition_probe.integrations.huggingface.mentions import Reading


def frame(tokenizer: Any, description: str) -> str:
    """The description twice over, as the user's turn if the model is a chat model.

    A causal model reads each clause knowing only the earlier ones. The second time through it
    knows them all, which lets even a small model tell a teammate from a neighbour.
    """
    text = f"{description}\n{description}"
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


def asking(tokenizer: Any, ask: str) -> Reading:
    """Read at the end of ``ask``, which opens the reply or, for a base model, a new line."""
    return Reading(continuation=ask if tokenizer.chat_template else f"\n{ask}")
