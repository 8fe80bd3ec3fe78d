"""Hands tensors to other libraries and processes, where PyTorch knows only its own devices."""

from __future__ import annotations

import functools
import pickle
import warnings
from multiprocessing.reduction import ForkingPickler
from typing import Any

import torch
from torch.multiprocessing.reductions import reduce_storage
from torch.utils.dlpack import DLDeviceType

from pumice._name import NAME


def _on_device(pickled: bytes, index: int) -> Any:
    return pickle.loads(pickled).untyped_storage().to(device=torch.device(NAME, index))


def _reduce_storage(storage: torch.UntypedStorage) -> Any:
    """The device's memory belongs to one process, so another gets a copy, by way of the host."""
    if storage.device.type != NAME:
        return reduce_storage(storage)
    warnings.warn(
        "a Vulkan tensor goes to another process as a copy, so neither sees the other's changes; "
        "to share memory, send tensor.cpu().share_memory_()",
        stacklevel=1,
    )
    # Shared memory would need this process to live until the other has opened it.
    host = torch.empty(0, dtype=torch.uint8, device="cpu").set_(storage.cpu())
    return _on_device, (pickle.dumps(host), storage.device.index)


def install() -> None:
    find_dlpack_device = torch.Tensor.__dlpack_device__
    swap_bytes: Any = torch.UntypedStorage.byteswap

    @functools.wraps(find_dlpack_device)
    def dlpack_device(self: torch.Tensor) -> Any:
        if self.device.type == NAME:
            return DLDeviceType.kDLExtDev, self.device.index
        return find_dlpack_device(self)

    @functools.wraps(swap_bytes)
    def byteswap(self: torch.UntypedStorage, dtype: torch.dtype) -> None:
        """PyTorch would take the device's pointer for the host's."""
        host = self.cpu() if self.device.type == NAME else self
        swap_bytes(host, dtype)
        if host is not self:
            self.copy_(host)

    setattr(torch.Tensor, "__dlpack_device__", dlpack_device)  # noqa: B010
    setattr(torch.UntypedStorage, "byteswap", byteswap)  # noqa: B010
    ForkingPickler.register(torch.UntypedStorage, _reduce_storage)
