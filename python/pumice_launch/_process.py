"""How a launch reaches a Python process and its children: through their environment.

At start-up `_startup/sitecustomize.py` calls `begin`. `import torch` then loads Pumice, through
PyTorch's entry point for back ends. So a program can still set up its environment before PyTorch.
"""

from __future__ import annotations

import functools
import os
from collections.abc import Mapping, MutableMapping
from pathlib import Path

# The number of the process that the user launched.
_LAUNCHED = "PUMICE_LAUNCHED_PID"


def is_launched() -> bool:
    return _LAUNCHED in os.environ


def mark_as_launched(variables: MutableMapping[str, str]) -> None:
    startup = str(Path(__file__).with_name("_startup"))
    paths = filter(None, (startup, variables.get("PYTHONPATH")))
    variables["PYTHONPATH"] = os.pathsep.join(paths)
    variables[_LAUNCHED] = str(os.getpid())
    variables["TORCH_DEVICE_BACKEND_AUTOLOAD"] = "1"
    variables.setdefault("USE_HUB_KERNELS", "0")  # Transformers would download CUDA's
    # That is how NVIDIA's users hide the real CUDA. It is not meant to hide the GPU from Pumice.
    if not variables.get("CUDA_VISIBLE_DEVICES", "").strip(" '\""):
        variables.pop("CUDA_VISIBLE_DEVICES", None)


def without_launch(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if name != _LAUNCHED}


@functools.cache
def begin() -> None:
    from pumice_launch import _absent, _report

    _absent.hide_cuda_packages()
    _report.arrange(is_the_program=os.environ[_LAUNCHED] == str(os.getpid()))
