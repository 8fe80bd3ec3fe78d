"""Translates kernels to Metal's language with SPIRV-Cross, as MoltenVK does."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.dev.environment import HOME, say

# Metal 3.0 is the first with buffer device addresses.
OPTIONS = ["--msl", "--msl-version", "30000", "--msl-fixed-subgroup-size", "32"]


def find_translator() -> str:
    return shutil.which("spirv-cross") or sys.exit(
        "dev: this needs spirv-cross, which apt and Homebrew have"
    )


def _translates(translator: str, kernel: Path) -> bool:
    """Kernels are named by their contents, so one that has passed is not tried again."""
    passed = HOME / "metal" / kernel.stem
    if passed.exists():
        return True
    done = subprocess.run([translator, *OPTIONS, kernel], capture_output=True, text=True)
    if done.returncode != 0 or "kernel void main0" not in done.stdout:
        kept = shutil.copy(kernel, passed.parent)
        say(f"{kept} does not translate: {done.stderr.strip()}")
        return False
    passed.touch()
    return True


def check_translations(translator: str, folder: Path) -> None:
    kernels = sorted(folder.glob("*.spv"))
    (HOME / "metal").mkdir(exist_ok=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        passes = sum(pool.map(lambda kernel: _translates(translator, kernel), kernels))
    say(f"{passes} of {len(kernels)} kernels translate to Metal")
    if not kernels or passes < len(kernels):
        raise subprocess.CalledProcessError(1, [translator])
