"""From a file to a ``Recording``: which arrays are agents, episode ids and context."""

import os
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

import numpy as np

from coalition_probe.capture.arrays import Array
from coalition_probe.capture.recording import Recording
from coalition_probe.capture.storage import is_recording
from coalition_probe.readers.axes import Axes
from coalition_probe.readers.formats import ArrayFile

Source = str | os.PathLike[str]

# Names of what is often saved beside activations, and would make a convincing agent.
NOT_AN_AGENT = re.compile(
    r"(.*/)?(episode|step|time|context|given|cue|label|ob|observation|action|reward|done|mask)"
    r"(s|_ids?|_index)?",
    re.IGNORECASE,
)


class Loaded(NamedTuple):
    """What a file holds: pass both to ``analyze(recording, given=given)``."""

    recording: Recording
    given: Array | None


def read(
    path: Source,
    *,
    axes: str | None = None,
    agents: str | Sequence[str] = (),
    episodes: Source | None = None,
    given: Source | Sequence[Source] = (),
) -> Loaded:
    """Read a recording, or activations in .npz, .npy, a folder of .npy, .safetensors or .pt.

    A file holds one (samples, units) array for each agent, or one (samples, agents, units) array.
    Agents are put in natural order: ``agent_2`` comes before ``agent_10``.

    Args:
        axes: The order of the axes, such as ``"agents,samples,units"`` or
            ``"steps,envs,agents,units"``. Needed when the shapes leave it in doubt.
        agents: Names or patterns, such as ``"agent_*"``, of the arrays to use. Default: all.
        episodes: Where each sample's episode id is: an array's name, a file, or ``"FILE:NAME"``.
        given: Where the context to condition on is, in the same way. Several are joined.
    """
    path = Path(path).expanduser()
    patterns = [agents] if isinstance(agents, str) else agents
    contexts = [str(given)] if isinstance(given, str | os.PathLike) else list(map(str, given))
    sources = contexts if episodes is None else [str(episodes), *contexts]

    file = None if _is_ours(path) else ArrayFile(path)
    places = {source: _locate(source, file) for source in sources}
    extras = {source: holder.load(name) for source, (holder, name) in places.items()}
    row_shape: tuple[int, ...]
    if file is None:
        if axes is not None:
            raise ValueError(f"{path} is a recording, which knows its axes; leave out --axes")
        recording = Recording.load(path)
        recording = recording.select(_matching(recording.agents, patterns, path))
        layout, row_shape = Axes(("samples", "units")), (recording.samples,)
    else:
        taken = {name for holder, name in places.values() if _is_inside(holder, file)}
        arrays = _activations(file, patterns, taken)
        samples = next((len(extra) for extra in extras.values() if extra.ndim), None)
        layout = Axes.evident(arrays, samples) if axes is None else Axes.parse(axes)
        recording, row_shape = _recording(arrays, layout)

    columns = {name: layout.arrange_rows(name, array, row_shape) for name, array in extras.items()}
    if episodes is not None:
        recording = _with_episodes(recording, str(episodes), columns[str(episodes)])
    context = [columns[source] for source in contexts]
    context = [part if part.dtype.kind in "biuf" else _codes(part) for part in context]
    return Loaded(recording, np.hstack(context) if context else None)


def _is_ours(path: Path) -> bool:
    # Loading a folder of several layers explains which folder to name instead.
    return is_recording(path) or any(layer.is_dir() for layer in path.glob("layer-*"))


def _locate(source: str, file: ArrayFile | None) -> tuple[ArrayFile, str]:
    """The file and array that ``source`` names. The activations' own file is asked first."""
    if file is not None and source in file.names:
        return file, source
    path, _, name = source.rpartition(":")
    if Path(source).expanduser().is_file() or not Path(path).expanduser().is_file():
        path, name = source, ""
    if file is not None and not Path(path).expanduser().exists():
        raise ValueError(
            f"{source!r} is neither a file nor an array in {file.path}, "
            f"which holds {_some(file.names)}"
        )
    other = ArrayFile(Path(path).expanduser())
    if name in other.names or (not name and len(other.names) == 1):
        return other, name or other.names[0]
    raise ValueError(f"{path} holds {_some(other.names)}; name one of them, as in {path}:NAME")


def _is_inside(holder: ArrayFile, file: ArrayFile) -> bool:
    return holder.path.samefile(file.path) or holder.path.parent.samefile(file.path)


