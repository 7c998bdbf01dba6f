"""Writing results so that no file is lost or left half written."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def check_writable(path: Path, *, overwrite: bool) -> None:
    """Raise now, before any long work, if ``path`` could not or should not be written."""
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder; name a file to write")
    if path.exists() and not overwrite:
        raise FileExistsError(
            f"{path} exists; choose another name, or replace it with --force "
            "(in Python, overwrite=True)"
        )
    check_folder(path.parent)


def check_folder(folder: Path) -> None:
    """Raise unless ``folder`` takes new files, or can be created."""
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not nearest.is_dir():
        raise NotADirectoryError(f"{nearest} is a file, so nothing can be written inside it")
    if not os.access(nearest, os.W_OK):
        raise PermissionError(f"no permission to write in {nearest}")


@contextmanager
def new_file(path: Path, *, overwrite: bool) -> Iterator[Path]:
    """Yield a draft to write to. It becomes ``path`` only if the block finishes."""
    check_writable(path, overwrite=overwrite)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".draft-") as folder:
        draft = Path(folder, path.name)
        yield draft
        # Otherwise a power cut could leave the new name on a file that never reached the disk.
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(path)


def write_text(path: str | os.PathLike[str], text: str, *, overwrite: bool) -> None:
    """Write all of ``text`` to ``path`` as UTF-8, or nothing."""
    with new_file(Path(path), overwrite=overwrite) as draft:
        draft.write_text(text, encoding="utf-8")
