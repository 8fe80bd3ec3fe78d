"""Paths as people type them, and outputs that appear whole or not at all."""

from __future__ import annotations

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path


def typed_path(typed: str | os.PathLike[str]) -> Path:
    """A shell leaves a `~` alone in quotes, and after the `=` of an option."""
    return Path(os.path.expanduser(typed))  # noqa: PTH111  (Path's own raises for "~draft.json")


def _is_stream(path: Path) -> bool:
    """A pipe, a device, or one of this process's open files, which renaming would cut off."""
    is_open_file = path.absolute().parent.resolve() in (Path("/dev"), Path("/dev/fd").resolve())
    return path.exists() and (is_open_file or not path.is_file())


@contextlib.contextmanager
def drafting(typed: str | os.PathLike[str]) -> Iterator[Path]:
    """A file to write, which takes the place of `typed` if nothing is raised."""
    path = typed_path(typed)
    target = path.resolve()
    if path.is_dir() or not target.parent.is_dir():
        raise OSError(f"{path}: {'it is a folder' if path.is_dir() else 'there is no such folder'}")
    if path.exists() and not os.access(path, os.W_OK):
        raise PermissionError(f"{path}: it is read-only")
    is_stream = _is_stream(path)
    with tempfile.TemporaryDirectory(
        dir=None if is_stream else target.parent, prefix=".pumice"
    ) as folder:
        yield (draft := Path(folder, "draft"))
        if is_stream:
            with draft.open("rb") as source, path.open("ab") as stream:
                shutil.copyfileobj(source, stream)
            return
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
