"""Gives a wheel its dependencies. One is the minor versions of PyTorch that it has adapters for.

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


def _torch_folders() -> list[str]:
    # -E looks past pip's build isolation, to the packages that Pumice will run with.
    found = (
        subprocess.run([sys.executable, *flags, "-c", FIND_TORCH], capture_output=True, text=True)
        for flags in (["-E"], [])
    )
    listed = os.environ.get("PUMICE_TORCH_DIR") or next(
        (done.stdout.strip() for done in found if done.returncode == 0), ""
    )
    return [folder for folder in listed.split(";") if folder]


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


def _requirement(versions: list[tuple[int, int]]) -> str:
    (major, first), (last_major, last) = versions[0], versions[-1]
    if len(versions) == 1:
        return f"torch=={major}.{first}.*"
    gaps = (f",!={major}.{n}.*" for n in range(first, last) if (major, n) not in versions)
    return f"torch>={major}.{first},<{last_major}.{last + 1}{''.join(gaps)}"


def get_requires_for_dynamic_metadata(settings: Mapping[str, Any]) -> list[str]:
    return [] if _torch_folders() else [_any_supported()]


def dynamic_metadata(settings: Mapping[str, Any], project: Mapping[str, Any]) -> dict[str, Any]:
    return {"dependencies": [_requirement(sorted(map(_minor_version, _torch_folders()))), *OTHERS]}


def dynamic_wheel(settings: Mapping[str, Any]) -> dict[str, bool]:
    return {"dependencies": True}
