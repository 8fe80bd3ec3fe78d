"""The command line of ./dev."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys

from tools.dev import lint
from tools.dev.build import Build, build, build_for_torch
from tools.dev.environment import HOME, ROOT, executorch_site, main_prefix, prepend, say
from tools.dev.fuzz import READERS, fuzz

# Every test runs with the validation layer, checked shaders and no CPU fallback.
TEST_SETTINGS = {"PUMICE_VALIDATE": "1", "PUMICE_CHECK": "1", "PUMICE_FALLBACK": "error"}


def execute(command: list[str]) -> None:
    try:
        os.execvpe(command[0], command, build(main_prefix()).variables())
    except FileNotFoundError:
        sys.exit(f"dev: {command[0]}: command not found")


def _test_variables(made: Build) -> dict[str, str]:
    return {"PUMICE_CACHE_DIR": str(HOME / "kernels"), **TEST_SETTINGS, **made.variables()}


def scoreboard(arguments: list[str]) -> None:
    variables = _test_variables(build(main_prefix()))
    prepend(variables, "PYTHONPATH", ROOT / "tests/python")
    subprocess.run(["python", "-m", "scoreboard", *arguments], env=variables, cwd=ROOT, check=True)


def test(pytest_arguments: list[str]) -> None:
    variables = _test_variables(build(main_prefix()))
    if pytest_arguments:
        subprocess.run(["pytest", *pytest_arguments], env=variables, check=True)
        return
    for program in ("pumice_tests", "pumice_libtorch_tests"):
        subprocess.run([program, "--gtest_brief=1"], env=variables, check=True)
    subprocess.run(["libtorch_example"], env=variables, check=True)
    subprocess.run(["pytest", "-q", "-n", "auto"], env=variables, cwd=ROOT, check=True)


def test_executorch(pytest_arguments: list[str]) -> None:
    site = executorch_site(prefix := main_prefix())
    variables = _test_variables(
        build(prefix, "executorch", {"executorch_ROOT": site / "executorch"})
    )
    prepend(variables, "PYTHONPATH", site)
    pytest = ["pytest", "-q", "tests/executorch", *pytest_arguments]
    subprocess.run(pytest, env=variables, cwd=ROOT, check=True)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="./dev",
        description=f"Each command first sets up and builds what it needs, in {HOME}.",
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    commands.add_parser("demo", help="[IMAGE]: classify a photograph on the GPU")
    commands.add_parser("test", help="[PYTEST ARGUMENTS]: run all tests, or only those named")
    commands.add_parser("scoreboard", help="[NAMES]: run all of OpInfo, or only the entries named")
    commands.add_parser("executorch", help="[PYTEST ARGUMENTS]: test the ExecuTorch delegate")
    fuzzing = commands.add_parser("fuzz", help="fuzz the readers of files, under the sanitizers")
    fuzzing.add_argument("--seconds", type=int, default=600, help="for each; 600 by default")
    fuzzing.add_argument("--readers", nargs="+", choices=READERS, default=READERS)
    commands.add_parser("exec", help="COMMAND...: run anything with Pumice importable")
    checking = commands.add_parser("lint", help="check format, lints, types and include rules")
    checking.add_argument("--fix", action="store_true", help="only reformat and apply ruff's fixes")
    building = commands.add_parser("build", help="build, and print the folder for PYTHONPATH")
    building.add_argument("--torch", metavar="VERSION", help="for PyPI's PyTorch of this version")
    return parser


def dispatch(words: list[str]) -> None:
    command, *rest = words or [""]
    # These pass the rest of the line on untouched.
    if command == "demo":
        execute(["python", str(ROOT / "examples/classify.py"), *rest])
    elif command == "test":
        test(rest)
    elif command == "scoreboard":
        scoreboard(rest)
    elif command == "executorch":
        test_executorch(rest)
    elif command == "exec":
        execute(rest or sys.exit("dev: exec needs a command to run"))
    elif (options := make_parser().parse_args(words)).command == "build":
        prefix = main_prefix()
        print((build_for_torch(prefix, options.torch) if options.torch else build(prefix)).site)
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
    return 0
