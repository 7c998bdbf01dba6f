"""Recordings on disk: one safetensors file, or a folder of them written chunk by chunk.

docs/recordings.md specifies the format.
"""

import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save as serialize

from coalition_probe.capture.recording import Recording
from coalition_probe.files import new_file

FORMAT = "hidden-coalitions/recording"
VERSION = 1

_CHUNKS = "chunk-*.safetensors"
_NUMPY_TYPES = {"BOOL", "F16", "F32", "F64", "I8", "I16", "I32", "I64", "U8", "U16", "U32", "U64"}


def is_recording(path: str | os.PathLike[str]) -> bool:
    """Whether ``path`` claims to be a saved recording or a streamed folder. Reads no arrays."""
    path = Path(path)
    if path.is_dir():
        return any(path.glob(_CHUNKS))
    try:
        with safe_open(path, framework="numpy") as file:
            return (file.metadata() or {}).get("format") == FORMAT
    except (SafetensorError, OSError):
        return False


def save(recording: Recording, path: str | os.PathLike[str]) -> None:
    """Write ``recording`` so that ``path`` holds either all of it or what it held before."""
    path = Path(path).expanduser().resolve()
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder; a recording is saved as one file")
    if path.exists() and path.stat().st_size and not is_recording(path):
        raise FileExistsError(f"{path} exists and is not a recording, so it is left alone")
    with new_file(path, overwrite=True) as draft:
        draft.write_bytes(_encode(recording))


def _encode(recording: Recording) -> bytes:
    # Arrays are named by the agent's position, so that any string can name an agent.
    arrays = {"index": recording.index} if recording.indexed else {}
    for number, agent in enumerate(recording.agents):
        arrays[f"activations/{number}"] = recording[agent]
        arrays[f"present/{number}"] = recording.present[agent]
        if recording.observations:
            arrays[f"observations/{number}"] = recording.observations[agent]
    metadata = {
        "format": FORMAT,
        "version": str(VERSION),
        "agents": json.dumps(recording.agents),
        "provenance": json.dumps(_plain(recording.provenance)),
    }
    return serialize({name: np.ascontiguousarray(a) for name, a in arrays.items()}, metadata)


def _plain(value: Any) -> Any:
    """Provenance that JSON has no type for is kept as numbers or text, rather than lose the run."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value if value is None or isinstance(value, str | int | float) else str(value)


def load(path: str | os.PathLike[str]) -> Recording:
    """Read a saved file, or join the finished chunks of a streamed folder."""
    path = Path(path).expanduser()
    return Recording.concatenate(read_chunks(path)) if path.is_dir() else _read_file(path)


def read_chunks(folder: str | os.PathLike[str]) -> Iterator[Recording]:
    """The finished chunks of a streamed recording in order, with one in memory at a time."""
    folder = Path(folder).expanduser()
    count = sum(1 for _ in folder.glob(_CHUNKS))
    if not count:
        layers = sorted(layer.name for layer in folder.glob("layer-*"))
        advice = f"; it holds several layers, so name one of its folders {layers}" if layers else ""
        raise ValueError(f"{folder} holds no finished chunk of a recording{advice}")
    paths = [chunk_path(folder, number) for number in range(count)]
    if missing := [path.name for path in paths if not path.exists()]:
        raise ValueError(f"{folder} lacks {missing[0]}; its other chunks can be loaded one by one")
    return map(_read_file, paths)


def chunk_path(folder: Path, number: int) -> Path:
    return folder / f"chunk-{number:08d}.safetensors"


def _read_file(path: Path) -> Recording:
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist")
    try:
        with safe_open(path, framework="numpy") as file:
            return _decode(file)
    except SafetensorError as error:
        raise ValueError(f"{path} is damaged, or is not a recording: {error}") from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} cannot be read as a recording: {error}") from None


def _decode(file: Any) -> Recording:
    metadata = file.metadata() or {}
    if metadata.get("format") != FORMAT:
        raise ValueError("it is a safetensors file of some other kind")
    if metadata.get("version") != str(VERSION):
        raise ValueError(
            f"it has format version {metadata.get('version')!r} and this release reads version "
            f"{VERSION}; upgrade hidden-coalitions"
        )
    agents = json.loads(metadata.get("agents", "null"))
    provenance = json.loads(metadata.get("provenance", "null"))
    if not isinstance(agents, list) or not all(isinstance(agent, str) for agent in agents):
        raise ValueError("its agents are not a list of names")
    if len(set(agents)) < len(agents):
        raise ValueError("it names an agent twice")
    if not isinstance(provenance, dict):
        raise ValueError("its provenance is not a JSON object")

    unread = set(file.keys())

    def read(name: str) -> Any:
        if name not in unread:
            raise ValueError(f"it lacks the array {name!r}")
        if (dtype := file.get_slice(name).get_dtype()) not in _NUMPY_TYPES:
            raise ValueError(f"the array {name!r} has the unsupported type {dtype}")
        unread.remove(name)
        return file.get_tensor(name)

    def per_agent(kind: str) -> dict[str, Any]:
        return {agent: read(f"{kind}/{number}") for number, agent in enumerate(agents)}

    activations, present = per_agent("activations"), per_agent("present")
    index = read("index") if "index" in unread else None
    observations = per_agent("observations") if "observations/0" in unread else None
    if unread:
        raise ValueError(f"it holds the unexpected array {min(unread)!r}")
    # A mask takes a byte per row in the file, so this bounds what a forged shape can allocate.
    if any(activations[a].shape[:1] != present[a].shape or present[a].ndim != 1 for a in agents):
        raise ValueError("its activations and masks differ in length")
    return Recording(
        activations, index=index, present=present, observations=observations, provenance=provenance
    )
