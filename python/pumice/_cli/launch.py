"""Run a program that was written for CUDA on the Vulkan GPU."""

from __future__ import annotations

import argparse
import os
import shutil
import sys
import sysconfig
from pathlib import Path

from pumice import _C
from pumice._text import printable
from pumice_launch._exec import become, interpreter_of
from pumice_launch._process import keep_device_count, mark_as_launched

_USAGE = "pumice launch (SCRIPT | -m MODULE | -c CODE | COMMAND) [ARGUMENT ...]"
_PYTHON_SUFFIXES = (".py", ".pyc", ".pyw", ".pyz", ".zip")


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.usage = _USAGE
    parser.add_argument(
        "words",
        nargs="+",
        metavar="PROGRAM",
        help="what would follow `python`, or a command such as torchrun; then its own arguments",
    )


def parse(words: list[str]) -> argparse.Namespace | None:
    """The program's arguments must not meet argparse. Returns None where only help will do."""
    if words[:1] in (["-h"], ["--help"]):
        return None
    words = words[1:] if words[:1] == ["--"] else words
    return argparse.Namespace(run=run, words=words) if words else None


def _command_for(words: list[str]) -> list[str]:
    first = Path(words[0])
    is_pythons = first.suffix.lower() in _PYTHON_SUFFIXES or (first / "__main__.py").exists()
    if words[0].startswith("-") or (is_pythons and first.exists()):
        return [sys.executable, *words]
    # This Python's own scripts come first, even if its environment has not been activated.
    path = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    if command := shutil.which(words[0], path=path):
        return [command, *words[1:]]
    if first.is_file():  # a script that has lost its executable bit, as in a ZIP file
        return [*interpreter_of(first), *words]
    raise FileNotFoundError(f"cannot launch '{words[0]}': there is no such file or command")


def announce_devices() -> None:
    _C.follow_cuda_visible_devices()
    devices = _C.devices()[: _C.device_count()]
    if not devices:
        raise RuntimeError(_C.problem())
    keep_device_count(len(devices))
    names = ", ".join(
        f"{each['name']} ({each['total_memory'] / 2**30:.1f} GiB)" for each in devices
    )
    if devices[0]["kind"] == "software":
        names += ", a software device and not a GPU, so it will be slow; see `pumice doctor`"
    print(printable(f"pumice: CUDA now means {names}"), file=sys.stderr, flush=True)


def run(options: argparse.Namespace) -> int:
    try:
        command = _command_for(options.words)
    except FileNotFoundError as error:
        print(printable(f"pumice: {error}"), file=sys.stderr)
        return 2  # as Python does
    mark_as_launched(os.environ)
    announce_devices()
    become(command)
