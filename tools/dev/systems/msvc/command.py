"""Builds the wheel's DLLs with MSVC's options and ABI, and checks their imports. They never run."""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from tools.dev.build import Build, build
from tools.dev.environment import (
    HOME,
    ROOT,
    activated,
    conda_client,
    locked,
    main_prefix,
    provide,
    run_quietly,
    say,
)
from tools.dev.systems import windows
from tools.dev.systems.cross import HEADER_PACKAGES, require
from tools.dev.systems.msvc import symbols
from tools.packaging import torch_releases

HERE = Path(__file__).parent
PACKAGES = ["clang-22", "lld=22", "llvm-tools-22", "glslang=16", *HEADER_PACKAGES]
MINGW = Path("/usr", windows.TARGET)
LINKER_FLAGS = "/manifest:no /nodefaultlib /force:unresolved"


def _provide_python() -> Path:
    folder = HOME / "windows-python"
    with locked(folder), tempfile.TemporaryDirectory(dir=HOME) as scratch:
        if not folder.exists():
            say(f"unpacking Python for Windows in {folder} (once)")
            create = [f"{conda_client()}", "create", "--yes", "--prefix", f"{scratch}/python"]
            source = ["--override-channels", "--channel", "conda-forge", "--platform", "win-64"]
            run_quietly([*create, *source, "python=3.12"])
            Path(scratch, "python").rename(folder)
    return folder


def _provide_torch(version: str) -> Path:
    folder = HOME / "windows-torch" / version
    with locked(folder):
        if not folder.exists():
            say(f"downloading PyTorch {version} for Windows")
            python = main_prefix() / "bin/python"
            torch_releases.unpack(python, version, folder, "--platform=win_amd64")
    return folder


def _minor(version: str) -> str:
    return version.rpartition(".")[0]


def _suffix(version: str) -> str:
    return "_" + _minor(version).replace(".", "_")


def _build(llvm: Path, versions: list[str]) -> Build:
    python, served = _provide_python(), torch_releases.VERSIONS
    if not (llvm / "bin/clang-cl").exists():
        (llvm / "bin/clang-cl").symlink_to("clang-22")
    options: dict[str, str | Path] = {
        "CMAKE_TOOLCHAIN_FILE": HERE / "toolchain.cmake",
        "CMAKE_PROJECT_pumice_INCLUDE": HERE / "stand_ins.cmake",
        "LLVM_FOLDER": llvm / "bin",
        "CMAKE_PREFIX_PATH": llvm,
        # With nothing inlined, every member of an imported class that is used is imported.
        "CMAKE_CXX_FLAGS_RELEASE": "/Od /DNDEBUG",
        **{f"CMAKE_{kind}_LINKER_FLAGS": LINKER_FLAGS for kind in ("EXE", "SHARED", "MODULE")},
        "SKBUILD": "ON",
        "PUMICE_TESTS": "OFF",
        "PUMICE_TORCH_DIR": ";".join(str(_provide_torch(version)) for version in served),
        "Python_INCLUDE_DIR": python / "include",
        "Python_LIBRARY": python / "libs/python312.lib",
        "PYBIND11_USE_CROSSCOMPILING": "ON",
        "PYTHON_MODULE_EXTENSION": ".pyd",
        "ZLIB_INCLUDE_DIR": MINGW / "include",
        "ZLIB_LIBRARY": MINGW / "lib/libz.a",
    }
    targets = ["pumice-run", *(f"_C{_suffix(version)}" for version in versions)]
    return build(main_prefix(), f"msvc-{served[0]}-{served[-1]}", options, targets)


def _check_imports(llvm: Path, made: Build, target: str, libraries: list[Path]) -> bool:
    nm = llvm / "bin/llvm-nm-22"
    objects = list(made.folder.glob(f"CMakeFiles/{target}.dir/**/*.obj"))
    defined = symbols.read(nm, objects, defined=True)
    needed = symbols.checked(symbols.read(nm, objects, defined=False) - defined)
    missing = sorted(needed - symbols.read(nm, libraries, defined=True))
    say(f"{target}: {len(needed) - len(missing)} of {len(needed)} imports are exported")
    if missing:
        names = [name.removeprefix("__imp_") for name in missing]
        subprocess.run([llvm / "bin/llvm-undname-22", *names], check=False)
    return bool(needed) and not missing


def _check_dlls(versions: list[str]) -> bool:
    llvm = provide("clang-cl", PACKAGES, [], [])
    made = _build(llvm, versions)
    core = made.folder / "pumice.lib"
    libraries = {"pumice_cli": [core], "pumice-run": [core, made.folder / "pumice_cli.lib"]}
    for version in versions:
        torch = list(_provide_torch(version).glob("lib/*.lib"))
        adapter = made.folder / f"torch-{_minor(version)}/pumice_torch.lib"
        python = _provide_python() / "libs/python312.lib"
        libraries[f"pumice_torch{_suffix(version)}"] = [core, *torch]
        libraries[f"_C{_suffix(version)}"] = [core, adapter, python]
    verdicts = [_check_imports(llvm, made, *each) for each in libraries.items()]
    return all(verdicts)


def _check_python() -> None:
    say("mypy, for Windows")
    mypy = ["mypy", "--platform=win32", f"--cache-dir={HOME}/mypy-win32", "python"]
    subprocess.run(mypy, cwd=ROOT, env=activated(main_prefix()), check=True)
    with windows.running_wine() as wine:
        tests = [str(_provide_python() / "python.exe"), "-B", "tests/windows/python_packages.py"]
        subprocess.run([*wine, *tests], cwd=ROOT, check=True)


def msvc(words: list[str]) -> None:
    served = torch_releases.VERSIONS
    parser = argparse.ArgumentParser(prog="./dev msvc", description=__doc__)
    parser.add_argument(
        "--torch", nargs="+", choices=served, default=served[-1:], help="by default the newest"
    )
    parser.add_argument("--only", choices=("dlls", "python"), help="by default, both")
    options = parser.parse_args(words)
    if not conda_client():
        sys.exit("dev: msvc takes Clang and Python from conda-forge, and needs micromamba or conda")
    if options.only != "python":
        require([f"{windows.TARGET}-g++-posix"], "g++-mingw-w64-x86-64-posix libz-mingw-w64-dev")
        if not _check_dlls(options.torch):
            sys.exit(1)
    if options.only != "dlls":
        require(["wine", "Xvfb"], "wine wine64 xvfb")
        _check_python()
