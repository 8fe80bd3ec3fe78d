"""Paths as people type them, piped inputs, and outputs that appear whole or not at all."""

from __future__ import annotations

import contextlib
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

# Windows has no such files, so they are opened by their numbers.
STANDARD_INPUT, STANDARD_OUTPUT = Path("/dev/stdin"), Path("/dev/stdout")


def typed_path(typed: str | os.PathLike[str]) -> Path:
    """A shell leaves a `~` alone in quotes, and after the `=` of an option."""
    return Path(os.path.expanduser(typed))  # noqa: PTH111  (Path's own raises for "~draft.json")


@contextlib.contextmanager
def temporary_file() -> Iterator[BinaryIO]:
    """On Windows, tempfile's own is a wrapper, which PyTorch does not take for a file."""
    with tempfile.TemporaryFile() as owner, open(owner.fileno(), "r+b", closefd=False) as file:
        yield file


@contextlib.contextmanager
def open_seekable(path: Path) -> Iterator[BinaryIO]:
    """The file, or a copy of what a pipe brings."""
    with open(0, "rb", closefd=False) if path == STANDARD_INPUT else path.open("rb") as file:
        if stat.S_ISREG(os.fstat(file.fileno()).st_mode):  # Windows calls a pipe seekable
            yield file
            return
        with temporary_file() as copy:
            shutil.copyfileobj(file, copy)
            copy.seek(0)
            yield copy


def _is_stream(path: Path) -> bool:
    """A pipe, a device, or one of this process's open files, which renaming would cut off."""
    if sys.platform == "win32":  # NUL is one of these too
        return path == STANDARD_OUTPUT or os.path.abspath(path).startswith("\\\\.\\")  # noqa: PTH100
    is_open_file = path.absolute().parent.resolve() in (Path("/dev"), Path("/dev/fd").resolve())
    return path.exists() and not path.is_dir() and (is_open_file or not path.is_file())


@contextlib.contextmanager
def _drafting_stream(path: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield (draft := Path(folder, "draft"))
        with (
            draft.open("rb") as source,
            open(1, "wb", closefd=False) if path == STANDARD_OUTPUT else path.open("ab") as stream,
        ):
            shutil.copyfileobj(source, stream)


@contextlib.contextmanager
def _drafting_file(path: Path) -> Iterator[Path]:
    target = path.resolve()
    if path.is_dir() or not target.parent.is_dir():
        raise OSError(f"{path}: {'it is a folder' if path.is_dir() else 'there is no such folder'}")
    if path.exists() and not os.access(path, os.W_OK):
        raise PermissionError(f"{path}: it is read-only")
    folder = target.with_name(f".pumice{os.urandom(8).hex()}")
    # On Windows, a file made in a private folder stays private when it leaves.
    folder.mkdir(0o777 if sys.platform == "win32" else 0o700)
    try:
        yield (draft := folder / "draft")
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def drafting(typed: str | os.PathLike[str]) -> contextlib.AbstractContextManager[Path]:
    """A file to write, which takes the place of `typed` if nothing is raised."""
    path = typed_path(typed)
    return _drafting_stream(path) if _is_stream(path) else _drafting_file(path)
