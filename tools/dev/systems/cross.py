"""Builds the runtime for another system, and tests it through that system's emulator."""

from __future__ import annotations

import argparse
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from tools.dev.build import Build, Options, build
from tools.dev.debian import private_apt
from tools.dev.environment import (
    HOME,
    ROOT,
    locked,
    main_prefix,
    prepend,
    provide,
    run_quietly,
    say,
)
from tools.dev.testing import run_core_tests, run_without_driver
from tools.dev.vendors.mesa import RELEASE

HEADER_PACKAGES = ["libvulkan-headers", "vulkan-memory-allocator", "nlohmann_json", "cli11"]
# Debian 13's glslang is 15, which compiles every kernel but those for bfloat16 matrix units.
SOURCE_PACKAGES = ["glslang", "googletest"]
# They run whichever pumice-run is on the PATH.
PYTHON_TESTS = (
    "tests/systems",
    "tests/python/graph/test_export.py::test_archives_of_every_release_still_run",
)


def parse(command: str, words: list[str]) -> tuple[bool, list[str]]:
    """Whether only to build, and the arguments for the tests."""
    parser = argparse.ArgumentParser(
        prog=f"./dev {command}",
        epilog="Any other arguments choose among the tests: GoogleTest's, or pytest's.",
        allow_abbrev=False,
    )
    parser.add_argument("--build-only", action="store_true", help="run no test")
    options, rest = parser.parse_known_args(words)
    return options.build_only, rest


def require(programs: Sequence[str], packages: str) -> None:
    if missing := [name for name in programs if not shutil.which(name)]:
        sys.exit(f"dev: {missing[0]} was not found: apt install {packages}")


def _provide_sources() -> Path:
    """A folder with the upstream tree of each source package."""
    folder = HOME / f"sources-{RELEASE}"
    with locked(folder), tempfile.TemporaryDirectory(dir=HOME) as name:
        if not folder.exists():
            say(f"unpacking the sources of {' and '.join(SOURCE_PACKAGES)} in {folder} (once)")
            apt = private_apt(scratch := Path(name), [("deb-src", RELEASE)])
            run_quietly([*apt, "source", "--download-only", *SOURCE_PACKAGES], folder=scratch)
            for package in SOURCE_PACKAGES:
                (tree := scratch / "ready" / package).mkdir(parents=True)
                archive = next(scratch.glob(f"{package}_*.orig.tar.?z"))
                run_quietly(["tar", "xf", archive, "--strip-components=1"], folder=tree)
            (scratch / "ready").rename(folder)
    return folder


def cross_build(variant: str, root: Path, changes: Options) -> Build:
    """`root` holds the other system's libraries."""
    sources, headers = _provide_sources(), provide("headers", HEADER_PACKAGES, [], [])
    options: Options = {
        "PUMICE_TORCH": "OFF",
        "CMAKE_CXX_FLAGS_RELEASE": "-O1 -DNDEBUG",
        "CMAKE_PREFIX_PATH": headers,
        "CMAKE_FIND_ROOT_PATH": f"{root};{headers}",
        **{f"CMAKE_FIND_ROOT_PATH_MODE_{k}": "ONLY" for k in ("INCLUDE", "LIBRARY", "PACKAGE")},
        **{f"CMAKE_{kind}_LINKER_FLAGS": "" for kind in ("EXE", "SHARED", "MODULE")},
        "FETCHCONTENT_SOURCE_DIR_GLSLANG": sources / "glslang",
        "FETCHCONTENT_SOURCE_DIR_GTEST": sources / "googletest",
        "BUILD_GMOCK": "OFF",
    }
    return build(main_prefix(), variant, {**options, **changes})


def _write_wrapper(path: Path, command: Sequence[str | Path]) -> None:
    path.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
    path.chmod(0o755)


def run_tests(
    system: str, commands: Mapping[str, Sequence[str | Path]], arguments: list[str]
) -> None:
    """`commands` has the way to start each of the other system's programs, by its name."""
    for_gtest = [word for word in arguments if word.startswith("--gtest")]
    for_pytest = [word for word in arguments if word not in for_gtest]
    # This machine's own build exports the models.
    variables = build(main_prefix()).variables()
    with tempfile.TemporaryDirectory() as scratch:
        for name, command in commands.items():
            _write_wrapper(Path(scratch, name), command)
        prepend(variables, "PATH", Path(scratch))
        variables |= {"PUMICE_CACHE_DIR": f"{scratch}/cache", "PUMICE_TEST_SYSTEM": system}
        if for_gtest or not for_pytest:
            say(f"the C++ tests, on {system}")
            run_core_tests(variables | {"PUMICE_CHECK": "1"}, for_gtest)
            # Wine hides VK_DRIVER_FILES from a program, and shows it this in its place.
            run_without_driver(variables | {"WINEVK_DRIVER_FILES": "missing"})
        if for_pytest or not for_gtest:
            say(f"pumice-run, on {system}")
            pytest = ["pytest", "-q", *PYTHON_TESTS, *for_pytest]
            subprocess.run(pytest, env=variables, cwd=ROOT, check=True)
