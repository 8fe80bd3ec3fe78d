"""The development environment: conda-forge where a conda client exists, and otherwise a venv."""

from __future__ import annotations

import contextlib
import fcntl
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
HOME = Path(
    os.environ.get("PUMICE_DEV_HOME")
    or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "pumice-dev"
).expanduser()

TORCH_VERSION = "2.13.0"
CONDA_PACKAGES = [
    "python=3.12",
    "pip",
    f"pytorch={TORCH_VERSION}=cpu*",
    "torchvision=0.28.0=cpu*",
    "glslang=16",
    "libvulkan-headers",
    "libvulkan-loader",
    "vulkan-memory-allocator",
    "vulkan-validation-layers",
    "mesa-lavapipe=26",
    "nlohmann_json",
    "cli11",
    "gtest",
    "pybind11",
    "ccache",
    "cmake",
    "ninja",
]
# What stands in for those in a venv. CMake finds or fetches the native libraries.
VENV_PACKAGES = [f"torch=={TORCH_VERSION}", "torchvision==0.28.0", "pybind11", "cmake", "ninja"]
PYTHON_PACKAGES = [
    "accelerate",
    "bitsandbytes",
    "diffusers",
    "expecttest",
    "gguf",
    "hypothesis",
    "lightning",
    "mypy",
    "peft",
    "pytest",
    "pytest-xdist",
    "ruff",
    "scikit-image",
    "timm",
    "torchao",
    "transformers",
    "wrapt",
]
EXECUTORCH_VERSION = "1.5"
# conda-forge's clang cannot share an environment with its PyTorch.
CONDA_CLANG_PACKAGES = ["clang-tools=22", "clang-22"]
VENV_CLANG_PACKAGES = ["clang-format==22.*", "clang-tidy==22.*"]


def say(message: str) -> None:
    print(f"dev: {message}", file=sys.stderr, flush=True)


def run_quietly(
    command: Sequence[str | Path],
    variables: dict[str, str] | None = None,
    folder: Path | None = None,
) -> None:
    """Shows the command's output only if it fails."""
    done = subprocess.run(
        command,
        env=variables,
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    if done.returncode != 0:
        print(done.stdout, file=sys.stderr)
        done.check_returncode()


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keeps two runs of ./dev from changing `folder` at once."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_name(folder.name + ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def conda_client() -> str | None:
    return next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)


def provide(name: str, conda: list[str], venv: list[str], pip: list[str]) -> Path:
    """An environment with these packages, made again whenever the lists change."""
    client = conda_client()
    prefix = HOME / (name if client else f"{name}-venv")
    stamp = prefix / "pumice-packages.txt"
    wanted = "\n".join((conda if client else venv) + pip)
    with locked(prefix):
        if stamp.exists() and stamp.read_text() == wanted:
            return prefix
        say(f"creating {prefix} (once; this takes a few minutes)")
        shutil.rmtree(prefix, ignore_errors=True)
        if client:
            channel = ["--override-channels", "--channel", "conda-forge"]
            run_quietly([client, "create", "--yes", "--prefix", prefix, *channel, *conda])
        else:
            run_quietly([sys.executable, "-m", "venv", prefix])
            pip = venv + pip
        if pip:
            run_quietly([prefix / "bin" / "python", "-m", "pip", "install", *pip])
        stamp.write_text(wanted)
    return prefix


def main_prefix() -> Path:
    return provide("env", CONDA_PACKAGES, VENV_PACKAGES, PYTHON_PACKAGES)


def executorch_site(prefix: Path) -> Path:
    """A folder for PYTHONPATH, because ExecuTorch pins packages of its own."""
    site = HOME / f"executorch-{EXECUTORCH_VERSION}"
    with locked(site), tempfile.TemporaryDirectory(dir=HOME) as scratch:
        if not site.exists():
            say(f"installing ExecuTorch in {site}")
            pip: list[str | Path] = [prefix / "bin/python", "-m", "pip", "install"]
            run_quietly(
                [*pip, "--target", Path(scratch, "site"), f"executorch=={EXECUTORCH_VERSION}.*"]
            )
            Path(scratch, "site").rename(site)
    return site


def applications_prefix(prefix: Path, requirements: list[str]) -> Path:
    """A venv on top of `prefix`, for programs whose many packages the other tests do not need."""
    venv = HOME / "applications"
    with locked(venv):
        say(f"installing the programs' packages in {venv}")
        run_quietly([prefix / "bin/python", "-m", "venv", "--system-site-packages", venv])
        run_quietly([venv / "bin/python", "-m", "pip", "install", *requirements])
    return venv


def torch_prefix(prefix: Path, version: str) -> Path:
    """A venv with PyPI's PyTorch of this version, and the tests' packages that suit it."""
    venv = HOME / f"venv-torch-{version}"
    stamp = venv / "pumice-packages.txt"
    packages = [f"torch=={version}", "torchvision", *PYTHON_PACKAGES]
    with locked(venv):
        if not stamp.exists() or stamp.read_text().split() != packages:
            say(f"installing PyTorch {version} and the tests' packages in {venv}")
            run_quietly([prefix / "bin/python", "-m", "venv", venv])
            run_quietly([venv / "bin/python", "-m", "pip", "install", "--no-compile", *packages])
            stamp.write_text("\n".join(packages))
    return venv


def clang_prefix() -> Path:
    return provide("lint", CONDA_CLANG_PACKAGES, VENV_CLANG_PACKAGES, [])


def prepend(variables: dict[str, str], name: str, path: Path) -> None:
    variables[name] = os.pathsep.join(filter(None, (str(path), variables.get(name))))


def activated(prefix: Path) -> dict[str, str]:
    """The caller's variables, with the environment's programs, drivers and layers added."""
    variables = dict(os.environ)
    prepend(variables, "PATH", prefix / "bin")
    # Added to the system's drivers, so a real GPU is still found, and comes first.
    for driver in sorted(prefix.glob("share/vulkan/icd.d/*.json")):
        prepend(variables, "VK_ADD_DRIVER_FILES", driver)
    if (layers := prefix / "share/vulkan/explicit_layer.d").exists():
        prepend(variables, "VK_ADD_LAYER_PATH", layers)
    variables.setdefault("PYTHONPYCACHEPREFIX", str(HOME / "pycache"))
    variables.setdefault("HYPOTHESIS_STORAGE_DIRECTORY", str(HOME / "hypothesis"))
    return variables
