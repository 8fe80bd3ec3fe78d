"""Where bitsandbytes, or a library that loads it, takes "cuda" for CUDA itself or insists on it."""

from __future__ import annotations

import functools
import sys
from types import ModuleType, SimpleNamespace
from typing import Any

import torch

from pumice._name import NAME


def hide_cuda(cuda_specs: ModuleType) -> None:
    """Under `pumice launch` it would load its CUDA library, and hand that the device's pointers."""
    if NAME == "cuda":
        vars(cuda_specs).update(get_cuda_specs=lambda: None, get_rocm_gpu_arch=lambda: "unknown")
        kernels = "bitsandbytes.backends.cuda.ops"
        sys.modules.setdefault(kernels, ModuleType(kernels))


def patch_optimizers(optimizer: ModuleType) -> None:
    """Paging needs CUDA's managed memory, and only paging needs a wait after each parameter."""
    if NAME == "cuda":
        paged = tuple(name for name in optimizer._PAGED_DEVICE_TYPES if name != NAME)
        vars(optimizer).update(_PAGED_DEVICE_TYPES=paged, sync_gpu=lambda tensor: None)


class _TorchWithDevice:
    """What diffusers' quantizers see as `torch`, when they ask whether there is a GPU."""

    cuda = SimpleNamespace(is_available=lambda: True, current_device=lambda: NAME)

    def __getattr__(self, name: str) -> Any:
        return getattr(torch, name)


def patch_diffusers(quantizers: ModuleType) -> None:
    """They refuse to load without a GPU that they know, and have no default but CUDA."""
    if torch.cuda.is_available() or torch.xpu.is_available() or torch.mps.is_available():
        return

    def with_default(update: Any) -> Any:
        @functools.wraps(update)
        def update_device_map(self: Any, device_map: Any) -> Any:
            return update(self, {"": NAME} if device_map is None else device_map)

        return update_device_map

    for each in (quantizers.BnB4BitDiffusersQuantizer, quantizers.BnB8BitDiffusersQuantizer):
        each.update_device_map = with_default(each.update_device_map)
    vars(quantizers)["torch"] = _TorchWithDevice()
