"""`pumice launch` from within a program, such as a notebook. Importing this loads no PyTorch."""

from __future__ import annotations

import os
import sys

from pumice_launch import _process

__all__ = ["launch"]


def launch() -> None:
    """From here on, CUDA means the Vulkan device, in this process and in those that it starts.

    It must come before `import pumice`, and should come before any library but PyTorch itself.
    Raises RuntimeError if there is no device.
    """
    if _process.is_launched():
        return
    if "pumice" in sys.modules:
        raise RuntimeError(
            "launch() must come before `import pumice`, which has already named the device "
            '"vulkan"; in a notebook, restart the kernel'
        )
    _process.mark_as_launched(os.environ)
    _process.begin()
    from pumice._cli.launch import announce_devices

    announce_devices()
