"""diffusers lists the names that a pipeline's `device_map` may have as it is imported."""

from __future__ import annotations

from types import ModuleType


def patch(pipeline_utils: ModuleType) -> None:
    if "vulkan" not in pipeline_utils.SUPPORTED_DEVICE_MAP:
        pipeline_utils.SUPPORTED_DEVICE_MAP.append("vulkan")
