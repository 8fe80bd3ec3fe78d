"""The command line of ./dev."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys

from tools.dev import lint, testing
from tools.dev.build import build, build_for_torch
from tools.dev.environment import HOME, ROOT, main_prefix, say
from tools.dev.fuzz import READERS, fuzz
from tools.dev.systems.aarch64 import aarch64
from tools.dev.systems.macos import macos
from tools.dev.systems.msvc.command import msvc
from tools.dev.systems.windows import windows
from tools.dev.vendors.command import vendor
from tools.dev.wheel import build_runtime_wheel, build_wheel
from tools.packaging import torch_releases


def execute(command: list[str]) -> None:
    try:
        os.execvpe(command[0], command, build(main_prefix()).variables())
    except FileNotFoundError:
        sys.exit(f"dev: {command[0]}: command not found")


def demo(arguments: list[str]) -> None:
    execute(["python", str(ROOT / "examples/classify.py"), *arguments])


def run_anything(command: list[str]) -> None:
    execute(command or sys.exit("dev: exec needs a command to run"))


# These get the rest of the line untouched.
PASSING = {
    "demo": (demo, "[IMAGE]: classify a photograph on the GPU"),
    "exec": (run_anything, "COMMAND...: run anything with Pumice importable"),
    "vendor": (vendor, "DEVICE [COMMAND...]: compile kernels for another vendor's GPU"),
    "scoreboard": (testing.scoreboard, "[NAMES]: run all of OpInfo, or only the entries named"),
    "executorch": (testing.test_executorch, "[PYTEST ARGUMENTS]: test the ExecuTorch delegate"),
    "scale": (testing.test_scale, "[PYTEST ARGUMENTS]: test huge tensors and long runs"),
    "zoo": (testing.test_zoo, "[PYTEST ARGUMENTS]: export and run a classifier of each family"),
    "quantized": (testing.test_quantized, "[PYTEST ARGUMENTS]: run real quantized models"),
    "applications": (testing.test_applications, "[PYTEST ARGUMENTS]: launch others' programs"),
    "installs": (testing.test_installs, "[PYTEST ARGUMENTS]: install into new venvs, and run"),
    "windows": (windows, "[--build-only]: build the runtime with MinGW, and test it under Wine"),
    "msvc": (msvc, "[--torch VERSION...]: check the PyTorch device for Windows, short of running"),
    "aarch64": (aarch64, "[--build-only]: build the runtime for Arm Linux, and test it under qemu"),
    "macos": (macos, "[FOLDERS]: compile every file of the runtime for macOS"),
}


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="./dev",
        description=f"Each command first sets up and builds what it needs, in {HOME}.",
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    tests = commands.add_parser(
        "test", help="[PYTEST ARGUMENTS]: run all tests, or only those named", allow_abbrev=False
    )
    tests.add_argument(
        "--as", dest="profile", choices=testing.PROFILES, help="simulate this device"
    )
    tests.add_argument("--torch", metavar="VERSION", help="on PyPI's PyTorch of this version")
    commands.add_parser("test-cpp", help="run only the C++ tests")
    for name, (_, summary) in PASSING.items():
        commands.add_parser(name, help=summary)
    checked = commands.add_parser("sanitize", help="[GTEST ARGUMENTS]: test libpumice, sanitized")
    checked.add_argument("--only", choices=testing.SANITIZERS, help="by default, each in turn")
    fuzzing = commands.add_parser("fuzz", help="fuzz the readers of files, under the sanitizers")
    fuzzing.add_argument("--seconds", type=int, default=600, help="for each; 600 by default")
    fuzzing.add_argument("--readers", nargs="+", choices=READERS, default=READERS)
    checking = commands.add_parser("lint", help="check format, lints, types and include rules")
    checking.add_argument("--fix", action="store_true", help="only reformat and apply ruff's fixes")
    building = commands.add_parser("build", help="build, and print the folder for PYTHONPATH")
    building.add_argument("--torch", metavar="VERSION", help="for PyPI's PyTorch of this version")
    packing = commands.add_parser("wheel", help="build a wheel, and print its path")
    kinds = packing.add_mutually_exclusive_group()
    kinds.add_argument(
        "--torch",
        metavar="VERSION",
        nargs="+",
        default=torch_releases.VERSIONS,
        help="for PyPI's PyTorchs of these versions; by default all that a release serves",
    )
    kinds.add_argument("--runtime", action="store_true", help="pumice_runtime's")
    return parser


def dispatch(words: list[str]) -> None:
    if words and words[0] in PASSING:
        PASSING[words[0]][0](words[1:])
        return
    options, rest = make_parser().parse_known_args(words)
    if options.command == "test":
        testing.test(options.profile, options.torch, rest)
    elif options.command == "sanitize":
        testing.sanitize([options.only] if options.only else list(testing.SANITIZERS), rest)
    elif rest:
        make_parser().error(f"unrecognized arguments: {' '.join(rest)}")
    elif options.command == "test-cpp":
        testing.test_cpp()
    elif options.command == "build":
        prefix = main_prefix()
        print((build_for_torch(prefix, options.torch) if options.torch else build(prefix)).site)
    elif options.command == "wheel":
        print(build_runtime_wheel() if options.runtime else build_wheel(options.torch))
    elif options.command == "fuzz":
        fuzz(options.seconds, options.readers)
    elif options.fix:
        lint.fix()
    else:
        lint.check()


def main() -> int:
    try:
        dispatch(sys.argv[1:])
    except subprocess.CalledProcessError as failure:
        say(f"{failure.cmd[0]} failed with status {failure.returncode}")
        return 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        return 141
    return 0
