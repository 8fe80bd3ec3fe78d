"""Builds wheels as pip does for a user: manylinux ones where there is a toolchain for that."""

from __future__ import annotations

import os
import shutil
import tempfile
from pathlib import Path

from tools.dev.build import ccache_variables, folder_for, unpacked_torch
from tools.dev.environment import ROOT, locked, main_prefix, run_quietly, say
from tools.dev.manylinux import toolchain

# They come with PyTorch, which is imported first.
TORCH_LIBRARIES = ["libtorch_cpu.so", "libc10.so"]


def _link_sources(folder: Path) -> None:
    """CMake builds in `folder`/build, so ccache sees the same paths as in any other checkout's."""
    folder.mkdir(exist_ok=True)
    for source in ROOT.iterdir():
        link = folder / source.name
        if source.name != "build" and not link.is_symlink():
            link.symlink_to(source)


def _pip_wheel(prefix: Path, arguments: list[str | Path], variables: dict[str, str]) -> None:
    run_quietly([prefix / "bin/python", "-m", "pip", "wheel", "--no-deps", *arguments], variables)


def _build_manylinux(arguments: list[str | Path], variables: dict[str, str], output: Path) -> None:
    prefix, cmake_file = toolchain.provide_toolchain()
    variables = {**variables, **toolchain.variables()}
    licenses = f"-Ccmake.define.PUMICE_LICENSES={cmake_file.with_name('licenses')}"
    with tempfile.TemporaryDirectory() as scratch:
        options = ["--no-build-isolation", licenses, "--wheel-dir", scratch]
        _pip_wheel(prefix, [*arguments, *options], variables)
        repair = ["auditwheel", "repair", "--only-plat", "--plat", toolchain.TAG]
        repair += [f"--exclude={name}" for name in TORCH_LIBRARIES]
        run_quietly([*repair, "--wheel-dir", output, *Path(scratch).glob("*.whl")], variables)


def _build(project: Path, name: str, torch_folders: list[Path]) -> Path:
    prefix = main_prefix()
    folder = folder_for(prefix, "wheel" if project == ROOT else f"wheel-{project.name}")
    output = ROOT / "dist" / name
    torch = ";".join(map(str, torch_folders))
    # The caller's own variables, so that the environment's libraries stay out of sight.
    variables = {**os.environ, **ccache_variables(folder), "PUMICE_TORCH_DIR": torch}
    arguments: list[str | Path] = [project, f"-Ccmake.define.PUMICE_TORCH_DIR={torch}"]
    arguments += [f"-Ccmake.source-dir={folder}", f"-Cbuild-dir={folder}/build"]
    say(f"building in {folder}")
    with locked(folder):
        _link_sources(folder)
        shutil.rmtree(output, ignore_errors=True)
        if toolchain.is_available():
            _build_manylinux(arguments, variables, output)
        else:
            _pip_wheel(prefix, [*arguments, "--wheel-dir", output], variables)
    return next(output.glob("*.whl"))


def build_wheel(torch_versions: list[str]) -> Path:
    folders = [unpacked_torch(main_prefix(), version) for version in torch_versions]
    return _build(ROOT, "-".join(["torch", *torch_versions]), folders)


def build_runtime_wheel() -> Path:
    return _build(ROOT / "runtime", "runtime", [])
