"""Builds a checkout, outside it, into a folder that Python can import the package from."""

from __future__ import annotations

import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tools.dev.environment import (
    HOME,
    ROOT,
    activated,
    clang_prefix,
    locked,
    main_prefix,
    prepend,
    run_quietly,
    say,
)
from tools.packaging import torch_releases

Options = Mapping[str, str | Path]
CONSOLE_SCRIPT = "import sys\nfrom _pumice_launcher import main\nsys.exit(main())\n"
ENTRY_POINTS = """\
[torch.backends]
pumice = _pumice_launcher:autoload
[torch_dynamo_backends]
pumice = pumice._graph.compile:backend
"""


@dataclass
class Build:
    prefix: Path
    folder: Path

    @property
    def site(self) -> Path:
        return self.folder / "site"

    def variables(self) -> dict[str, str]:
        variables = activated(self.prefix)
        prepend(variables, "PYTHONPATH", self.site)
        prepend(variables, "PATH", self.folder / "bin")
        return variables


def unpacked_torch(prefix: Path, version: str) -> Path:
    folder = HOME / f"torch-{version}"
    with locked(folder):
        if not folder.exists():
            say(f"downloading PyTorch {version}")
            torch_releases.unpack(prefix / "bin/python", version, folder)
    return folder


def _cmake_options(prefix: Path, changes: Options) -> list[str]:
    python = prefix / "bin/python"
    options = {
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_EXPORT_COMPILE_COMMANDS": "ON",
        "CMAKE_PREFIX_PATH": prefix,
        "Python_EXECUTABLE": python,
        "pybind11_DIR": subprocess.check_output(
            [python, "-m", "pybind11", "--cmakedir"], text=True
        ),
        "PUMICE_TESTS": "ON",
    }
    if shutil.which("ccache", path=activated(prefix)["PATH"]):
        options["CMAKE_CXX_COMPILER_LAUNCHER"] = "ccache"
    # conda's libraries need its C++ runtime, which may be newer than the compiler's.
    linker_flags = f"-L{prefix}/lib -Wl,-rpath,{prefix}/lib"
    if "PUMICE_TORCH_DIR" in changes and sys.platform == "linux":
        # The wheel's CUDA libraries are absent here, and present wherever that PyTorch runs.
        linker_flags += " -Wl,--allow-shlib-undefined"
    for kind in ("EXE", "SHARED", "MODULE"):
        options[f"CMAKE_{kind}_LINKER_FLAGS"] = linker_flags
    return [f"-D{name}={str(value).strip()}" for name, value in {**options, **changes}.items()]


def write_console_script(path: Path, python: Path) -> None:
    path.write_text(f"#!{python}\n{CONSOLE_SCRIPT}")
    path.chmod(0o755)


def _link_python_sources(build: Build) -> None:
    """Links, not copies, so that an edit takes effect with no rebuild."""
    for stale in build.site.glob("*/*"):
        if stale.is_symlink() and not stale.exists():
            stale.unlink()
    for source in ROOT.glob("python/*/*"):
        link = build.site / source.relative_to(ROOT / "python")
        link.parent.mkdir(parents=True, exist_ok=True)
        if not link.exists():
            link.symlink_to(source)
    script = build.folder / "bin/pumice"
    script.parent.mkdir(exist_ok=True)
    if not script.exists():
        write_console_script(script, build.prefix / "bin/python")
    if not (runner := build.folder / "bin/pumice-run").is_symlink():
        runner.symlink_to(build.site / "pumice/pumice-run")


def _register_entry_points(build: Build) -> None:
    """As installing would, so that PyTorch finds the device and its compile back end."""
    folder = build.site / "pumice.dist-info"
    folder.mkdir(exist_ok=True)
    (folder / "METADATA").write_text("Name: pumice\nVersion: 0\n")
    (folder / "entry_points.txt").write_text(ENTRY_POINTS)


def build_for_torch(prefix: Path, version: str) -> Build:
    return build(prefix, f"torch-{version}", {"PUMICE_TORCH_DIR": unpacked_torch(prefix, version)})


def build_with_clang(variant: str, sanitizers: str, changes: Options) -> Build:
    """libpumice alone."""
    clang = clang_prefix() / "bin/clang++-22"
    options = {
        "CMAKE_CXX_COMPILER": str(clang) if clang.exists() else "clang++",
        "CMAKE_CXX_FLAGS_RELEASE": f"-O1 -g1 -fsanitize={sanitizers} -fno-sanitize-recover=all",
        "PUMICE_TORCH": "OFF",
    }
    return build(main_prefix(), variant, {**options, **changes})


def folder_for(prefix: Path, variant: str) -> Path:
    checkout = hashlib.sha256(f"{ROOT} {prefix}".encode()).hexdigest()[:8]
    return HOME / "build" / f"{checkout}-{variant}".rstrip("-")


def ccache_variables(base: Path) -> dict[str, str]:
    """Paths below `base` count as relative."""
    return {
        "CCACHE_DIR": os.environ.get("CCACHE_DIR") or str(HOME / "ccache"),
        "CCACHE_BASEDIR": str(base),
        "CCACHE_NOHASHDIR": "1",
        "CCACHE_SLOPPINESS": "pch_defines,time_macros,include_file_mtime,include_file_ctime",
    }


def build(
    prefix: Path, variant: str = "", changes: Options | None = None, targets: Sequence[str] = ()
) -> Build:
    """Each `variant` has a folder of its own, and `changes` to the usual options of CMake."""
    made = Build(prefix, folder_for(prefix, variant))
    variables = {**activated(prefix), **ccache_variables(made.folder)}
    with locked(made.folder):
        # Sources are named through a link beside the objects, so that ccache sees the same relative
        # paths from every checkout.
        source = made.folder / "source"
        made.folder.mkdir(exist_ok=True)
        if not source.is_symlink():
            source.symlink_to(ROOT)
        if not (made.folder / "build.ninja").exists():
            say(f"building in {made.folder}")
            options = _cmake_options(prefix, changes or {})
            run_quietly(["cmake", "-S", source, "-B", made.folder, "-GNinja", *options], variables)
        # Progress goes to standard error, which leaves the output of `./dev exec` to its command.
        progress = [] if sys.stderr.isatty() else ["--quiet"]
        ninja: list[str | Path] = ["ninja", "-C", made.folder, f"-j{_jobs()}", "-k0", *progress]
        subprocess.run([*ninja, *targets], env=variables, stdout=sys.stderr, check=True)
        # What an earlier commit built elsewhere could hide what this one builds.
        run_quietly(["ninja", "-C", made.folder, "-t", "cleandead"], variables)
        _link_python_sources(made)
        _register_entry_points(made)
    return made


def _jobs() -> int:
    return int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or os.cpu_count() or 1)
