"""Which devices there are, and which is current."""

from __future__ import annotations

from dataclasses import dataclass

import torch

from pumice import _C
from pumice._name import NAME, names_the_device

DeviceLike = torch.device | str | int | None


@dataclass(frozen=True)
class DeviceProperties:
    name: str
    kind: str  # discrete, integrated, virtual, other or software
    driver: str
    vulkan_version: str
    total_memory: int
    multi_processor_count: int  # an estimate where the driver does not say
    warp_size: int
    shared_memory_per_block: int
    float64: bool
    matrix_tiers: dict[str, str]  # by dtype: fma or cooperative_matrix


def index_of(device: DeviceLike) -> int:
    """The number of a device. None and plain "vulkan" mean the current one."""
    if isinstance(device, int):
        return device
    chosen = torch.device(NAME if device is None else device)
    if not names_the_device(chosen):
        raise ValueError(f"Expected a {NAME} device, but got: {chosen}")
    return current_device() if chosen.index is None else chosen.index


def existing_index(device: DeviceLike) -> int:
    index = index_of(device)
    _C.check_device(index)
    return index


def device_count() -> int:
    return _C.device_count()


def is_available() -> bool:
    return device_count() > 0


def is_initialized() -> bool:
    """Whether the current device has been opened."""
    return _C.is_open(current_device())


def is_bf16_supported(including_emulation: bool = True) -> bool:
    return True


def get_amp_supported_dtype() -> list[torch.dtype]:
    return [torch.float16, torch.bfloat16]


def current_device() -> int:
    return _C.current_device()


def set_device(device: DeviceLike) -> None:
    """A negative number changes nothing."""
    if (index := index_of(device)) >= 0:
        _C.set_device(index)


class device:
    """A context in which another device is current. A negative number changes nothing."""

    def __init__(self, device: DeviceLike) -> None:
        self._index = index_of(device)

    def __enter__(self) -> None:
        self._previous = current_device()
        set_device(self._index)

    def __exit__(self, *exception: object) -> None:
        if self._index >= 0:
            set_device(self._previous)


def get_device_properties(device: DeviceLike = None) -> DeviceProperties:
    index = existing_index(device)
    fields = _C.devices()[index]
    del fields["unusable_because"], fields["limits"]
    return DeviceProperties(**fields)


def get_device_name(device: DeviceLike = None) -> str:
    return get_device_properties(device).name


def synchronize(device: DeviceLike = None) -> None:
    """Waits for the work queued on a device, and raises any error that it met."""
    _C.synchronize(existing_index(device))
