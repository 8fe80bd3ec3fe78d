"""nn.DataParallel takes any accelerator for CUDA. Here it only calls its module, as on MPS."""

from __future__ import annotations

from types import ModuleType


def patch(data_parallel: ModuleType) -> None:
    find_device_type = data_parallel._get_available_device_type

    def other_than_vulkan() -> str | None:
        found: str | None = find_device_type()
        return None if found == "vulkan" else found

    vars(data_parallel)["_get_available_device_type"] = other_than_vulkan
