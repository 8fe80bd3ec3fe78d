"""`torch.vulkan`: the part of `torch.cuda` that makes sense for a Vulkan device."""

from __future__ import annotations

from pumice import _C
from pumice._vulkan.devices import (
    DeviceProperties,
    current_device,
    device,
    device_count,
    get_amp_supported_dtype,
    get_device_name,
    get_device_properties,
    is_available,
    is_bf16_supported,
    is_initialized,
    set_device,
    synchronize,
)
from pumice._vulkan.graphs import VulkanGraph, graph, graph_pool_handle, is_current_stream_capturing
from pumice._vulkan.memory import (
    empty_cache,
    get_per_process_memory_fraction,
    max_memory_allocated,
    max_memory_reserved,
    mem_get_info,
    memory_allocated,
    memory_reserved,
    memory_stats,
    reset_accumulated_memory_stats,
    reset_peak_memory_stats,
    set_per_process_memory_fraction,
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
from pumice._vulkan.shaders import compile_shader, shader_op
from pumice._vulkan.streams import Event, Stream, current_stream, default_stream, set_stream, stream

__all__ = [
    "DeviceProperties",
    "Event",
    "Stream",
    "VulkanGraph",
    "compile_shader",
    "current_device",
    "current_stream",
    "default_stream",
    "device",
    "device_count",
    "empty_cache",
    "get_amp_supported_dtype",
    "get_device_name",
    "get_device_properties",
    "get_per_process_memory_fraction",
    "get_rng_state",
    "get_rng_state_all",
    "graph",
    "graph_pool_handle",
    "initial_seed",
    "is_available",
    "is_bf16_supported",
    "is_current_stream_capturing",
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
    "set_per_process_memory_fraction",
    "set_rng_state",
    "set_rng_state_all",
    "set_stream",
    "shader_op",
    "stream",
    "synchronize",
]

# PyTorch looks for these two. Without the first, checkpointing would not replay random draws.
_initialized = True
_is_in_bad_fork = _C.is_forked_child


def _lazy_init() -> None:
    """PyTorch 2.11's torch.accelerator.synchronize does nothing until it has called this."""
