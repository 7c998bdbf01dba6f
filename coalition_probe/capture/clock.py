"""Numbering rows by env, episode and step."""

from array import array
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from coalition_probe.capture.arrays import Array


class Clock:
    """Counts the episodes and steps of each env.

    Steps of the same envs with no episode end between them form a run, which is only counted. So
    a step costs the same however many envs take it.
    """

    def __init__(self) -> None:
        self.rows = 0
        self._next: dict[int, tuple[int, int]] = {}  # env -> episode and step, as of the open run
        self._reserved = 0
        self._envs: Sequence[int] = ()
        self._first_env = 0
        self._steps = 0
        self._run_sizes = array("q")  # envs, steps; envs, steps; ...
        self._run_starts = array("q")  # env, episode, step for each env of each run

    def reserve(self, count: int) -> int:
        """The first of ``count`` env numbers that are not in use."""
        self._close_run()
        first = self._reserved
        while any(env in self._next for env in range(first, first + count)):
            first += 1
        self._reserved = first + count
        return first

    def tick(self, envs: Sequence[int], first_env: int = 0, idle: Collection[int] = ()) -> None:
        """Add a row for each of ``envs``. The ``idle`` ones take no step: theirs is step -1."""
        if envs is not self._envs or first_env != self._first_env or idle:
            self._close_run()
            self._envs, self._first_env = envs, first_env
        self._steps += 1
        self.rows += len(envs)
        if idle:
            self._close_run(idle)

    def _close_run(self, idle: Collection[int] = ()) -> None:
        if not self._steps:
            return
        for env in self._envs:
            if env in idle:
                self._run_starts.extend((0, 0, -1))
                continue
            env += self._first_env
            episode, step = self._next.get(env, (0, 0))
            self._run_starts.extend((env, episode, step))
            self._next[env] = (episode, step + self._steps)
        self._run_sizes.extend((len(self._envs), self._steps))
        self._steps = 0

    def end_episodes(self, envs: Iterable[int] | None) -> None:
        """The next step of each of ``envs`` (None: all) begins a new episode."""
        if envs is None:
            self._close_run()
            envs = self._next
        for env in envs:
            self._close_run()
            episode, step = self._next.get(env, (0, 0))
            if step:
                self._next[env] = (episode + 1, 0)

    def set_step(self, env: int, step: int) -> None:
        """Number the next step of ``env``, for a recording that joins an episode part-way."""
        self._close_run()
        self._next[env] = (self._next.get(env, (0, 0))[0], step)

    def take_index(self) -> Array:
        """``(rows, 3)``: the env, episode and step of each row since the last call."""
        self._close_run()
        envs, steps = np.array(self._run_sizes, np.int64).reshape(-1, 2).T
        starts = np.array(self._run_starts, np.int64).reshape(-1, 3)
        sizes = envs * steps
        run = np.repeat(np.arange(len(sizes)), sizes)
        step, env = np.divmod(np.arange(self.rows) - (sizes.cumsum() - sizes)[run], envs[run])
        index = starts[(envs.cumsum() - envs)[run] + env]
        index[:, 2] += step
        self.rows, self._run_sizes, self._run_starts = 0, array("q"), array("q")
        return index
