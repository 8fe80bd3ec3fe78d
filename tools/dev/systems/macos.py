"""Compiles every file of the runtime for macOS, with Zig's Clang and libc++. Nothing is linked."""

from __future__ import annotations

import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.dev.environment import HOME, ROOT, conda_client, provide, run_quietly, say
from tools.dev.systems.cross import HEADER_PACKAGES

CONDA_PACKAGES = ["python=3.12", "pip", "glslang=16", "zlib", *HEADER_PACKAGES]
NEED_OTHER_LIBRARIES = ("src/aten", "src/python", "src/executorch", "src/system/windows.cpp")
FLAGS = ["-target", "aarch64-macos.13.0", "-std=c++20", "-O0", "-g0", "-fno-sanitize=undefined"]
WARNINGS = ["-Wall", "-Wextra", "-Werror", "-Wno-missing-field-initializers"]


def _standard_headers() -> str:
    """Those that the build precompiles."""
    text = (ROOT / "cmake/PrecompiledHeaders.cmake").read_text()
    return "".join(f"#include {name}\n" for name in re.findall(r"<[a-z_]+>", text))


def macos(folders: list[str]) -> None:
    if not conda_client():
        sys.exit("dev: macos takes its headers from conda-forge, and needs micromamba or conda")
    names = (str(path.relative_to(ROOT)) for path in sorted(ROOT.glob("src/**/*.cpp")))
    files = [name for name in names if not name.startswith(NEED_OTHER_LIBRARIES)]
    files = [name for name in files if name.startswith(tuple(folders or [""]))]
    if not files:
        sys.exit(f"dev: the runtime has no file in {' '.join(folders)}")
    prefix = provide("zig", CONDA_PACKAGES, [], ["ziglang==0.15.2"])
    zig = next(prefix.glob("lib/python*/site-packages/ziglang/zig"))
    compiler: list[str | Path] = [zig, "c++", *FLAGS, *WARNINGS, "-DVK_NO_PROTOTYPES"]
    compiler += ["-Iinclude", "-Isrc", f"-isystem{prefix}/include", f"-isystem{prefix}/include/vma"]
    with tempfile.TemporaryDirectory(dir=HOME) as scratch:
        variables = {**os.environ, "ZIG_GLOBAL_CACHE_DIR": scratch, "ZIG_LOCAL_CACHE_DIR": scratch}
        header, precompiled = Path(scratch, "standard.hpp"), Path(scratch, "standard.pch")
        header.write_text(_standard_headers())
        run_quietly([*compiler, "-x", "c++-header", header, "-o", precompiled], variables, ROOT)

        def fails(file: str) -> bool:
            output = Path(scratch, file.replace("/", "-") + ".o")
            command = [*compiler, "-include-pch", precompiled, "-c", file, "-o", output]
            return subprocess.run(command, env=variables, cwd=ROOT).returncode != 0

        jobs = int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or os.cpu_count() or 1)
        with ThreadPoolExecutor(jobs) as pool:
            failures = sum(pool.map(fails, files))
    say(f"{len(files) - failures} of {len(files)} files compile for aarch64-macos")
    if failures:
        sys.exit(1)
