"""The Python half of registering the device. Loading `pumice._C` does the C++ half."""

from __future__ import annotations

import warnings
from types import ModuleType
from typing import Any

import torch

from pumice._name import NAME


def _device(device: torch.device | str | int | None) -> torch.device:
    chosen = torch.device(NAME, device) if isinstance(device, int) else device
    chosen = torch.device(NAME if chosen is None else chosen)
    if chosen.type not in (NAME, "vulkan"):
        raise RuntimeError(f"Invalid device, must be a {NAME} device: {chosen}")
    return torch.device(NAME, chosen.index)


def _tensor_vulkan(
    self: torch.Tensor,
    device: torch.device | str | int | None = None,
    non_blocking: bool = False,
    memory_format: torch.memory_format = torch.preserve_format,
) -> torch.Tensor:
    """A copy of this tensor on a Vulkan device, or the tensor itself if it is there already."""
    return self.to(_device(device), non_blocking=non_blocking, memory_format=memory_format)


def _module_vulkan(
    self: torch.nn.Module, device: torch.device | str | int | None = None
) -> torch.nn.Module:
    """Moves all parameters and buffers to a Vulkan device."""
    return self.to(_device(device))


class _HostFormatter(torch._tensor_str._Formatter):
    """Chooses how to print a tensor from a copy of the few elements that are shown.

    On the device that would take a dozen kernels, float64, and several waits for each element.
    """

    def __init__(self, tensor: torch.Tensor) -> None:
        shown = tensor.detach().cpu() if tensor.device.type == NAME else tensor
        super().__init__(shown)  # type: ignore[no-untyped-call]


def _warn_of_other_accelerator() -> None:
    # Counting CUDA devices opens none of them.
    if torch.backends.cuda.is_built() and torch.cuda.device_count() > 0:
        warnings.warn(
            "importing pumice makes Vulkan this process's accelerator, so backward passes on CUDA "
            "will fail; use CUDA from another process",
            stacklevel=4,
        )


def explain_late_import() -> None:
    """Puts the cause in place of the assertion that a backward pass on the device will now fail."""
    run_backward = torch.autograd.graph._engine_run_backward

    def explained(*args: Any, **kwargs: Any) -> Any:
        try:
            return run_backward(*args, **kwargs)
        except RuntimeError as error:
            if "device_ready_queues_" not in str(error):
                raise
            raise RuntimeError(
                "A backward pass ran before `import pumice`, so autograd does not know the Vulkan "
                "device. Import pumice first."
            ) from None

    vars(torch.autograd)["_engine_run_backward"] = explained


def _take_vulkan_graphs_from_inductor() -> None:
    """Makes torch.compile work with no argument. Its public hook misses `mode=` and "inductor"."""
    compile_with_inductor: Any = torch._TorchCompileInductorWrapper.__call__

    def choose(self: Any, module: torch.fx.GraphModule, inputs: Any, **options: Any) -> Any:
        from pumice._graph.compile import backend, is_for_vulkan

        if is_for_vulkan(module, inputs):
            return backend(module, inputs, options=self.config)
        return compile_with_inductor(self, module, inputs, **options)

    setattr(torch._TorchCompileInductorWrapper, "__call__", choose)  # noqa: B010


def register(device_module: ModuleType) -> None:
    if NAME == "vulkan":
        torch.utils.backend_registration.rename_privateuse1_backend("vulkan")
        _warn_of_other_accelerator()
    torch._register_device_module("vulkan", device_module)
    for owner, name, value in (
        (torch._tensor_str, "_Formatter", _HostFormatter),
        # PyTorch cannot generate these, because its retired Vulkan back end holds two of the names.
        (torch.Tensor, "vulkan", _tensor_vulkan),
        (torch.Tensor, "is_vulkan", property(lambda self: self.device.type == NAME)),
        (torch.nn.Module, "vulkan", _module_vulkan),
        (torch, "is_vulkan_available", device_module.is_available),
    ):
        setattr(owner, name, value)
    _take_vulkan_graphs_from_inductor()
