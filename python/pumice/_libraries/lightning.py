"""`accelerator="vulkan"`, for Lightning's Trainer and for Fabric.

Their registry takes the class. But their connectors then choose the CPU as its device, and CUDA for
its autocast, and their DDP strategies make a CUDA stream if they are given device numbers.
"""

from __future__ import annotations

import functools
import importlib
from types import ModuleType
from typing import Any

import torch
import wrapt

from pumice import _vulkan
from pumice._name import NAME
from pumice._vulkan.devices import existing_index

Arguments = tuple[Any, ...]


class _Vulkan:
    def setup_device(self, device: torch.device) -> None:
        _vulkan.set_device(device)

    def teardown(self) -> None:
        _vulkan.empty_cache()

    def get_device_stats(self, device: torch.device) -> dict[str, int]:
        return _vulkan.memory_stats(device)

    @staticmethod
    def name() -> str:
        return "vulkan"

    @staticmethod
    def is_available() -> bool:
        return _vulkan.is_available()

    @staticmethod
    def auto_device_count() -> int:
        """The others may be integrated or software devices, which would hold the first back."""
        return 1

    @staticmethod
    def parse_devices(devices: Any) -> list[int]:
        """A count, -1 for all, or a list; as numbers or as text."""
        if isinstance(devices, str) and "," in devices:
            devices = [each for each in devices.split(",") if each.strip()]
        elif isinstance(devices, str | int):
            devices = range(_vulkan.device_count() if int(devices) == -1 else int(devices))
        return [existing_index(int(each)) for each in devices]

    @staticmethod
    def get_parallel_devices(devices: list[int]) -> list[torch.device]:
        return [torch.device(NAME, index) for index in devices]

    def __reduce__(self) -> Any:
        return _accelerator_of, (type(self).__bases__[1],)


@functools.cache
def _accelerator_class(base: type) -> type:
    return type("VulkanAccelerator", (_Vulkan, base), {})


def _accelerator_of(base: type) -> Any:
    return _accelerator_class(base)()


def _choose_strategy(choose: Any, connector: Any, args: Arguments, kwargs: dict[str, Any]) -> Any:
    strategy = choose(*args, **kwargs)
    if isinstance(connector.accelerator, _Vulkan) and not isinstance(strategy, str):
        return type(strategy)(device=connector._parallel_devices[0])
    return strategy


def _choose_precision(choose: Any, connector: Any, args: Arguments, kwargs: dict[str, Any]) -> Any:
    if not isinstance(connector.accelerator, _Vulkan):
        return choose(*args, **kwargs)
    names = vars(connector)
    precision = names.get("_precision_flag") or names["_precision_input"]
    plugin = names.get("_precision_plugin_flag") or names.get("_precision_instance")
    if plugin or not precision.endswith("-mixed"):
        return choose(*args, **kwargs)
    return importlib.import_module(type(connector).__module__).MixedPrecision(precision, NAME)


def _ddp_device_ids(find: Any, strategy: Any, args: Arguments, kwargs: dict[str, Any]) -> Any:
    return None if strategy.root_device.type == "vulkan" else find(*args, **kwargs)


def _patch(module: ModuleType, connector: type, registry: Any, device_ids_method: str) -> None:
    wrapt.wrap_function_wrapper(connector, "_choose_strategy", _choose_strategy)
    wrapt.wrap_function_wrapper(connector, "_check_and_init_precision", _choose_precision)
    ddp = importlib.import_module(module.Strategy.__module__.rpartition(".")[0]).DDPStrategy
    wrapt.wrap_function_wrapper(ddp, device_ids_method, _ddp_device_ids)
    ours, register = _accelerator_class(module.Accelerator), registry.register

    # A program may have a class of its own for this name.
    def giving_way(name: str, *args: Any, **kwargs: Any) -> Any:
        if name in registry and registry[name]["accelerator"] is ours:
            del registry[name]
        return register(name, *args, **kwargs)

    if "vulkan" not in registry:
        register("vulkan", ours, "Vulkan GPUs")
        registry.register = giving_way


def patch_trainer(module: ModuleType) -> None:
    registry = module.AcceleratorRegistry
    _patch(module, module._AcceleratorConnector, registry, "determine_ddp_device_ids")


def patch_fabric(module: ModuleType) -> None:
    _patch(module, module._Connector, module.ACCELERATOR_REGISTRY, "_determine_ddp_device_ids")
