"""Fuzzes the readers of files with libFuzzer, under ASan and UBSan."""

from __future__ import annotations

import subprocess
from pathlib import Path

from tools.dev.build import build
from tools.dev.environment import ROOT, main_prefix, prepend, say
from tools.dev.testing import build_sanitized

READERS = ("archive", "expression", "npy", "npz", "safetensors")


def fuzz(seconds: int, readers: list[str]) -> None:
    """The corpus is kept from run to run. A finding stops the run, and is saved beside it."""
    folder = build_sanitized("address").folder
    variables = build(main_prefix()).variables()
    prepend(variables, "PYTHONPATH", ROOT / "tests/python")
    corpus = folder / "corpus"
    seeding: list[str | Path] = ["python", ROOT / "tests/fuzz/seeds.py", corpus, *readers]
    subprocess.run(seeding, env=variables, check=True)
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
