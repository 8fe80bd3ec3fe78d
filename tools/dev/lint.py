"""Formatting, lints, types and the include rules."""

from __future__ import annotations

import functools
import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.dev.build import Build, build
from tools.dev.environment import (
    HOME,
    ROOT,
    activated,
    clang_prefix,
    conda_client,
    main_prefix,
    provide,
    say,
)

NATIVE_FOLDERS = ("src", "include", "tests", "examples")
TYPED_SOURCES = ("python", "tools", "examples")


def _run(*command: str | Path) -> None:
    variables = activated(main_prefix())
    variables["RUFF_CACHE_DIR"] = str(HOME / "ruff")
    variables["MYPY_CACHE_DIR"] = str(HOME / "mypy")
    subprocess.run(command, cwd=ROOT, env=variables, check=True)


def _native_files(*suffixes: str) -> list[Path]:
    return [
        path.relative_to(ROOT)
        for folder in NATIVE_FOLDERS
        for path in sorted((ROOT / folder).rglob("*"))
        if path.suffix in suffixes
    ]


def _clang_format(*options: str) -> None:
    program = clang_prefix() / "bin/clang-format"
    _run(program, *options, *_native_files(".cpp", ".c", ".h"))
    # A shader's includes depend on each other's macros, so their order must stay.
    _run(program, *options, "--sort-includes=false", *_native_files(".comp", ".glsl"))


def _inputs_by_object(made: Build) -> dict[Path, list[str]]:
    """The source and headers of each object file, as the build has just recorded them."""
    command: list[str | Path] = ["ninja", "-C", made.folder, "-t", "deps"]
    listing = subprocess.check_output(command, env=made.variables(), text=True)
    blocks = (block.splitlines() for block in listing.strip().split("\n\n"))
    return {
        made.folder / head.rpartition(": #deps")[0]: [name.strip() for name in names]
        for head, *names in blocks
    }


@functools.cache
def _digest_of(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


def _mark_of(made: Build, entry: dict[str, str], inputs: list[str]) -> Path:
    """It exists if a file has passed with these flags, inputs and checks, in any checkout."""
    digest = hashlib.sha256(entry["command"].replace(str(made.folder), "").encode())
    digest.update(_digest_of(ROOT / ".clang-tidy"))
    for name in inputs:
        digest.update(_digest_of(made.folder / name))
    return HOME / "tidy" / digest.hexdigest()


def _tidy_one(database: Path, file: str, passed: Path) -> bool:
    if passed.exists():
        return True
    tidy: list[str | Path] = [clang_prefix() / "bin/clang-tidy", "--quiet", "-p", database]
    done = subprocess.run([*tidy, file], capture_output=True, text=True)
    if done.returncode != 0:
        print(done.stdout, done.stderr, file=sys.stderr)
        return False
    passed.parent.mkdir(exist_ok=True)
    passed.touch()
    return True


def _clang_tidy() -> None:
    made = build(main_prefix())
    entries = json.loads((made.folder / "compile_commands.json").read_text())
    ours = [entry for entry in entries if Path(entry["file"]).resolve().is_relative_to(ROOT)]
    # Clang cannot read GCC's precompiled headers. Without them it also finds a missing include.
    for entry in ours:
        entry["command"] = re.sub(r" -include \S*cmake_pch\.hxx", "", entry["command"])
    database = made.folder / "tidy"
    database.mkdir(exist_ok=True)
    (database / "compile_commands.json").write_text(json.dumps(ours))
    inputs = _inputs_by_object(made)
    files = [entry["file"] for entry in ours]
    marks = [_mark_of(made, entry, inputs[Path(entry["output"])]) for entry in ours]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        if not all(list(pool.map(functools.partial(_tidy_one, database), files, marks))):
            raise subprocess.CalledProcessError(1, ["clang-tidy"])


def _actionlint() -> None:
    if not conda_client():
        say("the workflows are not checked: actionlint comes from conda-forge")
        return
    programs = provide("actionlint", ["actionlint", "shellcheck"], [], []) / "bin"
    workflows = ROOT.glob(".github/workflows/*.yml")
    _run(programs / "actionlint", f"-shellcheck={programs / 'shellcheck'}", *workflows)


def fix() -> None:
    _clang_format("-i")
    _run("ruff", "format", "--quiet")
    _run("ruff", "check", "--fix", "--quiet")


def check() -> None:
    say("clang-format, ruff, include rules, actionlint, mypy")
    _clang_format("--dry-run", "--Werror")
    _run("ruff", "format", "--check")
    _run("ruff", "check")
    _run("python", "tools/check_includes.py")
    _actionlint()
    _run("mypy", *TYPED_SOURCES)
    say("clang-tidy")
    _clang_tidy()
    # The build compiles no C: the tests do, against an installed library.
    tidy = clang_prefix() / "bin/clang-tidy"
    _run(tidy, "--quiet", *_native_files(".c"), "--", "-std=c99", "-Iinclude")
