"""`torch.vulkan`: the part of `torch.cuda` that makes sense for a Vulkan device."""

from __future__ import annotations

import torch

from pumice import _C
from pumice._vulkan.devices import (
    DeviceLike,
    DeviceProperties,
    current_device,
    device,
    device_count,
    get_amp_supported_dtype,
    get_device_name,
    get_device_properties,
    index_of,
    is_available,
    is_bf16_supported,
    is_initialized,
    set_device,
    synchronize,
)
from pumice._vulkan.memory import (
    empty_cache,
    max_memory_allocated,
    max_memory_reserved,
    mem_get_info,
    memory_allocated,
    memory_reserved,
    memory_stats,
    reset_accumulated_memory_stats,
    reset_peak_memory_stats,
)
from pumice._vulkan.random import (
    get_rng_state,
    get_rng_state_all,
    initial_seed,
    manual_seed,
    manual_seed_all,
    seed,
    seed_all,
    set_rng_state,
    set_rng_state_all,
)

__all__ = [
    "DeviceProperties",
    "Event",
    "current_device",
    "current_stream",
    "device",
    "device_count",
    "empty_cache",
    "get_amp_supported_dtype",
    "get_device_name",
    "get_device_properties",
    "get_rng_state",
    "get_rng_state_all",
    "initial_seed",
    "is_available",
    "is_bf16_supported",
    "is_initialized",
    "manual_seed",
    "manual_seed_all",
    "max_memory_allocated",
    "max_memory_reserved",
    "mem_get_info",
    "memory_allocated",
    "memory_reserved",
    "memory_stats",
    "reset_accumulated_memory_stats",
    "reset_peak_memory_stats",
    "seed",
    "seed_all",
    "set_device",
    "set_rng_state",
    "set_rng_state_all",
    "synchronize",
]

# PyTorch looks for these two. Without the first, checkpointing would not replay random draws.
_initialized = True
_is_in_bad_fork = _C.is_forked_child


class Event:
    """A point in a device's stream, to wait for or to time."""

    # A plain torch.Event, because PyTorch refuses a subclass as the argument of elapsed_time.
    def __new__(cls, enable_timing: bool = False, blocking: bool = False) -> torch.Event:  # type: ignore[misc]
        return torch.Event("vulkan", enable_timing=enable_timing, blocking=blocking)


def current_stream(device: DeviceLike = None) -> torch.Stream:
    """The device's only stream."""
    return torch.accelerator.current_stream(index_of(device))
