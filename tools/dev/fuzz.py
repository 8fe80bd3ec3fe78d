"""Fuzzes the readers of files with libFuzzer, under ASan and UBSan."""

from __future__ import annotations

import subprocess
from pathlib import Path

from tools.dev.build import build, build_with_clang
from tools.dev.environment import ROOT, main_prefix, prepend, say

READERS = ("archive", "expression", "npy")


def fuzz(seconds: int, readers: list[str]) -> None:
    """The corpus is kept from run to run. A finding stops the run, and is saved beside it."""
    options = {"PUMICE_FUZZERS": "ON", "PUMICE_TESTS": "OFF"}
    folder = build_with_clang("fuzz", "address,undefined,fuzzer-no-link", options).folder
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
