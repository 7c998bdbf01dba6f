"""Finding names in a text, and the tokens that a model must see to reach them."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

Prompt = tuple[str, Mapping[str, str]]
"""A text, and the name that each role has in it."""

Tokens = tuple[int, ...]

# What continues a word: letters, digits and combining accents. Scripts that are written without
# spaces (Thai, Lao, Chinese, Japanese) or attach particles to names (Korean) do not.
WORD = r"(?:[^\W\u0e00-\u0eff\u2e80-\ud7ff]|[\u0300-\u036f])"


@dataclass(frozen=True)
class Reading:
    """Where a role's state is read: at a mention of its name, or after a continuation.

    A continuation is appended to the prompt as it stands, with ``{name}`` filled in. A tuple
    holds one for each prompt.
    """

    mention: str = "last"
    continuation: str | tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        if self.mention not in ("first", "last"):
            raise ValueError(f"mention must be 'first' or 'last', not {self.mention!r}")
        texts = [self.continuation] if isinstance(self.continuation, str) else self.continuation
        for text in texts or ():
            if "{name}" not in text:
                raise ValueError(
                    f"the continuation {text!r} has no {{name}}, so it would be the same for "
                    "every role"
                )

    def __str__(self) -> str:
        if self.continuation is None:
            return f"{self.mention} mention"
        if isinstance(self.continuation, str):
            return f'"{self.continuation.strip()}"'
        return "each prompt's own question"

    def endings(self, prompts: int) -> Sequence[str | None]:
        """The continuation of each of so many prompts."""
        if not isinstance(self.continuation, tuple):
            return [self.continuation] * prompts
        if len(self.continuation) != prompts:
            raise ValueError(f"{len(self.continuation)} continuations for {prompts} prompts")
        return self.continuation


def find_mentions(text: str, names: Mapping[str, str]) -> dict[str, list[tuple[int, int]]]:
    """The character spans of each role's name, as whole words, in order.

    "Ann" is not found in "Anna", nor in "Mary Ann" when that is another role's name. Composed and
    decomposed accents match each other.
    """
    role_of: dict[str, str] = {}
    for role, name in names.items():
        if not name.strip():
            raise ValueError(f"role {role!r} has an empty name")
        for form in ("NFC", "NFD"):
            other = role_of.setdefault(unicodedata.normalize(form, name.strip()), role)
            if other != role:
                raise ValueError(f"roles {other!r} and {role!r} are both named {name!r}")
    spellings = "|".join(map(re.escape, sorted(role_of, key=len, reverse=True)))
    spans: dict[str, list[tuple[int, int]]] = {role: [] for role in names}
    for match in re.finditer(f"(?<!{WORD})(?:{spellings})(?!{WORD})", text):
        spans[role_of[match.group()]].append(match.span())
    for role, found in spans.items():
        if not found:
            raise ValueError(f"{names[role]!r} (role {role!r}) does not occur in {text[:80]!r}")
    return spans


def roles_of(prompts: Sequence[Prompt]) -> tuple[str, ...]:
    """The roles that every prompt fills, in the first prompt's order."""
    if not prompts:
        raise ValueError("there are no prompts")
    for number, prompt in enumerate(prompts):
        if len(prompt) != 2 or not isinstance(prompt[1], Mapping) or not prompt[1]:
            raise ValueError(f"prompt {number} is not a pair (text, {{role: name}})")
        if prompt[1].keys() != prompts[0][1].keys():
            raise ValueError(
                f"prompt {number} has roles {list(prompt[1])}, but prompt 0 has "
                f"{list(prompts[0][1])}"
            )
    return tuple(prompts[0][1])


def token_prefixes(
    tokenizer: Any, prompts: Sequence[Prompt], readings: Sequence[Reading]
) -> list[Tokens]:
    """For each reading, prompt and role (in that order), the tokens up to the one that is read.

    A causal model's state at a token depends on nothing after it, so the rest is dropped. A name
    of several tokens is read at its last, the first place where the model has seen all of it.
    """
    roles = roles_of(prompts)
    spans = []
    for number, (text, names) in enumerate(prompts):
        try:
            spans.append(find_mentions(text, names))
        except ValueError as error:
            raise ValueError(f"prompt {number}: {error}") from None

    places = []  # a text, and the character at which reading it stops
    for reading in readings:
        endings = reading.endings(len(prompts))
        for (text, names), found, ending in zip(prompts, spans, endings, strict=True):
            for role in roles:
                if ending is None:
                    places.append((text, found[role][0 if reading.mention == "first" else -1][1]))
                else:
                    extended = text + ending.replace("{name}", names[role])
                    places.append((extended, len(extended)))

    encoded = _encode(tokenizer, list(dict.fromkeys(text for text, _ in places)))
    prefixes = []
    for text, stop in places:
        tokens, starts = encoded[text]
        # Offsets may include a leading space or have no width, so only their starts are trusted.
        prefixes.append(tokens[: np.flatnonzero(starts < stop)[-1] + 1])
    return prefixes


def _encode(tokenizer: Any, texts: list[str]) -> dict[str, tuple[Tokens, np.ndarray]]:
    """Each text's tokens and the character at which each starts (never, for added tokens)."""
    if not getattr(tokenizer, "is_fast", False):
        raise ValueError(
            f"{type(tokenizer).__name__} gives no character offsets, which are needed to find "
            "names: load the model's fast tokenizer"
        )
    batch = tokenizer(texts, return_offsets_mapping=True, return_special_tokens_mask=True)
    columns = batch["input_ids"], batch["offset_mapping"], batch["special_tokens_mask"]
    return {
        text: (tuple(tokens), np.where(added, np.inf, [start for start, _ in offsets]))
        for text, tokens, offsets, added in zip(texts, *columns, strict=True)
    }
