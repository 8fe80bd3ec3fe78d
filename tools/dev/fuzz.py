"""Fuzzes the readers of files with libFuzzer, under ASan and UBSan."""

from __future__ import annotations

import subprocess
from pathlib import Path

from tools.dev.build import build
from tools.dev.environment import ROOT, clang_prefix, main_prefix, prepend, say

READERS = ("archive", "expression", "npy")
FLAGS = "-O1 -g1 -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all"


def fuzz(seconds: int, readers: list[str]) -> None:
    """The corpus is kept from run to run. A finding stops the run, and is saved beside it."""
    clang = clang_prefix() / "bin/clang++-22"
    options = {
        "CMAKE_CXX_COMPILER": str(clang) if clang.exists() else "clang++",
        "CMAKE_CXX_FLAGS_RELEASE": FLAGS,
        "PUMICE_FUZZERS": "ON",
        "PUMICE_TESTS": "OFF",
        "PUMICE_TORCH": "OFF",
    }
    folder = build(main_prefix(), "fuzz", options).folder
    variables = build(main_prefix()).variables()
    prepend(variables, "PYTHONPATH", ROOT / "tests/python")
    corpus = folder / "corpus"
    if not corpus.exists():
        subprocess.run(["python", ROOT / "tests/fuzz/seeds.py", corpus], env=variables, check=True)
    # Drivers, and the devices that stay open until exit, would count as leaks.
    variables["ASAN_OPTIONS"] = "detect_leaks=0"
    for reader in readers:
        say(f"fuzzing the {reader} reader for {seconds} s")
        limits = [f"-max_total_time={seconds}", "-timeout=10", "-malloc_limit_mb=256"]
        command: list[str | Path] = [
            folder / f"tests/fuzz/{reader}_fuzzer",
            corpus / reader,
            *limits,
        ]
        subprocess.run([*command, f"-artifact_prefix={corpus}/"], env=variables, check=True)
