"""Runs the tests, on the real device or on a simulated one."""

from __future__ import annotations

import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from tools.dev.build import Build, build, build_for_torch, build_with_clang, write_console_script
from tools.dev.environment import (
    HOME,
    ROOT,
    applications_prefix,
    executorch_site,
    main_prefix,
    prepend,
    say,
    torch_prefix,
)
from tools.dev.metal import check_translations, find_translator

# Every test runs with the validation layer, checked shaders and no CPU fallback.
SETTINGS = {
    "PUMICE_VALIDATE": "1",
    "PUMICE_CHECK": "1",
    "PUMICE_FALLBACK": "error",
    "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation:VK_LAYER_PUMICE_simulator",
}
# The validation layer cannot follow calls that are made to fail, nor run under the sanitizers.
UNVALIDATED = {"PUMICE_VALIDATE": "0", "VK_INSTANCE_LAYERS": "VK_LAYER_PUMICE_simulator"}
# Those of tests/simulator, and how many lanes lavapipe gives a subgroup of each. With 16, its
# compiler overruns its stack on any 64-bit load.
PROFILES = {"minimal": 8, "intel": 4, "arc": 8, "amd": 8, "rdna3": 8, "moltenvk": 8}
SANITIZERS = {"address": "address,undefined", "thread": "thread"}
IN_PARALLEL = ("-q", "-n", "auto", "--dist", "worksteal")


def _variables(made: Build) -> dict[str, str]:
    variables = {"PUMICE_CACHE_DIR": str(HOME / "kernels"), **SETTINGS, **made.variables()}
    prepend(variables, "VK_ADD_LAYER_PATH", made.folder / "simulator")
    return variables


def _variables_for_torch(version: str) -> dict[str, str]:
    venv = torch_prefix(prefix := main_prefix(), version)
    write_console_script(venv / "bin/pumice", venv / "bin/python")
    variables = _variables(build_for_torch(prefix, version))
    prepend(variables, "PATH", venv / "bin")
    # The C++ tests load the installed LibTorch, which finds the CUDA libraries that it needs.
    prepend(variables, "LD_LIBRARY_PATH", next(venv.glob("lib/*/site-packages/torch/lib")))
    return variables


def _pytest(variables: dict[str, str], *arguments: str) -> None:
    subprocess.run(["pytest", *arguments], env=variables, cwd=ROOT, check=True)


def run_core_tests(variables: dict[str, str], arguments: Sequence[str] = ()) -> None:
    shards = os.cpu_count() or 1
    command = ["pumice_tests", "--gtest_brief=1", *arguments]
    running = [
        subprocess.Popen(
            command,
            env={**variables, "GTEST_TOTAL_SHARDS": str(shards), "GTEST_SHARD_INDEX": str(shard)},
        )
        for shard in range(shards)
    ]
    if status := max(abs(process.wait()) for process in running):
        raise subprocess.CalledProcessError(status, command)


def run_without_driver(variables: dict[str, str]) -> None:
    run_core_tests(variables | {"VK_DRIVER_FILES": "missing"}, ["--gtest_filter=NoDriver.*"])


def _run_cpp_tests(variables: dict[str, str]) -> None:
    run_core_tests(variables, ["--gtest_filter=-Faults.*"])
    run_core_tests(variables | UNVALIDATED, ["--gtest_filter=Faults.*"])
    run_without_driver(variables)
    subprocess.run(["pumice_own_allocator_test"], env=variables, check=True)
    subprocess.run(["pumice_libtorch_tests", "--gtest_brief=1"], env=variables, check=True)
    subprocess.run(["libtorch_example"], env=variables, check=True)


def _run_suite(variables: dict[str, str], pytest_arguments: list[str]) -> None:
    if pytest_arguments:
        subprocess.run(["pytest", *pytest_arguments], env=variables, check=True)
        return
    _run_cpp_tests(variables)
    _pytest(variables, *IN_PARALLEL)


def _test_as(profile: str, variables: dict[str, str], pytest_arguments: list[str]) -> None:
    translator = find_translator() if profile == "moltenvk" else None
    lanes = {"LP_NATIVE_VECTOR_WIDTH": str(32 * PROFILES[profile])}
    simulated = {**lanes, **variables, "PUMICE_SIMULATE": profile}
    with tempfile.TemporaryDirectory() as scratch:
        listed = Path(scratch, "tests.txt")
        simulated["PUMICE_TEST_FLOAT64_LIST"] = str(listed)
        if translator:
            simulated["PUMICE_SIMULATOR_KERNELS"] = scratch
        _run_suite(simulated, pytest_arguments)
        if translator:
            check_translations(translator, Path(scratch))
        if listed.exists() and listed.read_text():
            say(f"the tests that need float64, which {profile} lacks, on the device as it is")
            _pytest(variables, *IN_PARALLEL, f"@{listed}")


