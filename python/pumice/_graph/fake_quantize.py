"""Rules that take fake quantization apart, so that it fuses with its neighbours and exports.

They round as the kernels of src/ops/fake_quantize do.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._ops import OperatorBase

aten = torch.ops.aten


def _round(
    x: Tensor, scale: Tensor, zero_point: Tensor, low: int, high: int, adds_first: bool = False
) -> tuple[Tensor, Tensor]:
    wide = torch.promote_types(x.dtype, torch.float32)
    scale, zero_point = scale.float(), zero_point.to(wide)
    steps = x.to(wide) * scale.reciprocal()
    level = (steps + zero_point).round() if adds_first else steps.round() + zero_point
    is_above = level >= low  # which NaN is not
    clamped = torch.where(is_above, level.clamp(max=high), low)
    return ((clamped - zero_point) * scale).to(x.dtype), is_above & (level <= high)


def _per_tensor(x: Tensor, scale: float, zero_point: int, low: int, high: int) -> Any:
    numbers = (x.new_full((), each, dtype=torch.float32) for each in (scale, zero_point))
    return _round(x, next(numbers), next(numbers), low, high)


def _per_tensor_by_tensors(
    x: Tensor, scale: Tensor, zero_point: Tensor, enabled: Tensor, low: int, high: int
) -> Any:
    out, mask = _round(x, scale.reshape(()), zero_point.reshape(()).int(), low, high)
    is_off = enabled.reshape(()) == 0
    return torch.where(is_off, x, out), mask | is_off


def _per_channel(
    x: Tensor, scale: Tensor, zero_point: Tensor, axis: int, low: int, high: int
) -> Any:
    sizes = [-1] + [1] * (x.dim() - 1 - axis)
    adds_first = zero_point.is_floating_point()
    return _round(x, scale.view(sizes), zero_point.view(sizes), low, high, adds_first)


def _learned_per_tensor(
    x: Tensor, scale: Tensor, zero_point: Tensor, low: int, high: int, factor: float = 1.0
) -> Any:
    return _round(x, scale[0], zero_point[0].round().clamp(low, high), low, high)[0]


def _learned_per_channel(
    x: Tensor, scale: Tensor, zero_point: Tensor, axis: int, low: int, high: int, factor: float = 1
) -> Any:
    return _per_channel(x, scale, zero_point.round().clamp(low, high).int(), axis, low, high)[0]


RULES: dict[OperatorBase, Callable[..., Any]] = {
    aten.fake_quantize_per_tensor_affine_cachemask.default: _per_tensor,
    aten._fake_quantize_per_tensor_affine_cachemask_tensor_qparams.default: _per_tensor_by_tensors,
    aten.fake_quantize_per_channel_affine_cachemask.default: _per_channel,
    aten._fake_quantize_learnable_per_tensor_affine.default: _learned_per_tensor,
    aten._fake_quantize_learnable_per_channel_affine.default: _learned_per_channel,
}
