"""Run a program, and time the kernels for each of its matrix products. Later runs use the best."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys

from _pumice_launcher import RUNNER


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "program", help="a Python script, an exported .pt2 model, or any other command"
    )
    parser.add_argument(
        "arguments", nargs=argparse.REMAINDER, help="its own; for a model, those of pumice-run"
    )


def _command(program: str) -> list[str]:
    program = os.path.expanduser(program)  # noqa: PTH111  (a Path would drop a leading "./")
    if program.lower().endswith(".py"):
        return [sys.executable, program]
    if program.lower().endswith(".pt2"):
        return [str(RUNNER), program, "--time"]
    return [program]


def run(options: argparse.Namespace) -> int:
    if os.environ.get("PUMICE_CACHE_DIR", "unset").strip() == "":
        raise RuntimeError("PUMICE_CACHE_DIR is empty, so the choices would not be kept")
    command = [*_command(options.program), *options.arguments]
    status = subprocess.run(command, env={**os.environ, "PUMICE_TUNE": "1"}, check=False).returncode
    return status if status >= 0 else 128 - status
