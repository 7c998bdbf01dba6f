"""Recording language-model agents as they speak: one vector per agent per turn."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import torch

from coalition_probe.capture.recording import Recording
from coalition_probe.information.inputs import check_choice
from coalition_probe.integrations.huggingface.layers import checked_layers, unwrapped, watching
from coalition_probe.integrations.huggingface.loading import DEFAULT_LAYER

Speaker = str | tuple[Hashable, str]
"""An agent, or ``(conversation, agent)`` when several conversations run side by side."""


class TurnRecorder:
    """Stands in for ``model.generate``, and keeps the speaker's hidden state.

    >>> turns = TurnRecorder(layer=14)
    >>> reply = turns.generate("ann", model, **inputs, max_new_tokens=20)  # doctest: +SKIP
    >>> reply = turns.generate("bo", other_model, **other_inputs)  # doctest: +SKIP
    >>> turns.end_episode()
    >>> analyze(turns.recording)  # doctest: +SKIP

    Agents may share a model or have models of different widths. A row of the recording is one
    round of a conversation, which lasts until someone speaks for a second time. Whoever stays
    silent in a round is marked absent.

    Args:
        layer: An index into ``hidden_states``; negative ones count from each model's last.
        pool: Of the states that chose the reply's tokens, keep their ``"mean"``, the ``"first"``
            (which has seen only the prompt) or the ``"last"``.
    """

    def __init__(self, layer: int = DEFAULT_LAYER, *, pool: str = "mean") -> None:
        check_choice("pool", pool, ("mean", "first", "last"))
        self.layer = layer
        self.pool = pool
        self._episode = 0
        self._envs: dict[Hashable, int] = {}
        self._steps: Counter[int] = Counter()
        self._widths: dict[str, int] = {}
        self._rounds: dict[tuple[int, int, int], dict[str, np.ndarray]] = {}

    def generate(
        self, speakers: Speaker | Sequence[Speaker], model: Any, /, *args: Any, **kwargs: Any
    ) -> Any:
        """Return ``model.generate(*args, **kwargs)``, and record a turn for each row of the batch.

        ``speakers`` is one speaker, or a list with one for each row. Pad batches on the left.
        """
        rows = speakers if isinstance(speakers, list) else [speakers]
        mask = kwargs.get("attention_mask")
        if mask is not None and not mask[:, -1].all():
            raise ValueError("the batch is padded on the right; set tokenizer.padding_side='left'")
        inner = unwrapped(model)
        steps: list[torch.Tensor] = []

        def take(_: int, states: torch.Tensor) -> None:
            if len(states) != len(rows):
                raise ValueError(
                    f"the model ran {len(states)} rows for {len(rows)} speakers. Name one speaker "
                    "for each row, and do not use beam search"
                )
            steps.append(states[:, -1].to("cpu", torch.float32, copy=True))

        with watching(inner, checked_layers(inner, [self.layer]), take):
            output = model.generate(*args, **kwargs)

        prompt = args[0] if args else kwargs.get("input_ids", kwargs.get("inputs"))
        sequences = getattr(output, "sequences", output)
        replies = sequences[:, 0 if prompt is None else prompt.shape[1] :].cpu()
        if replies.shape[1] != len(steps):
            raise ValueError(
                f"the model ran {len(steps)} times for {replies.shape[1]} new tokens, so states "
                "cannot be matched to them; turn off assisted decoding and chunked prefill"
            )
        lengths = _reply_lengths(replies, model, kwargs)
        states = torch.stack(steps, dim=1).numpy()
        self._keep(rows, [self._pooled(s[:n]) for s, n in zip(states, lengths, strict=True)])
        return output

    def end_episode(self) -> None:
        """End every conversation. Later turns start new ones, taken to be independent of these."""
        self._episode += 1
        self._steps.clear()

    @property
    def recording(self) -> Recording:
        """The turns so far: agent to (rounds, units)."""
        if not self._rounds:
            raise ValueError("no turn has been recorded: call generate() on the recorder")
        rounds = self._rounds.values()
        return Recording(
            {
                agent: np.stack([said.get(agent, np.zeros(width, np.float32)) for said in rounds])
                for agent, width in self._widths.items()
            },
            index=np.array(list(self._rounds)),
            present={agent: [agent in said for said in rounds] for agent in self._widths},
            provenance={"layer": self.layer, "pool": self.pool},
        )

    def _pooled(self, states: np.ndarray) -> np.ndarray:
        if self.pool == "mean":
            return states.mean(axis=0)
        return states[0 if self.pool == "first" else -1].copy()

    def _keep(self, speakers: list[Any], vectors: list[np.ndarray]) -> None:
        cells = [speaker if isinstance(speaker, tuple) else (0, speaker) for speaker in speakers]
        width = len(vectors[0])
        for _, agent in cells:
            if self._widths.get(agent, width) != width:
                raise ValueError(f"{agent!r} had {self._widths[agent]} units, and now has {width}")
        for (conversation, agent), vector in zip(cells, vectors, strict=True):
            env = self._envs.setdefault(conversation, len(self._envs))
            if agent in self._rounds.get((env, self._episode, self._steps[env]), ()):
                self._steps[env] += 1
            self._rounds.setdefault((env, self._episode, self._steps[env]), {})[agent] = vector
            self._widths[agent] = width


def _reply_lengths(replies: torch.Tensor, model: Any, options: dict[str, Any]) -> list[int]:
    """Each row's tokens up to and including its end token, without the padding that follows."""

    def setting(name: str) -> Any:
        passed = options.get(name, getattr(options.get("generation_config"), name, None))
        return getattr(model.generation_config, name) if passed is None else passed

    ends, pad = setting("eos_token_id"), setting("pad_token_id")
    if ends is None:  # nothing is padded: every row runs until the last one stops
        return [replies.shape[1]] * len(replies)
    is_end = torch.isin(replies, torch.as_tensor(ends).cpu())
    finished = is_end.cumsum(dim=1) > is_end
    if pad is not None:
        # A stop string ends a row without an end token; only the padding after it shows that.
        trailing = (replies == int(pad)).flip(1).cumprod(dim=1).flip(1).bool()
        finished |= trailing & ~is_end
    return (~finished).sum(dim=1).clamp(min=1).tolist()
