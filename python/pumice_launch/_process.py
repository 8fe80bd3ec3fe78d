"""How a launch reaches a Python process and its children: through their environment.

At start-up `_startup/sitecustomize.py` calls `begin`. `import torch` then loads Pumice, through
PyTorch's entry point for back ends. So a program can still set up its environment before PyTorch.
"""

from __future__ import annotations

import functools
import os
import zlib
from collections.abc import Mapping, MutableMapping
from pathlib import Path

# The number of the process that the user launched.
_LAUNCHED = "PUMICE_LAUNCHED_PID"
_DEVICE_COUNT = "PUMICE_LAUNCHED_DEVICES"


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
    if variables.get("CUDA_VISIBLE_DEVICES", "").strip(" '\"") in ("", "-1"):
        variables.pop("CUDA_VISIBLE_DEVICES", None)


def _choice_of_devices() -> str:
    names = sorted(name for name in os.environ if name.startswith(("VK_", "CUDA_VISIBLE_DEVICES")))
    return str(zlib.crc32(ascii([(name, os.environ[name]) for name in names]).encode()))


def keep_device_count(count: int) -> None:
    os.environ[_DEVICE_COUNT] = f"{_choice_of_devices()}:{count}"


def kept_device_count() -> int | None:
    """Programs count their devices and then fork, so counting must not start Vulkan."""
    choice, _, count = os.environ.get(_DEVICE_COUNT, "").partition(":")
    return int(count) if choice == _choice_of_devices() else None


def without_launch(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if name != _LAUNCHED}


@functools.cache
def begin() -> None:
    from pumice_launch import _absent, _report

    _absent.hide_cuda_packages()
    _report.arrange(is_the_program=os.environ[_LAUNCHED] == str(os.getpid()))