def test(profile: str | None, torch: str | None, pytest_arguments: list[str]) -> None:
    variables = _variables_for_torch(torch) if torch else _variables(build(main_prefix()))
    if profile:
        _test_as(profile, variables, pytest_arguments)
    else:
        _run_suite(variables, pytest_arguments)


def test_cpp() -> None:
    _run_cpp_tests(_variables(build(main_prefix())))


def scoreboard(arguments: list[str]) -> None:
    variables = _variables(build(main_prefix()))
    prepend(variables, "PYTHONPATH", ROOT / "tests/python")
    subprocess.run(["python", "-m", "scoreboard", *arguments], env=variables, cwd=ROOT, check=True)


def test_executorch(pytest_arguments: list[str]) -> None:
    site = executorch_site(prefix := main_prefix())
    variables = _variables(build(prefix, "executorch", {"executorch_ROOT": site / "executorch"}))
    prepend(variables, "PYTHONPATH", site)
    _pytest(variables, "-q", "tests/executorch", *pytest_arguments)


def test_scale(pytest_arguments: list[str]) -> None:
    """With a user's settings, since the validation layer's own memory is not flat."""
    variables = {"PUMICE_FALLBACK": "error", **build(main_prefix()).variables()}
    _pytest(variables, "-s", "tests/scale", *pytest_arguments)


def test_zoo(pytest_arguments: list[str]) -> None:
    """With a user's settings, since checked shaders would make whole models slow."""
    variables = {"PUMICE_CACHE_DIR": str(HOME / "kernels"), **build(main_prefix()).variables()}
    _pytest(variables, *IN_PARALLEL, "tests/zoo", *pytest_arguments)


def test_quantized(pytest_arguments: list[str]) -> None:
    """With a user's settings, as for the zoo."""
    variables = {"PUMICE_CACHE_DIR": str(HOME / "kernels"), **build(main_prefix()).variables()}
    names_a_test = any(each.startswith("tests/") for each in pytest_arguments)
    _pytest(variables, *([] if names_a_test else ["tests/quantized"]), *pytest_arguments)


def test_applications(pytest_arguments: list[str]) -> None:
    """With a user's settings, as the programs would be run."""
    requirements = ["openai-whisper", "pandas", "sentence-transformers", "ultralytics"]
    if checkout := os.environ.get("PUMICE_TEST_COMFYUI"):
        lines = Path(checkout, "requirements.txt").expanduser().read_text().splitlines()
        # PyPI's torchaudio needs CUDA's libraries, and only the audio nodes need it.
        requirements += [line for line in lines if line[:1].isalpha() and line != "torchaudio"]
    made = build(main_prefix())
    scripts = applications_prefix(made.prefix, requirements) / "bin"
    write_console_script(scripts / "pumice", scripts / "python")
    variables = {"PUMICE_CACHE_DIR": str(HOME / "kernels"), **made.variables()}
    prepend(variables, "PATH", scripts)
    command = ["python", "-m", "pytest", "-s", "tests/applications", *pytest_arguments]
    subprocess.run(command, env=variables, cwd=ROOT, check=True)


def test_installs(pytest_arguments: list[str]) -> None:
    """The caller's own variables: only the environment's driver and loader are to be found."""
    prefix = main_prefix()
    drivers = os.pathsep.join(map(str, prefix.glob("share/vulkan/icd.d/*.json")))
    variables = {**os.environ, "VK_ADD_DRIVER_FILES": drivers}
    command: list[str | Path] = [prefix / "bin/python", "-B", "-m", "pytest", "tests/install"]
    with tempfile.TemporaryDirectory() as folder:
        for loader in prefix.glob("lib/libvulkan.so.1"):
            Path(folder, loader.name).symlink_to(loader)
        prepend(variables, "LD_LIBRARY_PATH", Path(folder))
        subprocess.run([*command, *pytest_arguments], env=variables, cwd=ROOT, check=True)


def build_sanitized(name: str) -> Build:
    """The fuzzers share the address sanitizer's build."""
    if name == "address":
        return build_with_clang(
            name, f"{SANITIZERS[name]},fuzzer-no-link", {"PUMICE_FUZZERS": "ON"}
        )
    return build_with_clang(name, SANITIZERS[name], {})


def sanitize(sanitizers: list[str], gtest_arguments: list[str]) -> None:
    for name in sanitizers:
        say(f"libpumice's tests, with -fsanitize={SANITIZERS[name]}")
        variables = _variables(build_sanitized(name)) | UNVALIDATED
        # Drivers, and the devices that stay open until exit, would count as leaks.
        variables["ASAN_OPTIONS"] = "detect_leaks=0"
        variables["TSAN_OPTIONS"] = "ignore_noninstrumented_modules=1"
        run_core_tests(variables, gtest_arguments)
        run_without_driver(variables)
