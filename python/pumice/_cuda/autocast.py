"""Autocast's older functions, which take no device and mean CUDA's type."""

from __future__ import annotations

import functools
from typing import Any

import torch


def install() -> None:
    set_enabled: Any = torch.set_autocast_enabled
    construct = torch.autocast.__init__

    # The getter stays native, for Dynamo and TorchScript. No tensor obeys the flag that it reads.
    def set_autocast_enabled(*args: Any) -> None:
        if args[:-1] in ((), ("cuda",)):
            set_enabled(args[-1])
            set_enabled("cuda", args[-1])
        else:
            set_enabled(*args)

    @functools.wraps(construct)
    def either_name(self: Any, device_type: str, *args: Any, **kwargs: Any) -> None:
        construct(self, "cuda" if device_type == "vulkan" else device_type, *args, **kwargs)

    vars(torch).update(
        set_autocast_enabled=set_autocast_enabled,
        get_autocast_gpu_dtype=lambda: torch.get_autocast_dtype("cuda"),
        set_autocast_gpu_dtype=lambda dtype: torch.set_autocast_dtype("cuda", dtype),
    )
    setattr(torch.autocast, "__init__", either_name)  # noqa: B010
