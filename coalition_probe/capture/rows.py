"""Deciding whose row is whose. Row order is declared and checked against shapes, never guessed."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from coalition_probe.capture.arrays import Array

Cell = tuple[int, str]
"""An (env, agent) pair: the owner of one row."""

Shape = tuple[int, ...]


class CaptureError(ValueError):
    """A step's hidden states are missing, doubled, or cannot be told apart by agent."""


@dataclass(frozen=True, eq=False)
class Source:
    """Something that yields arrays: a hooked module, or a caller of ``Recorder.add``.

    ``layer`` is None for observations. ``agents`` are those it serves, or None for everyone.
    ``agent_axis`` is set when the arrays have an axis that runs over ``agents``.
    """

    layer: str | None
    agents: tuple[str, ...] | None = None
    agent_axis: int | None = None

    @property
    def is_private(self) -> bool:
        return self.agents is not None and len(self.agents) == 1 and self.agent_axis is None

    def as_rows(self, steps: Array, width: int) -> Array:
        """This source's arrays of several steps, stacked, as ``(steps, rows, width)``."""
        if self.agent_axis is not None:
            steps = np.moveaxis(steps, self.agent_axis + (self.agent_axis >= 0), -2)
        return steps.reshape(len(steps), -1, width)

    def __str__(self) -> str:
        name = "the observations" if self.layer is None else f"layer {self.layer!r}"
        return f"{name} of {self.agents[0]!r}" if self.agents and self.is_private else name


Call = tuple[Source, Shape, np.dtype[Any]]


class Part(NamedTuple):
    """``rows`` of array number ``call``, cut into rows of ``width``, go to ``agent``'s ``samples``.

    ``samples`` are positions in the plan's ``envs``.
    """

    layer: str | None
    agent: str
    call: int
    width: int
    rows: list[int]
    samples: list[int]


@dataclass(frozen=True, eq=False)
class Plan:
    """Where the arrays of a step go. Steps that look alike share one, so it is worked out once."""

    envs: tuple[int, ...]
    calls: tuple[Call, ...] = ()
    parts: tuple[Part, ...] = ()


@dataclass(frozen=True)
class Rules:
    """What a recorder demands of each step. ``agents`` is None when anyone may be recorded."""

    layers: tuple[str, ...]
    agents: tuple[str, ...] | None
    keep_last: bool
    allow_missing: bool
    agent_axis: int | None
    default_rows: tuple[str, ...] | None

    def source(self, layer: str | None) -> Source:
        """A source of arrays that hold all agents."""
        return Source(layer, None if self.agent_axis is None else self.agents, self.agent_axis)


