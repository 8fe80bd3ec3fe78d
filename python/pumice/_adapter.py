"""Chooses the adapter for the installed PyTorch, whose C++ interface changes each minor version."""

import os
import sys
from pathlib import Path

import torch

PREFIX = "torch-"


def folder_in(package: Path) -> Path:
    """The one that holds `_C` and libpumice_torch. Loading another's could crash."""
    running = ".".join(torch.__version__.split(".")[:2])
    if (folder := package / f"{PREFIX}{running}").is_dir():
        return folder
    served = [each.name.removeprefix(PREFIX) for each in package.glob(f"{PREFIX}*")]
    if not served:
        raise ImportError(
            f"{package} holds Pumice's sources, but nothing built; install it with pip"
        )
    served.sort(key=lambda version: [int(number) for number in version.split(".")])
    raise ImportError(
        f"this Pumice was built for PyTorch {', '.join(served)}, but PyTorch {torch.__version__} "
        f"is installed; install torch=={served[-1]}.*, or build Pumice for this PyTorch with "
        "`pip install --no-cache-dir --force-reinstall --no-deps .` in a checkout"
    )


def expose_libraries(package: Path) -> None:
    """Windows has no RPATH, and pumice.dll is not beside `_C`. PyTorch has loaded its own DLLs."""
    if sys.platform == "win32":
        os.add_dll_directory(str(package.absolute()))