def _activations(file: ArrayFile, patterns: Sequence[str], taken: set[str]) -> dict[str, Array]:
    """The arrays that hold hidden states, in natural order."""
    free = sorted((name for name in file.names if name not in taken), key=_natural)
    arrays = {name: file.load(name) for name in _matching(free, patterns, file.path)}
    # A single value, such as a seed or a learning rate, cannot be mistaken for an agent.
    arrays = {name: array for name, array in arrays.items() if array.ndim}
    if not arrays:
        raise ValueError(f"{file.path} holds no array of activations")
    most_axes = max(array.ndim for array in arrays.values())
    for name, array in arrays.items():
        suspect = not patterns and len(arrays) > 1 and NOT_AN_AGENT.fullmatch(name)
        if suspect or array.ndim < most_axes or array.dtype.kind not in "biuf":
            raise ValueError(
                f"{name!r} in {file.path} ({array.dtype}, shape {array.shape}) does not look like "
                "an agent's activations: name it with --episodes or --given, or choose the "
                "agents with --agents"
            )
    return arrays


def _recording(arrays: dict[str, Array], layout: Axes) -> tuple[Recording, tuple[int, ...]]:
    """The recording, and the shape that its rows had in the file."""
    shapes = {name: layout.row_shape(name, array) for name, array in arrays.items()}
    first, *others = arrays
    for name in others:
        if shapes[name] != shapes[first]:
            raise ValueError(
                f"agents must have the same samples, but {first!r} has shape "
                f"{arrays[first].shape} and {name!r} has {arrays[name].shape}, read as "
                f"{','.join(layout.names)}"
            )
    if "agents" in layout.names and others:
        raise ValueError(
            f"an agents axis needs one array; choose from {_some(list(arrays))} with --agents"
        )
    tables = {name: layout.arrange(array) for name, array in arrays.items()}
    activations = tables[first] if "agents" in layout.names else tables
    return Recording(activations, index=layout.index(shapes[first])), shapes[first]


def _with_episodes(recording: Recording, source: str, ids: Array) -> Recording:
    """``recording`` with its rows put in the episodes that the (samples, k) ``ids`` name."""
    if ids.dtype.kind == "f" and (ids != np.round(ids)).any():
        raise ValueError(f"{source!r} is not a list of episode ids: it holds fractions or NaN")
    # Flags are set now and then; two real ids would each come in a long run, or take turns.
    if ids.dtype.kind in "biuf" and ids.shape[1] == 1 and np.isin(ids, (0, 1)).all():
        changes = np.count_nonzero(np.diff(ids[:, 0].astype(int)))
        if 1 < changes < len(ids) - 1 or ids.dtype == bool:
            raise ValueError(
                f"{source!r} looks like done flags, not episode ids; "
                "np.cumsum(done, axis=0) - done turns them into ids"
            )
    envs = recording.index[:, 0]
    keys = np.column_stack([envs, _codes(ids)])
    _, starts, episode = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    # Episodes are numbered as they begin, so that ids such as hashes keep the rows' order.
    episode = np.argsort(np.argsort(starts))[episode.ravel()]
    order = np.argsort(episode, kind="stable")
    step = np.empty_like(episode)
    step[order] = np.arange(len(order)) - np.searchsorted(episode[order], episode[order])
    return Recording(
        recording,
        index=np.column_stack([envs, episode, step]),
        present=recording.present,
        observations=recording.observations,
        provenance=recording.provenance,
    )


def _codes(columns: Array) -> Array:
    """A small whole number in place of each distinct label, such as a string or a 64-bit hash."""
    return np.unique(columns, return_inverse=True)[1].reshape(columns.shape)


def _matching(names: Sequence[str], patterns: Sequence[str], path: Path) -> list[str]:
    """The names that some pattern matches; all of them if there is no pattern."""
    chosen = set() if patterns else set(names)
    for pattern in patterns:
        matches = {name for name in names if name == pattern or fnmatchcase(name, pattern)}
        if not matches:
            raise ValueError(f"nothing in {path} matches {pattern!r}; it holds {_some(names)}")
        chosen |= matches
    return [name for name in names if name in chosen]


def _natural(name: str) -> tuple[list[str | int], str]:
    parts = re.split(r"([0-9]{1,18})", name.casefold())
    return [int(part) if position % 2 else part for position, part in enumerate(parts)], name


def _some(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names[:8])) + (", ..." if len(names) > 8 else "")
