"""Gives a wheel its dependencies. One is the minor version of the PyTorch that it is built against.

These are scikit-build-core's hooks. They look where cmake/FindPyTorch.cmake does.
"""

from __future__ import annotations

import os
import re
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

OLDEST = (2, 11)
OTHERS = ["wrapt>=1.14"]
FIND_TORCH = "import importlib.util as u; print(*u.find_spec('torch').submodule_search_locations)"


def _torch_folder() -> str:
    """Empty if there is none."""
    # -E looks past pip's build isolation, to the packages that Pumice will run with.
    found = (
        subprocess.run([sys.executable, *flags, "-c", FIND_TORCH], capture_output=True, text=True)
        for flags in (["-E"], [])
    )
    return os.environ.get("PUMICE_TORCH_DIR") or next(
        (done.stdout.strip() for done in found if done.returncode == 0), ""
    )


def _minor_version(folder: str) -> tuple[int, int]:
    file = Path(folder, "version.py")
    stated = re.search(r"__version__ = .(\d+)\.(\d+)", file.read_text())
    if stated is None:
        raise RuntimeError(f"{file} does not give PyTorch's version")
    if (version := (int(stated[1]), int(stated[2]))) < OLDEST:
        raise RuntimeError(f"Pumice needs {_any_supported()}, and {folder} is older")
    return version


def _any_supported() -> str:
    return "torch>={}.{}".format(*OLDEST)


def get_requires_for_dynamic_metadata(settings: Mapping[str, Any]) -> list[str]:
    return [] if _torch_folder() else [_any_supported()]


def dynamic_metadata(settings: Mapping[str, Any], project: Mapping[str, Any]) -> dict[str, Any]:
    return {"dependencies": ["torch=={}.{}.*".format(*_minor_version(_torch_folder())), *OTHERS]}


def dynamic_wheel(settings: Mapping[str, Any]) -> dict[str, bool]:
    return {"dependencies": True}
