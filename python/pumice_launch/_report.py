"""The line at exit. The outermost Python process prints it, for its children too."""

from __future__ import annotations

import atexit
import contextlib
import functools
import os
import sys
import tempfile
from pathlib import Path

# A file that the children append to. Its name holds the number of the process that reads it.
_NOTES = "PUMICE_LAUNCH_NOTES"
_USED = "used"


def _is_outermost() -> bool:
    return Path(os.environ.get(_NOTES, "")).name.startswith(f"pumice-{os.getpid()}-")


def _tell_outermost(*lines: str) -> None:
    with contextlib.suppress(OSError, KeyError), Path(os.environ[_NOTES]).open("a") as notes:
        notes.write("".join(f"{line}\n" for line in lines))


@functools.cache
def note_start() -> None:
    """A worker that is killed, as a pool's are, cannot say whether it went on to use the GPU."""
    if not _is_outermost():
        _tell_outermost(f"started-{os.getpid()}")
        if multiprocessing := sys.modules.get("multiprocessing.util"):
            # A worker that it forks skips atexit.
            multiprocessing.Finalize(None, _end, (os.getpid(), False), exitpriority=0)


def _own_notes() -> list[str]:
    """`_USED`, and each operator that ran on the CPU."""
    runtime, torch = sys.modules.get("pumice._C"), sys.modules.get("torch")
    if runtime is None or torch is None:
        return []
    is_used = any(
        runtime.compiled_kernels(index)
        or torch.cuda.memory_stats(index)["allocation.all.allocated"]
        for index in filter(runtime.is_open, range(runtime.MAX_DEVICES))
    )
    return [_USED] * is_used + list(runtime.fallbacks())


def _merge(notes: set[str]) -> tuple[bool, list[str]]:
    """Whether the GPU was used, and the operators that ran on the CPU."""
    started, ended = (
        {note.removeprefix(mark) for note in notes if note.startswith(mark)}
        for mark in ("started-", "ended-")
    )
    operators = sorted(note for note in notes if "::" in note)
    return _USED in notes or bool(started - ended), operators


def _end(pid: int, is_the_program: bool) -> None:
    if os.getpid() != pid:  # a forked child
        return
    notes = set(_own_notes())
    if not _is_outermost():
        if notes or note_start.cache_info().currsize:
            _tell_outermost(*notes, f"ended-{pid}")
        return
    with contextlib.suppress(OSError):
        path = Path(os.environ[_NOTES])
        notes.update(path.read_text().split())
        path.unlink()
    is_used, fallbacks = _merge(notes)
    if fallbacks:
        print(f"pumice: these operators ran on the CPU: {', '.join(fallbacks)}", file=sys.stderr)
    # A shell script may also run Python for its chores.
    elif not is_used and (is_the_program or "torch" in sys.modules):
        who = "the program" if is_the_program else f"`python {sys.argv[0]}`"
        print(f"pumice: {who} never used the GPU", file=sys.stderr)


def arrange(is_the_program: bool) -> None:
    if _NOTES not in os.environ or (is_the_program and not _is_outermost()):
        name = f"pumice-{os.getpid()}-{os.urandom(8).hex()}"
        os.environ[_NOTES] = str(Path(tempfile.gettempdir(), name))
    atexit.register(functools.partial(_end, os.getpid(), is_the_program))
