"""Which axis of an array is which. An order that the shapes leave in doubt is never guessed."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from coalition_probe.capture.arrays import Array

# The axes that count rows, slowest first, so that rows come out in time order.
ROW_AXES = ("episodes", "samples", "envs")
AXES = (*ROW_AXES, "agents", "units")
SYNONYMS = {"steps": "samples", "time": "samples", "features": "units"}


@dataclass(frozen=True)
class Axes:
    """The name of each axis of a file's activations, in the file's order."""

    names: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> "Axes":
        """Read a list such as ``"agents,samples,units"``."""
        words = text.lower().replace(",", " ").split()
        names = tuple(SYNONYMS.get(word, word) for word in words)
        if unknown := [name for name in names if name not in AXES]:
            raise ValueError(f"--axes has {unknown[0]!r}; the names are steps, {', '.join(AXES)}")
        if "samples" not in names:
            raise ValueError(f"--axes {text} names no samples (or steps) axis")
        if twice := [name for name in names if name != "units" and names.count(name) > 1]:
            raise ValueError(f"--axes names {twice[0]} twice; only units may span several axes")
        return cls(names)

    @classmethod
    def evident(cls, arrays: Mapping[str, Array], samples: int | None) -> "Axes":
        """The documented order, if the shapes speak for it. ``samples`` is the count, if known."""
        name, first = next(iter(arrays.items()))
        if len(arrays) == 1 and first.ndim == 3:
            rows, agents, units = first.shape
            counted = samples == rows and samples not in (agents, units)
            if (counted or (rows >= 2 * agents and rows > units)) and agents < 2 * units:
                return cls(("samples", "agents", "units"))
            advice = "--axes samples,agents,units or --axes agents,samples,units"
        elif len(arrays) == 1:
            advice = "--axes samples,agents" if first.ndim < 3 else "--axes steps,envs,agents,units"
        elif first.ndim == 1:
            return cls(("samples",))
        elif first.ndim == 2:
            heights, widths = ({array.shape[axis] for array in arrays.values()} for axis in (0, -1))
            rows, units = first.shape
            # Rows must line up across agents, so an axis that varies cannot be the samples.
            if len(widths) > 1 or samples == rows != units or min(heights) > units:
                return cls(("samples", "units"))
            advice = "--axes samples,units or --axes units,samples"
        else:
            advice = "--axes steps,envs,units or --axes episodes,steps,units"
        raise ValueError(
            f"the axis order of {name!r}, of shape {first.shape}, is ambiguous: "
            f"say which axis is which, as in {advice}"
        )

    def row_shape(self, name: str, array: Array) -> tuple[int, ...]:
        """The lengths of the axes that count rows, in the file's order."""
        if array.ndim != len(self.names):
            raise ValueError(
                f"{name!r} has shape {array.shape}, which does not fit the axes "
                f"{','.join(self.names)}; choose arrays with --agents, or name axes with --axes"
            )
        pairs = zip(self.names, array.shape, strict=True)
        return tuple(length for axis, length in pairs if axis in ROW_AXES)

    def arrange(self, array: Array) -> Array:
        """``array`` as (rows, units), or as (rows, agents, units) if it has an agent axis."""
        return _arranged(array, self.names)

    def arrange_rows(self, name: str, array: Array, row_shape: tuple[int, ...]) -> Array:
        """Values for each row as (rows, columns). They are laid out like the rows, or flat."""
        rows, names = math.prod(row_shape), [axis for axis in self.names if axis in ROW_AXES]
        if array.shape[: len(row_shape)] != row_shape:
            if array.shape[:1] != (rows,):
                raise ValueError(
                    f"{name!r} has shape {array.shape}, but needs one entry for each sample: "
                    f"its shape must start with {row_shape}"
                )
            array = array.reshape(*row_shape, -1)
        return _arranged(array, names + ["units"] * (array.ndim - len(names)))

    def index(self, row_shape: tuple[int, ...]) -> Array | None:
        """(rows, 3) env, episode and step; None if the axes know of no envs or episodes."""
        if len(row_shape) == 1:
            return None
        lengths = dict(zip((a for a in self.names if a in ROW_AXES), row_shape, strict=True))
        episode, step, env = np.indices([lengths.get(axis, 1) for axis in ROW_AXES])
        return np.stack([env, episode, step], axis=-1).reshape(-1, 3)


def _arranged(array: Array, names: Sequence[str]) -> Array:
    order = sorted(range(len(names)), key=lambda axis: AXES.index(names[axis]))
    rows = math.prod(array.shape[axis] for axis in order if names[axis] in ROW_AXES)
    agents = [array.shape[axis] for axis in order if names[axis] == "agents"]
    return array.transpose(order).reshape(rows, *agents, -1)
