"""The most recent rows of a stream."""

from typing import Any

import numpy as np

from coalition_probe.capture.arrays import Array, to_numpy
from coalition_probe.capture.recording import Recording
from coalition_probe.information.context import as_context


class History:
    """Chunks of rows, addressed by their place in the whole stream."""

    def __init__(self) -> None:
        self.agents: tuple[str, ...] = ()
        self.stop = 0
        self._start = 0
        self._chunks: list[Recording] = []
        self._given: list[Array] = []
        self._shape: dict[str, Any] = {}

    def add(self, chunk: Recording, given: Any) -> None:
        """Keep a copy of ``chunk``. One that does not fit is refused, and changes nothing."""
        as_context(given, chunk.samples)
        context = None if given is None else to_numpy(given).reshape(chunk.samples, -1).copy()
        shape = {
            "an index": chunk.indexed,
            "columns of given": None if context is None else context.shape[1],
            **{f"units of {agent!r}": values.shape[1] for agent, values in chunk.items()},
        }
        if self._shape:
            if strangers := [agent for agent in chunk if agent not in self.agents]:
                raise ValueError(
                    f"{strangers[0]!r} was not in the first chunk. Give an agent that joins later "
                    "from the start, marked absent with Recording(..., present=)"
                )
            for what, value in shape.items():
                if value != self._shape[what]:
                    raise ValueError(f"{what}: {value} in this chunk, {self._shape[what]} before")
        else:
            self.agents, self._shape = chunk.agents, shape
        copies = {agent: values.copy() for agent, values in chunk.items()}
        present = {agent: mask.copy() for agent, mask in chunk.present.items()}
        index = chunk.index.copy() if chunk.indexed else None
        self._chunks.append(Recording(copies, index=index, present=present))
        self._given += [] if context is None else [context]
        self.stop += chunk.samples

    def rows(self, start: int, stop: int) -> tuple[Recording, Array | None]:
        """Those samples of the stream, and their context."""
        self._join()
        part = slice(start - self._start, stop - self._start)
        given = self._given[0][part] if self._given else None
        return self._chunks[0][part], as_context(given, stop - start)

    def forget_before(self, sample: int) -> None:
        """Let go of the earlier rows."""
        dropped = min(sample, self.stop) - self._start
        if dropped > 0:
            self._join()
            self._chunks = [self._chunks[0][dropped:]]
            self._given = [context[dropped:] for context in self._given]
            self._start += dropped

    def _join(self) -> None:
        if len(self._chunks) > 1:
            joined = Recording.concatenate(self._chunks)
            # A probe that is cleared between chunks numbers its episodes from 0 again.
            if joined.indexed and len(np.unique(joined.index, axis=0)) < joined.samples:
                joined = Recording.merge(self._chunks)
            self._chunks = [joined]
            self._given = self._given and [np.concatenate(self._given)]
