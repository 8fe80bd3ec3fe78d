"""Hands this process over to another program, as far as the system allows."""

from __future__ import annotations

import ctypes
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path, PurePosixPath
from typing import NoReturn


def interpreter_of(script: Path) -> list[str]:
    """The command that its `#!` line names, or this Python."""
    with script.open("rb") as file:
        line = file.readline()
    words = os.fsdecode(line[2:]).split() if line.startswith(b"#!") else []
    if sys.platform == "win32":  # it has no /usr/bin, so only the name can be looked for
        words = words[1:] if words[:1] == ["/usr/bin/env"] else words
        if words:
            name = PurePosixPath(words[0]).name
            words[0] = sys.executable if "python" in name else shutil.which(name) or name
    return words or [sys.executable]


def become(command: list[str]) -> NoReturn:
    """The program's arguments, Ctrl-C and exit status are as if the user had started it."""
    if sys.platform == "win32":
        # Its exec would return to the prompt at once, and split arguments at their spaces. The
        # console sends these signals to the program too, which decides whether to end.
        for number in (signal.SIGINT, signal.SIGBREAK):
            signal.signal(number, lambda *_: None)
        # Python would lose a status with its top bit set, as that of a crash has.
        sys.exit(ctypes.c_int32(subprocess.call(command, close_fds=False)).value)
    else:
        for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored_by_python, signal.SIG_DFL)
        os.execv(command[0], command)
