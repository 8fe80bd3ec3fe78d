"""`torch.cuda`, changed in place. Functions that are built on these stay as they are."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import torch

from pumice import _C, _vulkan
from pumice._vulkan.devices import DeviceLike, existing_index
from pumice_launch import _process, _report

# The first with bfloat16. A later one would send programs looking for float8 arithmetic.
CAPABILITY = (8, 0)

_WITHOUT_EFFECT = (
    "ipc_collect",
    "set_sync_debug_mode",
    "_sleep",
    "memory._set_allocator_settings",
    "profiler.start",
    "profiler.stop",
    "nvtx.mark",
    "nvtx.range_push",
    "nvtx.range_pop",
    "nvtx.range_start",
    "nvtx.range_end",
)
_WITHOUT_MEANING = (
    "clock_rate",
    "cudart",
    "current_blas_handle",
    "memory_snapshot",
    "memory_usage",
    "power_draw",
    "temperature",
    "utilization",
    "memory._dump_snapshot",
    "memory._record_memory_history",
)
_CLASSES_WITHOUT_MEANING = ("CUDAPluggableAllocator", "ExternalStream", "MemPool")


@dataclasses.dataclass(frozen=True)
class DeviceProperties(_vulkan.DeviceProperties):
    is_integrated: bool
    gcnArchName: str
    major: int = CAPABILITY[0]
    minor: int = CAPABILITY[1]
    is_multi_gpu_board: bool = False


def get_device_properties(device: DeviceLike = None) -> DeviceProperties:
    ours = _vulkan.get_device_properties(device)
    is_integrated = ours.kind == "integrated"
    return DeviceProperties(**vars(ours), is_integrated=is_integrated, gcnArchName=ours.name)


class Event(_vulkan.Event, torch.Event):
    """Dynamo follows an event only if its class has that base."""

    def __new__(  # type: ignore[misc]
        cls,
        enable_timing: bool = False,
        blocking: bool = False,
        interprocess: bool = False,
        external: bool = False,
    ) -> torch.Event:
        if interprocess:
            _refusal("Event(interprocess=True)")()
        return super().__new__(cls, enable_timing, blocking)


class _DefaultGenerators(Sequence[torch.Generator]):
    """Not a tuple, because the program may yet set CUDA_VISIBLE_DEVICES."""

    def __len__(self) -> int:
        return device_count()

    def __getitem__(self, index: Any) -> Any:
        return tuple(map(torch.ops.pumice.default_generator, range(len(self))))[index]


def device_count() -> int:
    """Starts Vulkan only if it must."""
    return _process.kept_device_count() or _vulkan.device_count()


def _lazy_init() -> None:
    """PyTorch calls this before it first uses the device."""
    _C.check_device(_C.current_device())
    _report.note_start()


def _exchange_device(index: int) -> int:
    if index < 0:
        return -1
    previous = _C.current_device()
    _C.set_device(index)
    return previous


def _memory_stats(device: DeviceLike = None) -> dict[str, Any]:
    return torch._C._accelerator_getDeviceStats(existing_index(device))


def _device_memory_used(device: DeviceLike = None) -> int:
    free, total = _vulkan.mem_get_info(device)
    return total - free


def _refusal(name: str) -> Callable[..., NoReturn]:
    def refuse(*args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(
            f"torch.cuda.{name} needs CUDA itself, and `pumice launch` runs this program on Vulkan"
        )

    return refuse


def _replace(path: str, new: Any) -> None:
    """In `torch.cuda`, and in the submodule that defines it."""
    submodule, _, name = path.rpartition(".")
    if submodule:
        setattr(getattr(torch.cuda, submodule), name, new)
        return
    for owner in (torch.cuda.graphs, torch.cuda.memory, torch.cuda.random, torch.cuda.streams):
        if name in vars(owner):
            setattr(owner, name, new)
    setattr(torch.cuda, name, new)


def install() -> None:
    # PyTorch's own context managers work once the functions beneath them do.
    shared = set(_vulkan.__all__) - {"DeviceProperties", "VulkanGraph", "device", "stream"}
    shared -= {"compile_shader", "shader_op"}  # which CUDA lacks
    replacements = {name: getattr(_vulkan, name) for name in shared} | {
        "CUDAGraph": _vulkan.VulkanGraph,
        "Event": Event,
        "can_device_access_peer": lambda device, peer_device: False,
        "default_generators": _DefaultGenerators(),
        "device_count": device_count,
        "device_memory_used": _device_memory_used,
        "get_allocator_backend": lambda: "native",
        "get_arch_list": lambda: ["sm_{}{}".format(*CAPABILITY)],
        "get_device_properties": get_device_properties,
        "get_sync_debug_mode": lambda: 0,
        "is_available": lambda: device_count() > 0,
        # The same results, without the graph.
        "make_graphed_callables": lambda callables, *args, **kwargs: callables,
        "memory_stats_as_nested_dict": _memory_stats,
        "nccl.is_available": lambda tensors: False,
        "nccl.version": lambda: (0, 0, 0),
        "_exchange_device": _exchange_device,
        "_initialized": True,
        "_is_in_bad_fork": _C.is_forked_child,
        "_lazy_call": lambda callable, **kwargs: callable(),
        "_lazy_init": _lazy_init,
        # Dynamo knows each of these by its identity.
        "_maybe_exchange_device": lambda index: _exchange_device(index),
    }
    replacements |= {name: lambda *args, **kwargs: 0 for name in _WITHOUT_EFFECT}
    replacements |= {name: _refusal(name) for name in _WITHOUT_MEANING}
    for path, new in replacements.items():
        _replace(path, new)
    for name in _CLASSES_WITHOUT_MEANING:
        getattr(torch.cuda, name).__new__ = _refusal(name)
