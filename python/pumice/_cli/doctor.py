"""List the Vulkan devices, and run a short self-test on each."""

from __future__ import annotations

import argparse
import os
import platform
import warnings
from pathlib import Path
from typing import Any

import torch

from pumice import _C, __version__
from pumice._conformance import measure_speeds, run_family
from pumice._conformance.checks import FAMILIES, SELF_TESTS
from pumice._files import typed_path

# Those that change what the device does, and hold no path.
REPORTED_SETTINGS = ("PUMICE_LIMITS", "PUMICE_CHECK", "PUMICE_VALIDATE", "PUMICE_TUNE")
TIMED_DTYPES = ("float32", "float16", "bfloat16")


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--full",
        action="store_true",
        help="check every kind of kernel and time a few, which takes minutes",
    )
    parser.add_argument(
        "--report",
        type=typed_path,
        metavar="FILE",
        help="write a copy here, to attach to a bug; with --full, pumice-report.txt by default",
    )


class _Report:
    """Each line is saved as it is printed, in case the driver then ends the process."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        if path:
            path.write_text("")

    def note(self, text: str) -> None:
        if self._path:
            with self._path.open("a", encoding="utf-8") as file:
                print(text, file=file)

    def say(self, text: str) -> None:
        print(text, flush=True)
        self.note(text)

    def judge(self, subject: str, failures: list[str], success: str = "passed") -> bool:
        self.say(f"  {subject}: " + "\n    ".join(["FAILED", *failures] if failures else [success]))
        return not failures


def _describe(device: dict[str, Any]) -> list[str]:
    lines = [f"{device['kind']} device; Vulkan {device['vulkan_version']}; {device['driver']}"]
    if device["unusable_because"]:
        return [*lines, f"unusable: {device['unusable_because']}"]
    if device["kind"] == "software":
        lines.append("it runs on the processor: right for testing, but slow")
    tiers = ", ".join(f"{dtype} {tier}" for dtype, tier in device["matrix_tiers"].items())
    return [
        *lines,
        f"{device['total_memory'] / 2**30:.1f} GiB; subgroups of {device['warp_size']}; "
        f"float64 {'on the device' if device['float64'] else 'through the CPU'}",
        f"matrix tiers: {tiers}",
    ]


def _test_quickly(report: _Report, index: int) -> bool:
    try:
        torch.empty(1, device=f"vulkan:{index}")  # so that opening it warns through Python
        verdicts = _C.check_tiers(index)
    except RuntimeError as error:
        return report.judge("self-test", [str(error)])
    slower = _C.slower_tiers(index)
    tiers = (
        name if passes else f"{name} ({slower.get(name, 'FAULTY')}, so unused)"
        for name, passes in verdicts.items()
    )
    report.say(f"  fast tiers: {', '.join(tiers) or 'none'}")
    failures = [
        f"{check.name} in {dtype}: {fault}"
        for check in SELF_TESTS
        for dtype in check.dtypes
        if (fault := check.find_fault(dtype, f"vulkan:{index}"))
    ]
    return report.judge("self-test", failures)


def _test_fully(report: _Report, index: int) -> bool:
    is_healthy = True
    for family in FAMILIES:
        outcome = run_family(family, index)
        is_healthy &= report.judge(family, outcome.failures, f"{outcome.passes} checks passed")
        if outcome.failures:
            report.note(outcome.errors_printed)
    return is_healthy


def _time_kernels(report: _Report, index: int) -> bool:
    lines, outcome = measure_speeds(index, TIMED_DTYPES)
    is_healthy = report.judge("speeds", outcome.failures, "as shares of this device's peaks")
    for line in lines:
        report.say(f"    {line}")
    if not is_healthy:
        report.note(outcome.errors_printed)
    return is_healthy


def run(options: argparse.Namespace) -> int:
    warnings.filterwarnings("ignore", message=".*a software device")
    path = options.report or (Path("pumice-report.txt") if options.full else None)
    report = _Report(path)
    report.say(f"Pumice {__version__}, PyTorch {torch.__version__}")
    report.note(f"Python {platform.python_version()} on {platform.platform()}")
    for name in filter(os.environ.get, REPORTED_SETTINGS):
        report.note(f"{name}={os.environ[name]}")
    is_healthy = _C.device_count() > 0
    for index, device in enumerate(_C.devices()):
        is_usable = index < _C.device_count()
        report.say(f"\n{f'vulkan:{index}' if is_usable else 'not used'}  {device['name']}")
        for line in _describe(device):
            report.say(f"  {line}")
        if not is_usable:
            continue
        report.note(f"  limits: {device['limits']}")
        is_healthy &= _test_quickly(report, index)
        # A software device beside a GPU is of no interest, and would take much the longest.
        if options.full and (index == 0 or device["kind"] != "software"):
            is_healthy &= _test_fully(report, index)
            is_healthy &= _time_kernels(report, index)
    if _C.problem():
        report.say(f"\n{_C.problem()}")
    if path:
        print(f"\nThe report is in {path}.")
    return 0 if is_healthy else 1
