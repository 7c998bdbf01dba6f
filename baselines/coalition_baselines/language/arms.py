"""One set of prompts, read four ways: by the trained model, and by three controls.

Each control keeps something that could pass for a team and removes the model's understanding.
A split that a control also finds therefore says nothing about what the model understood.
"""

import re
import zlib
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from coalition_baselines.language.subject import Subject
from coalition_probe.capture.recording import Recording
from coalition_probe.integrations.huggingface.entities import by_role
from coalition_probe.integrations.huggingface.mentions import (
    Prompt,
    Reading,
    find_mentions,
    roles_of,
    token_prefixes,
)

TRAINED = "trained"
RANDOM_WEIGHTS = "random weights"
SCRAMBLED = "scrambled text"
POSITION_ONLY = "position only"
CONTROLS = (RANDOM_WEIGHTS, SCRAMBLED, POSITION_ONLY)
ARMS = (TRAINED, *CONTROLS)

MENTIONS = (Reading("first"), Reading("last"))

# In tokens: from telling neighbours apart to telling the start of a long text from its end.
_WAVELENGTHS = np.geomspace(4, 1000, 16)


def read_arm(
    arm: str,
    subject: Subject,
    prompts: Sequence[Prompt],
    readings: Sequence[Reading],
    layers: Sequence[int],
    seed: int,
    frame: Callable[[str], str] = str,
) -> dict[Reading, dict[int, Recording]]:
    """Each role's states, by reading and layer. ``frame`` wraps each text for the model.

    Positions have no layers, so that arm gives the first of ``layers`` alone.
    """
    if arm == SCRAMBLED:
        prompts = [scramble(prompt, seed) for prompt in prompts]
    prompts = [(frame(text), names) for text, names in prompts]
    if arm == POSITION_ONLY:
        layers = layers[:1]
        blocks = [_positions(subject, prompts, reading, seed)[None] for reading in readings]
    else:
        sequences = token_prefixes(subject.tokenizer, prompts, readings)
        untrained = seed if arm == RANDOM_WEIGHTS else None
        blocks = np.split(subject.states(sequences, layers, untrained=untrained), len(readings), 1)
    roles = roles_of(prompts)
    return {
        reading: {layer: by_role(rows, roles) for layer, rows in zip(layers, block, strict=True)}
        for reading, block in zip(readings, blocks, strict=True)
    }


def scramble(prompt: Prompt, seed: int) -> Prompt:
    """The prompt with its words shuffled, but its names and punctuation where they were.

    Prompts that differ only in names are shuffled alike, so templates stay templates.
    """
    text, names = prompt
    spans = [span for found in find_mentions(text, names).values() for span in found]
    edges = sorted(edge for span in spans for edge in span)
    pieces = [text[start:stop] for start, stop in pairwise([0, *edges, len(text)])]
    between = pieces[::2]
    words = [word for piece in between for word in re.findall(r"\w+", piece)]
    rng = np.random.default_rng([seed, zlib.crc32("|".join(between).encode())])
    shuffled = (words[i] for i in rng.permutation(len(words)))
    pieces[::2] = [re.sub(r"\w+", lambda _: next(shuffled), piece) for piece in between]
    return "".join(pieces), names


def _positions(
    subject: Subject, prompts: Sequence[Prompt], reading: Reading, seed: int
) -> np.ndarray:
    """(prompts * roles, features): sinusoids of the position of the token that is read.

    Continuations all end in about one place, so there the name's own positions stand in.
    """
    places = [reading] if reading.continuation is None else MENTIONS
    sequences = token_prefixes(subject.tokenizer, prompts, places)
    positions = np.reshape([len(sequence) for sequence in sequences], (len(places), -1)).T
    angles = (2 * np.pi * positions[..., None] / _WAVELENGTHS).reshape(len(positions), -1)
    waves = np.hstack([np.sin(angles), np.cos(angles)])
    # Different prompts often share their positions. Without a little noise they would be taken
    # for repeats, and this control would have less power than the arm that it checks.
    return waves + np.random.default_rng(seed).normal(scale=1e-3, size=waves.shape)
