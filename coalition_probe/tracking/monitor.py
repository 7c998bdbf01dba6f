"""Watching a stream of hidden states for changes of membership."""

import math
from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np

from coalition_probe.analysis.calibrated import CalibratedSettings, judge
from coalition_probe.analysis.naming import name_groups
from coalition_probe.capture.arrays import Array
from coalition_probe.graph.coalitions import partition
from coalition_probe.graph.scores import total_mi
from coalition_probe.information.evidence import Evidence
from coalition_probe.information.inputs import as_recording, check_count
from coalition_probe.tracking.history import History
from coalition_probe.tracking.moment import moment_of_change
from coalition_probe.tracking.movers import depths, movers, shifts
from coalition_probe.tracking.timeline import Change, Groups, Timeline, Window

LEAST_WINDOW = 30
# While no pair's weight shifts by this many standard deviations, settled groups are kept.
QUIET = 3.5


@dataclass(frozen=True, eq=False)
class _Snapshot:
    """One window's dependence, with its outermost groups and the ``depths`` of all its groups."""

    evidence: Evidence
    verdict: str
    groups: Groups
    depths: Array


class Monitor:
    """Names who moved and when, from hidden states that arrive a chunk at a time.

    >>> monitor = Monitor(window=150, log=SummaryWriter())  # doctest: +SKIP
    >>> for change in monitor.update(probe.recording):  # doctest: +SKIP
    ...     print(change.sample, change.moved)
    >>> probe.clear()  # doctest: +SKIP

    A change is reported one window after it happens. Memory is bounded: about three windows of
    samples are held, and the results of the latest ``history`` windows.

    Args:
        window: Samples per analysis. It must be enough for ``analyze`` to find the groups.
        stride: Samples between analyses; half a window by default.
        log: Called as ``log(sample, {name: value})`` after each window. A TensorBoard
            ``SummaryWriter`` may be given instead.
        history: How many windows ``timeline`` keeps. None keeps all.
        **options: ``alpha``, ``seed``, ``lags``, ``components`` and ``device``, as for
            ``analyze``. Here ``alpha`` is the chance of any false change, however long the run.
    """

    def __init__(
        self,
        window: int = 150,
        stride: int | None = None,
        *,
        log: Any = None,
        history: int | None = 200,
        **options: Any,
    ) -> None:
        check_count("window", window, LEAST_WINDOW)
        self.window, self.stride = window, window // 2 if stride is None else stride
        check_count("stride", self.stride, 1)
        if not (log is None or callable(log) or hasattr(log, "add_scalar")):
            raise ValueError(f"log must be a function or a SummaryWriter, not {type(log).__name__}")
        self.changes: list[Change] = []
        self._settings = CalibratedSettings(**options)
        self._log = log
        self._rows = History()
        self._windows: deque[Window] = deque(maxlen=history)
        self._count = 0
        self._next_stop = window
        # The first window of the groups now in force. A later one could follow a slow change.
        self._reference: _Snapshot | None = None
        # The latest window that was searched for groups, and whether the one before it agreed.
        self._searched: _Snapshot | None = None
        self._settled = False
        # Where a change seems to have happened, until a whole window after it has arrived.
        self._suspected: int | None = None

    @property
    def timeline(self) -> Timeline:
        """The kept windows, and all changes so far."""
        settings = {**self._settings.to_dict(), "window": self.window, "stride": self.stride}
        return Timeline(self._rows.agents, tuple(self._windows), tuple(self.changes), settings)

    def update(self, activations: Any, *, given: Any = None) -> list[Change]:
        """Take the next rows, in any form that ``analyze`` takes, and return the new changes."""
        self._rows.add(as_recording(activations), given)
        known = len(self.changes)
        while True:
            due = math.inf if self._suspected is None else self._suspected + self.window
            if min(due, self._next_stop) > self._rows.stop:
                return self.changes[known:]
            if due <= self._next_stop:
                self._confirm(int(due))
            else:
                self._examine(self._next_stop)
                self._rows.forget_before(self._next_stop - 2 * self.window)
                self._next_stop += self.stride

    def finish(self) -> list[Change]:
        """At the end of a run, judge the rows that no window has reached; return new changes."""
        known, stop = len(self.changes), self._rows.stop
        if self._count and stop > self._next_stop - self.stride:
            self._examine(stop)
        if self._suspected is not None and stop - self._suspected >= LEAST_WINDOW:
            self._confirm(stop)
        return self.changes[known:]

    def _examine(self, stop: int) -> None:
        start = stop - self.window
        evidence = self._evidence(start, stop)
        self._count += 1
        found = self._searched
        if not (found and self._settled and np.abs(shifts(found.evidence, evidence)).max() < QUIET):
            previous, found = found, self._snapshot(evidence)
            agreed = previous is not None and np.array_equal(previous.depths, found.depths)
            self._searched, self._settled = found, agreed and found.verdict != "inconclusive"
            last_change = self.changes[-1].sample if self.changes else 0
            if self._suspected is None and start >= last_change:
                self._compare(found, max(start - self.window, last_change), stop)
        window = Window(start, stop, found.verdict, found.groups, evidence.views["leading"].mi)
        self._windows.append(window)
        if self._log is not None:
            self._write(window)

    def _compare(self, snapshot: _Snapshot, start: int, stop: int) -> None:
        """If the groups have changed, look between ``start`` and ``stop`` for when they did."""
        reference = self._reference
        if reference is None or len(reference.evidence.tested) < 2:
            self._reference = snapshot
        elif self._change(reference, snapshot, stop):
            suspicion = np.abs(shifts(reference.evidence, snapshot.evidence)).max(axis=0)
            suspicion *= snapshot.depths != reference.depths
            features = self._evidence(start, stop).features
            self._suspected = start + moment_of_change(features, suspicion, self._settings.lags)
            self._settled = False
            if self._suspected <= stop - self.window:
                self._confirm(stop)

    def _confirm(self, stop: int) -> None:
        """Judge the suspected change on rows that all follow it."""
        assert self._suspected is not None
        assert self._reference is not None
        after = self._snapshot(self._evidence(max(self._suspected, stop - self.window), stop))
        if change := self._change(self._reference, after, self._suspected):
            self.changes.append(change)
            self._reference = after
        self._suspected = None

    def _change(self, before: _Snapshot, after: _Snapshot, sample: int) -> Change | None:
        alpha = self._settings.alpha
        shift = shifts(before.evidence, after.evidence)
        moved, p_value = movers(shift, after.depths - before.depths, alpha)
        # These shares of alpha sum to 1 over all windows, and shrink almost as slowly as can be.
        p_value /= 1 / math.log(self._count + math.e - 1) - 1 / math.log(self._count + math.e)
        if p_value >= alpha or not len(moved):
            return None
        names = tuple(self._rows.agents[agent] for agent in moved)
        return Change(sample, names, before.groups, after.groups, p_value)

    def _evidence(self, start: int, stop: int) -> Evidence:
        return self._settings.evidence(*self._rows.rows(start, stop), broad=False)

    def _snapshot(self, evidence: Evidence) -> _Snapshot:
        found = partition(evidence, self._settings.alpha)
        groups, verdict = found.groups, judge(self.window, evidence, found)[0]
        named = tuple(coalition.members for coalition in name_groups(groups, self._rows.agents))
        return _Snapshot(evidence, verdict, named, depths(groups, len(self._rows.agents)))

    def _write(self, window: Window) -> None:
        scalars = {
            "coalitions/count": len(window.groups),
            "coalitions/affiliated": sum(map(len, window.groups)),
            "coalitions/total_mi": total_mi(window.mi),
            "coalitions/changes": len(self.changes),
        }
        if callable(self._log):
            self._log(window.stop, scalars)
        else:
            for name, value in scalars.items():
                self._log.add_scalar(name, value, window.stop)
