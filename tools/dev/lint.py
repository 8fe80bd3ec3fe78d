"""Formatting, lints, types and the include rules."""

from __future__ import annotations

import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.dev.build import Build, build
from tools.dev.environment import HOME, ROOT, activated, clang_prefix, main_prefix, say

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
    _run(program, *options, *_native_files(".cpp", ".h"))
    # A shader's includes depend on each other's macros, so their order must stay.
    _run(program, *options, "--sort-includes=false", *_native_files(".comp", ".glsl"))


def _tidy_one(made: Build, entry: dict[str, str]) -> bool:
    """Skips a file that has passed before with the same preprocessed text and the same checks."""
    command = shlex.split(entry["command"])
    output = command.index("-o")
    preprocess = [*command[:output], "-E", "-P", "-C", *command[output + 2 :]]
    digest = hashlib.sha256(subprocess.check_output(preprocess, cwd=entry["directory"]))
    digest.update((ROOT / ".clang-tidy").read_bytes())
    passed = HOME / "tidy" / digest.hexdigest()
    if passed.exists():
        return True
    tidy: list[str | Path] = [clang_prefix() / "bin/clang-tidy", "--quiet", "-p", made.folder]
    done = subprocess.run([*tidy, entry["file"]], capture_output=True, text=True)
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
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        if not all(list(pool.map(lambda entry: _tidy_one(made, entry), ours))):
            raise subprocess.CalledProcessError(1, ["clang-tidy"])


def fix() -> None:
    _clang_format("-i")
    _run("ruff", "format", "--quiet")
    _run("ruff", "check", "--fix", "--quiet")


def check() -> None:
    say("clang-format, ruff, include rules, mypy")
    _clang_format("--dry-run", "--Werror")
    _run("ruff", "format", "--check")
    _run("ruff", "check")
    _run("python", "tools/check_includes.py")
    _run("mypy", *TYPED_SOURCES)
    say("clang-tidy")
    _clang_tidy()