def assign(
    calls: tuple[Call, ...],
    rules: Rules,
    *,
    rows: tuple[Any, ...] | None,
    envs: int | None,
    acting: tuple[str, ...] | None,
    known: Iterable[str] = (),
) -> Plan:
    """Give every row of a step's arrays to an (env, agent), or raise ``CaptureError``.

    Args:
        rows: The declared order of a shared batch: agents, or (env, agent) pairs.
        envs: The declared number of parallel envs.
        acting: The agents that a watched env takes actions from; other rows are dropped.
        known: The agents of earlier steps, which are expected when nothing else says who is.
    """
    paired = bool(rows) and all(isinstance(row, tuple) for row in rows or ())
    if rows and paired:
        cells = _pairs(rows)
    else:
        added = [agent for source, *_ in calls if source.layer for agent in source.agents or ()]
        names = rows or acting or rules.agents or dict.fromkeys([*known, *added])
        count = _count_envs(calls) if envs is None else envs
        cells = [(env, str(agent)) for env in range(count) for agent in names]
    if twice := [cell for cell, times in Counter(cells).items() if times > 1]:
        raise CaptureError(
            f"rows names {twice[0][1]!r} twice. For parallel envs, give (env, agent) pairs"
        )
    position = {env: number for number, env in enumerate(dict.fromkeys(e for e, _ in cells))}
    due = {(env, agent) for env in position for agent in acting} if acting else set(cells)
    if rules.agents is not None:
        probed = set(rules.agents)
        due = {cell for cell in due if cell[1] in probed}

    by_source: dict[Source, list[int]] = defaultdict(list)
    for number, (source, *_) in enumerate(calls):
        by_source[source].append(number)
    by_agent: dict[str, list[Cell]] = defaultdict(list)
    for cell in cells:
        by_agent[cell[1]].append(cell)

    parts: list[Part] = []
    filled: dict[str | None, set[Cell]] = defaultdict(set)
    for source, numbers in by_source.items():
        if source.agents and source.agent_axis is not None:
            owners = [(env, agent) for env in position for agent in source.agents]
        elif source.agents and source.is_private:
            owners = by_agent[source.agents[0]]
        elif not rows:
            raise CaptureError(
                f"{source} serves several agents, and nothing says which row is whose. Declare "
                "the order: step(rows=[agent, ...]), or watch(env, rows='agents') if the batch "
                "follows env.agents"
            )
        else:
            owners = [cell for cell in cells if not source.agents or cell[1] in source.agents]
        if not owners:
            if acting or source.layer is None:
                continue
            raise CaptureError(f"{source} fired, but rows does not name its agent")
        grid = None if paired else (len(position), len(owners) // len(position))
        for call, share in _share_out(source, numbers, calls, owners, rules):
            width = _width(source, calls[call][1], len(share), grid)
            found: dict[str, Part] = {}
            for row, cell in enumerate(share):
                if cell not in due:
                    continue
                if cell in filled[source.layer]:
                    raise CaptureError(f"{source} was given twice for {cell[1]!r} in one step")
                filled[source.layer].add(cell)
                env, agent = cell
                if agent not in found:
                    found[agent] = Part(source.layer, agent, call, width, [], [])
                found[agent].rows.append(row)
                found[agent].samples.append(position[env])
            parts += found.values()

    if not due and not acting and not rules.allow_missing:
        raise CaptureError("nothing was captured in this step")
    _check_complete(filled, due, rules)
    return Plan(tuple(position), calls, tuple(parts))


def _pairs(rows: Sequence[Any]) -> list[Cell]:
    try:
        return [(env.__index__(), str(agent)) for env, agent in rows]
    except (AttributeError, ValueError):
        raise CaptureError(
            f"rows must be agents or (env number, agent) pairs; the first is {rows[0]!r}"
        ) from None


def _count_envs(calls: Sequence[Call]) -> int:
    """The batch size of arrays whose agent is known anyway; a shared batch is one env."""
    for source, shape, _ in reversed(calls):
        if source.layer is None:
            continue
        if source.agents and source.agent_axis is not None:
            return max(1, math.prod(shape[:-1]) // len(source.agents))
        if source.is_private and len(shape) > 1:
            if len(shape) == 3 and shape[0] > 1:
                raise CaptureError(
                    f"{source} has shape {shape}, which may be a batch or one feature map. "
                    f"Say which: step(envs={shape[0]}) or step(envs=1)"
                )
            return shape[0]
    return 1


def is_one_row(shape: Shape) -> bool:
    return len(shape) <= 1 or shape[0] == 1


def _share_out(
    source: Source, numbers: list[int], calls: Sequence[Call], owners: list[Cell], rules: Rules
) -> list[tuple[int, list[Cell]]]:
    """The calls of ``source`` that count, each with the owners of its rows."""
    one_by_one = not source.is_private and all(is_one_row(calls[n][1]) for n in numbers)
    if one_by_one and len(numbers) == len(owners):
        return [(number, [cell]) for number, cell in zip(numbers, owners, strict=True)]
    if one_by_one and len(owners) > 1 and len(numbers) > 1:
        raise CaptureError(
            f"{source} fired {len(numbers)} times with one row each, for {len(owners)} declared "
            "rows. Call it once per row, with other passes inside `with probe.paused():`"
        )
    if len(numbers) > 1 and not rules.keep_last:
        raise CaptureError(
            f"{source} fired more than once in one step. Put updates and other extra passes "
            'inside `with probe.paused():`, or pass on_repeat="last" to keep the latest'
        )
    return [(numbers[-1], owners)]


def _width(source: Source, shape: Shape, count: int, grid: tuple[int, int] | None) -> int:
    """The width of each of the ``count`` rows in an array of ``shape``.

    ``grid`` is (envs, agents) when the rows were declared to lie env by env.
    """
    if 0 in shape:
        raise CaptureError(f"{source} has shape {shape}, which is empty")
    if source.agents and source.agent_axis is not None:
        axis = source.agent_axis
        if not (0 <= axis < len(shape) - 1 or -len(shape) <= axis < -1):
            raise CaptureError(f"{source} has shape {shape}, with no agent axis at {axis}")
        if shape[axis] == len(source.agents) and math.prod(shape[:-1]) == count:
            return shape[-1]
    elif count == 1:
        if source.is_private or source.layer is None or is_one_row(shape):
            return math.prod(shape)
    else:
        # An observation may be one number. A hidden state needs an axis of its own, or else
        # twelve units of one agent could pass for one unit each of twelve.
        for split in range(1, len(shape) + (source.layer is None)):
            leading = [size for size in shape[:split] if size != 1]
            if math.prod(leading) == count and (not grid or leading in ([count], list(grid))):
                return math.prod(shape[split:])
    layout = f" ({grid[0]} envs by {grid[1]} agents, in that order)" if grid else ""
    raise CaptureError(
        f"{source} has shape {shape}, which does not hold the {count} expected rows{layout}. "
        "Declare the rows with step(rows=..., envs=...), and put passes that are not part of "
        "the step inside `with probe.paused():`"
    )


def _check_complete(filled: dict[str | None, set[Cell]], due: set[Cell], rules: Rules) -> None:
    recorded: set[Cell] = set()
    for layer in rules.layers:
        recorded |= filled[layer]
        if (missing := due - filled[layer]) and not rules.allow_missing:
            raise CaptureError(
                f"layer {layer!r} did not fire for {_names(missing)} in this step. Call the "
                "module itself, not its .forward(). Run a function made by torch.compile under "
                'torch.compiler.set_stance("force_eager"). list_layers(policy, example) shows '
                "what fires. If the agent did not "
                'act, leave it out of step(rows=...) or pass on_missing="absent"'
            )
    if None in filled and (missing := recorded - filled[None]):
        raise CaptureError(f"the observations lack {_names(missing)}")


def _names(cells: set[Cell]) -> str:
    agents = sorted({agent for _, agent in cells})
    more = f" and {len(agents) - 5} more" if len(agents) > 5 else ""
    return ", ".join(map(repr, agents[:5])) + more
