"""Builds the runtime with MinGW, and tests it under Wine, whose Vulkan is this machine's."""

from __future__ import annotations

import contextlib
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

from tools.dev.environment import HOME, locked, main_prefix, run_quietly, say
from tools.dev.systems.cross import cross_build, parse, require, run_tests

TARGET = "x86_64-w64-mingw32"
OPTIONS = {
    "CMAKE_SYSTEM_NAME": "Windows",
    "CMAKE_C_COMPILER": f"{TARGET}-gcc-posix",
    "CMAKE_CXX_COMPILER": f"{TARGET}-g++-posix",
}


@contextlib.contextmanager
def _display() -> Iterator[str]:
    """Wine has no Vulkan without one."""
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout is not None
        try:
            yield f":{int(server.stdout.readline())}"
        finally:
            server.terminate()


@contextlib.contextmanager
def running_wine() -> Iterator[list[str]]:
    """The words that start a program."""
    folder = HOME / "wine"
    with locked(folder), _display() as display:
        # Wine gets the environment's Vulkan loader, and none of its other libraries.
        (libraries := folder / "libraries").mkdir(parents=True, exist_ok=True)
        for loader in main_prefix().glob("lib/libvulkan.so.1"):
            (libraries / loader.name).unlink(missing_ok=True)
            (libraries / loader.name).symlink_to(loader)
        settings = {
            "DISPLAY": display,
            "LC_ALL": "C.UTF-8",
            "LD_LIBRARY_PATH": str(libraries),
            "WINEDEBUG": "-all",
            # Wine would offer to download the first two, and wait in its debugger after a crash.
            "WINEDLLOVERRIDES": "mscoree,mshtml,winedbg.exe,winemenubuilder.exe=",
            "WINEPREFIX": str(folder),
        }
        variables = {**os.environ, **settings}
        say("starting Wine")
        # Its own processes would otherwise hold the first program's pipes open.
        for command in (["wineserver", "--persistent"], ["wineboot"]):
            quiet = subprocess.DEVNULL
            subprocess.run(command, env=variables, stdout=quiet, stderr=quiet, check=True)
        try:
            yield ["env", *(f"{name}={value}" for name, value in settings.items()), "wine"]
        finally:
            run_quietly(["wineserver", "--kill"], variables)


def windows(words: list[str]) -> None:
    builds_only, arguments = parse("windows", words)
    require([OPTIONS["CMAKE_CXX_COMPILER"]], "g++-mingw-w64-x86-64-posix libz-mingw-w64-dev")
    if not builds_only:
        require(["wine", "Xvfb"], "wine wine64 xvfb")
    folder = cross_build("windows", Path("/usr", TARGET), OPTIONS).site / "pumice"
    say(f"the DLLs and programs are in {folder}")
    if not builds_only:
        with running_wine() as wine:
            programs = {path.stem: [*wine, str(path)] for path in folder.glob("*.exe")}
            run_tests("Windows", programs, arguments)
