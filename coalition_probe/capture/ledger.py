"""The step in progress: captures wait here until a step block or a watched env commits them."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from coalition_probe.capture.arrays import Array, to_numbers, to_numpy
from coalition_probe.capture.rows import Call, CaptureError, Plan, Rules, Source, assign, is_one_row
from coalition_probe.capture.steplog import StepLog

_MAX_PLANS = 256
_PRUNE_AT = 256

Rows = tuple[Any, ...] | None


class Ledger:
    """Everything about a recorder that changes as it records.

    Attributes:
        calls, arrays: What has been captured in the current step.
        listening: Whether captures count at this moment. Hooks read it on every call.
        open: False while a probe has no hooks attached.
        watching: Whether an env is watched, so that captures count outside step blocks too.
        block: The step block being executed.
        held: A finished block that waits for a watched env to commit it.
        rounds: The watchers of turn-based envs that are part-way through a round.
    """

    calls: list[Call]
    arrays: list[Array]

    def __init__(self, rules: Rules, log: StepLog) -> None:
        self.rules = rules
        self.open = True
        self.pauses = 0
        self.watching = False
        self.block: StepBlock | None = None
        self._sources: dict[tuple[str | None, Any], Source] = {}
        self.restart(log)

    def restart(self, log: StepLog) -> None:
        self.log = log
        self.rounds: list[Any] = []
        self._plans: dict[Any, Plan] = {}
        self.discard()

    @property
    def active(self) -> bool:
        return self.open and not self.pauses

    def update_listening(self) -> None:
        expecting = self.block is not None or (self.watching and self.held is None)
        self.listening = expecting and self.open and not self.pauses

    def source(self, layer: str | None, agent: Any = None) -> Source:
        """The source of one agent's arrays, or of arrays that hold everyone's."""
        source = self._sources.get((layer, agent))
        if source is None:
            source = self.rules.source(layer) if agent is None else Source(layer, (str(agent),))
            self._sources[layer, agent] = source
        return source

    def add(self, layer: str | None, values: Any) -> None:
        """Capture copies of ``values``: one array, or a mapping from agent to array."""
        what = "observations" if layer is None else "hidden states"
        for agent, array in values.items() if isinstance(values, Mapping) else [(None, values)]:
            self.capture(self.source(layer, agent), to_numbers(array, what).copy())

    def capture(self, source: Source, array: Array) -> None:
        """Keep ``array``, which nobody else may change, for the current step."""
        self.calls.append((source, array.shape, array.dtype))
        self.arrays.append(array)
        if len(self.arrays) > self._prune_at:
            self._prune()

    def _prune(self) -> None:
        """Let go of repeats that cannot be kept, so that long updates do not fill the memory."""
        later: Counter[Source] = Counter()
        kept = []
        for number in reversed(range(len(self.calls))):
            source, shape, _ = self.calls[number]
            later[source] += 1
            if later[source] <= 2 or (not source.is_private and is_one_row(shape)):
                kept.append(number)
        self.calls = [self.calls[number] for number in reversed(kept)]
        self.arrays = [self.arrays[number] for number in reversed(kept)]
        self._prune_at = max(_PRUNE_AT, 2 * len(kept))

    def discard(self) -> None:
        """Forget the captures of the current step."""
        self.calls, self.arrays = [], []
        self._prune_at = _PRUNE_AT
        self.held: StepBlock | None = None
        self.update_listening()

    def take(
        self, rows: Rows, envs: int | None, acting: tuple[str, ...] | None
    ) -> tuple[Plan, list[Array]]:
        """Remove the step's captures, and return them with the plan that says whose they are."""
        calls, arrays = tuple(self.calls), self.arrays
        self.discard()
        key = (calls, rows, envs, acting)
        try:
            plan = self._plans.get(key)
        except TypeError:
            raise CaptureError("rows must be agents or (env, agent) tuples") from None
        if plan is None:
            known = self.log.agents
            plan = assign(calls, self.rules, rows=rows, envs=envs, acting=acting, known=known)
            self.log.admit(plan)
            # A newcomer is expected from now on, so plans made without it no longer hold.
            if len(self._plans) >= _MAX_PLANS or self.log.agents != known:
                self._plans.clear()
            self._plans[key] = plan
        return plan, arrays

    def commit(
        self,
        rows: Rows,
        envs: int | None,
        acting: tuple[str, ...] | None = None,
        first_env: int = 0,
        idle: Collection[int] = (),
    ) -> Plan:
        """Log the captures as one step. See ``assign`` and ``StepLog.append``."""
        plan, arrays = self.take(rows, envs, acting)
        self.log.append(plan, arrays, first_env, idle)
        return plan

    def settle(self) -> None:
        """Commit a block that was held for a watched env, when no env has come for it."""
        if self.held is not None:
            self.commit(self.held.rows or self.rules.default_rows, None)


class StepBlock:
    """The block of ``Recorder.step``. A class, since a generator would cost a microsecond more."""

    __slots__ = ("committed", "done", "envs", "ledger", "observations", "rows")

    def __init__(
        self, ledger: Ledger, rows: Rows, envs: int | None, observations: Any, done: Any
    ) -> None:
        self.ledger = ledger
        self.rows = rows
        self.envs = envs
        self.observations = observations
        self.done = done
        self.committed = False

    def __enter__(self) -> None:
        ledger = self.ledger
        if not ledger.open:
            raise CaptureError("step() belongs inside `with probe:`, which attaches the hooks")
        if ledger.block is not None:
            raise CaptureError("step() blocks cannot be nested")
        if ledger.watching:
            ledger.settle()
            ledger.discard()
        if self.observations is not None:
            try:
                ledger.add(None, self.observations)
            except ValueError:
                ledger.discard()
                raise
        ledger.block = self
        ledger.listening = not ledger.pauses

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        ledger = self.ledger
        ledger.block = None
        if kind is not None or ledger.pauses or self.committed:
            ledger.discard()
        elif ledger.watching and self.envs is self.observations is None and self.done is False:
            # The watched env knows the episode and the observations, so its step commits this.
            ledger.held = self
            ledger.listening = False
        else:
            plan, arrays = ledger.take(self.rows or ledger.rules.default_rows, self.envs, None)
            ended = () if self.done is False else _flagged(plan.envs, self.done)
            ledger.log.append(plan, arrays)
            if ended:
                ledger.log.clock.end_episodes(ended)


def _flagged(envs: tuple[int, ...], done: Any) -> Iterable[int]:
    if done is True:
        return envs
    flags = to_numpy(done).reshape(-1).tolist()
    if len(flags) == 1:
        flags *= len(envs)
    if len(flags) != len(envs):
        raise ValueError(f"done has {len(flags)} flags, but the step has {len(envs)} envs")
    return [env for env, flag in zip(envs, flags, strict=True) if flag]
