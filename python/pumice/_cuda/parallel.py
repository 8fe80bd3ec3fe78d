"""The copies between devices that `nn.DataParallel` needs, which PyTorch has only for CUDA."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor


def _device(index: Any) -> torch.device:
    return torch.device("cpu") if index == -1 else torch.device("cuda", index)


def _broadcast(tensor: Tensor, devices: Sequence[int]) -> list[Tensor]:
    return [tensor.to(_device(index)) for index in devices]


def _broadcast_coalesced(tensors: Sequence[Tensor], devices: Sequence[int], _: int) -> Any:
    return [[tensor.to(_device(index)) for tensor in tensors] for index in devices]


def _scatter(tensor: Tensor, devices: Sequence[int], sizes: Any, dim: int, _: Any) -> list[Tensor]:
    chunks = tensor.chunk(len(devices), dim) if sizes is None else tensor.split(sizes, dim)
    return [chunk.to(_device(index)) for chunk, index in zip(chunks, devices, strict=False)]


def _gather(tensors: Sequence[Tensor], dim: int, destination: int | None) -> Tensor:
    return torch.cat([tensor.to(_device(destination)) for tensor in tensors], dim)


def install() -> None:
    for function in (_broadcast, _broadcast_coalesced, _scatter, _gather):
        setattr(torch._C, function.__name__, function)
