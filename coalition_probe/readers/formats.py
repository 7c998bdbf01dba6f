"""The named arrays in a file or folder, whatever its format."""

import pickle
import warnings
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from safetensors import safe_open

from coalition_probe.capture.arrays import Array, to_numpy

# An array is read only when it is wanted, so a file may hold others that could not be.
Loaders = dict[str, Callable[[], Array]]

ZIP_ENTRY = b"PK\x01\x02"


class ArrayFile:
    """The arrays at ``path``. A file of one array gives it the file's name, less the suffix."""

    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise FileNotFoundError(f"{path} does not exist")
        reader = _folder if path.is_dir() else READERS.get(path.suffix.lower())
        if reader is None:
            raise ValueError(
                f"{path} is not a recording, a folder of .npy files, or one of {', '.join(READERS)}"
            )
        if path.is_file() and not path.stat().st_size:
            raise ValueError(f"{path} is empty")
        self.path = path
        with _naming(str(path)):
            self._loaders = reader(path)
        if not self._loaders:
            raise ValueError(f"{path} holds no {'.npy files' if path.is_dir() else 'arrays'}")
        self.names = list(self._loaders)

    def load(self, name: str) -> Array:
        """One array, in this machine's byte order and in at most double precision."""
        with _naming(str(self.path) if name == self.path.stem else f"{name!r} in {self.path}"):
            array = self._loaders[name]()
            if not array.size:
                raise _Refusal(f"is empty: its shape is {array.shape}")
            if array.dtype.kind == "V" and not array.dtype.names:
                raise _Refusal("has a type that .npy cannot name, such as bfloat16; save float32")
            wide = array.dtype.kind == "f" and array.dtype.itemsize > 8
            return array.astype(float if wide else array.dtype.newbyteorder("="), copy=False)


class _Refusal(Exception):
    """What is wrong with a file, worded to follow its name."""


@contextmanager
def _naming(source: str) -> Iterator[None]:
    """Turn any failure of a parser into an error that names ``source`` and the cause."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    except _Refusal as refusal:
        raise ValueError(f"{source} {refusal}") from None
    except PermissionError:
        raise
    # Between them the parsers raise a dozen unrelated types on damaged bytes.
    except Exception as error:
        cause = str(error).split(". ")[0][:160] or type(error).__name__
        raise ValueError(
            f"{source} is truncated, damaged or not what its name says ({cause})"
        ) from error


def _check_fits(size: int) -> None:
    """A few bytes of header can claim, or unpack to, more than the machine has."""
    free = psutil.virtual_memory().available
    if size > free:
        raise _Refusal(f"needs {size / 2**30:,.1f} GiB of memory, and {free / 2**30:,.1f} are free")


def _read_npy(stream: Any, size: int) -> Array:
    _check_fits(size)
    try:
        array = np.lib.format.read_array(stream, allow_pickle=False)
    except ValueError as error:
        if "allow_pickle" not in str(error):
            raise
        raise _Refusal(
            "holds pickled Python objects, which could run code and are never loaded; "
            "save plain arrays, as in np.savez(path, **arrays)"
        ) from None
    # Reading to the end also makes a zip compare its checksum.
    if stream.read(1):
        raise _Refusal("holds more bytes than its shape needs: it is damaged, or was appended to")
    return array


def _npy(path: Path) -> Loaders:
    def load() -> Array:
        with path.open("rb") as stream:
            return _read_npy(stream, path.stat().st_size)

    return {path.stem: load}


def _folder(path: Path) -> Loaders:
    # macOS leaves a hidden "._name.npy" beside each file that it copies.
    files = [file for file in path.iterdir() if not file.name.startswith(".")]
    return {file.stem: _npy(file)[file.stem] for file in files if file.suffix.lower() == ".npy"}


def _npz(path: Path) -> Loaders:
    def load(member: zipfile.ZipInfo) -> Array:
        with zipfile.ZipFile(path) as archive, archive.open(member) as stream:
            return _read_npy(stream, member.file_size)

    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
    # No checksum covers the list of contents, where damage can make one entry hide another.
    swallowed = any(ZIP_ENTRY in member.extra + member.comment for member in members)
    if swallowed or len({member.filename for member in members}) < len(members):
        raise _Refusal("has a damaged list of contents, or names an array twice")
    return {member.filename.removesuffix(".npy"): partial(load, member) for member in members}


def _safetensors(path: Path) -> Loaders:
    def load(name: str, dtype: str) -> Array:
        # Torch takes seconds to import, so it is kept for the types that NumPy lacks.
        framework = "pt" if dtype.startswith(("BF", "F8")) else "numpy"
        with safe_open(path, framework=framework) as file:
            return to_numpy(file.get_tensor(name))

    _check_fits(path.stat().st_size)
    with safe_open(path, framework="numpy") as file:
        names = file.keys()
        return {name: partial(load, name, file.get_slice(name).get_dtype()) for name in names}


def _torch(path: Path) -> Loaders:
    import torch

    def load(value: Any) -> Array:
        if isinstance(value, torch.Tensor):
            # An expanded tensor is tiny on disk.
            _check_fits(value.numel() * value.element_size())
            return to_numpy(value)
        if not isinstance(value, list | tuple):
            return np.asarray(value)
        # A hook that appends to a list leaves one tensor per step.
        parts = [load(part) for part in value]
        if len({part.shape for part in parts}) > 1:
            raise _Refusal("is a list of tensors of unequal shapes; save {agent: tensor}")
        return np.array(parts)

    def flatten(name: str, value: Any) -> Loaders:
        if not isinstance(value, Mapping):
            return {name or path.stem: partial(load, value)}
        inner = (
            flatten(f"{name}/{key}" if name else str(key), part) for key, part in value.items()
        )
        return {key: loader for loaders in inner for key, loader in loaders.items()}

    _check_fits(path.stat().st_size)
    try:
        return flatten("", torch.load(path, map_location="cpu", weights_only=True))
    except pickle.UnpicklingError:
        raise _Refusal(
            "is damaged, or holds objects other than tensors, which could run code and are never "
            "loaded; save {agent: tensor} with torch.save"
        ) from None


READERS: dict[str, Callable[[Path], Loaders]] = {
    ".npz": _npz,
    ".npy": _npy,
    ".safetensors": _safetensors,
    ".pt": _torch,
    ".pth": _torch,
}
