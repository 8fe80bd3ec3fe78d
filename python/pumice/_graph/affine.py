"""Affine quantization, and layers of quantized operands, written in the engine's operators."""

from __future__ import annotations

from typing import Any, NamedTuple

import torch
from torch import Tensor

from pumice._graph.operators import aten

Parameter = Tensor | float


class Quantized(NamedTuple):
    """Stands for (values - zero_point) * scale. Without an axis, each of those is one number."""

    values: Any
    scale: Any
    zero_point: Any
    axis: int | None


def _along(parameter: Parameter, dtype: torch.dtype, rank: int, axis: int | None) -> Any:
    if not isinstance(parameter, Tensor):
        return parameter
    sizes = [] if axis is None else [-1] + [1] * (rank - 1 - axis)
    return parameter.to(dtype).reshape(sizes)


def _is_zero(parameter: Parameter) -> bool:
    return isinstance(parameter, int) and parameter == 0


def quantize(x: Quantized, low: Parameter, high: Parameter, dtype: torch.dtype) -> Tensor:
    """`x.values` are the floats to be quantized."""
    rank = x.values.dim()
    scale, zero_point = (_along(p, torch.float32, rank, x.axis) for p in (x.scale, x.zero_point))
    low, high = (_along(bound, torch.float32, rank, None) for bound in (low, high))
    steps: Tensor = (x.values.float() * (1.0 / scale)).round() + zero_point
    return steps.clamp(low, high).to(dtype)


def _rescale(values: Tensor, scale: Parameter, zero_point: Parameter, dtype: torch.dtype) -> Tensor:
    wide = values.float()
    return ((wide if _is_zero(zero_point) else wide - zero_point) * scale).to(dtype)


def dequantize(x: Quantized, dtype: torch.dtype) -> Tensor:
    rank = x.values.dim()
    scale, zero_point = (_along(p, torch.float32, rank, x.axis) for p in (x.scale, x.zero_point))
    return _rescale(x.values, scale, zero_point, dtype)


def choose_qparams(
    x: Tensor, low: int, high: int, least_scale: float, dtype: torch.dtype, is_symmetric: bool
) -> tuple[Tensor, Tensor]:
    least, greatest = x.min().clamp(max=0).view(1), x.max().clamp(min=0).view(1)
    span = torch.maximum(-least, greatest) if is_symmetric else greatest - least
    scale = (span / ((high - low) / (2 if is_symmetric else 1))).float().clamp(min=least_scale)
    if is_symmetric:
        zero_point = torch.full_like(scale, 128 if dtype == torch.uint8 else 0)
    else:
        zero_point = (-(least / scale).to(x.dtype).round().float() + low).clamp(low, high)
    return scale.double(), zero_point.long()


def _signed(x: Quantized, rank: int, axis: int) -> tuple[Tensor, Any, Any]:
    """As int8, which is all that the kernels take, with parameters that run along `axis`."""
    along = None if x.axis is None else axis
    scale = _along(x.scale, torch.float32, rank, along)
    zero_point = _along(x.zero_point, torch.int32, rank, along)
    if x.values.dtype == torch.int8:
        return x.values, scale, zero_point
    return (x.values.int() - 128).to(torch.int8), scale, zero_point - 128


def _finish(sums: Tensor, scale: Parameter, bias: Tensor | None, dtype: torch.dtype) -> Tensor:
    scaled = sums.float() * scale
    return (scaled if bias is None else scaled + bias).to(dtype)


def _weight_only(rows: Tensor, weight: Quantized, bias: Tensor | None) -> Tensor:
    w, scale, zero_point = _signed(weight, 2, 1)
    if not isinstance(scale, Tensor):
        scale = aten.full([], scale, dtype=torch.float32, device=w.device)
    scales = scale.expand(w.shape[1]).contiguous()
    out: Tensor = aten._weight_int8pack_mm(rows, w.permute(1, 0), scales)
    if not _is_zero(zero_point):
        out = out - rows.sum(1, keepdim=True, dtype=torch.float32) * (zero_point * scale)
    return (out if bias is None else out + bias).to(rows.dtype)


# Both products rest on: sum (x - a)(w - b) = sum x w - a sum w - b sum (x - a).


def _int8_matmul(
    rows: Quantized, weight: Quantized, bias: Tensor | None, dtype: torch.dtype
) -> Tensor:
    (x, x_scale, a), (w, w_scale, b) = _signed(rows, 2, 0), _signed(weight, 2, 1)
    sums = aten._int_mm(x, w)
    if not _is_zero(a):
        sums = sums - w.sum(0, dtype=torch.int32) * a
    if not _is_zero(b):
        sums = sums - (x.int() - a).sum(1, keepdim=True, dtype=torch.int32) * b
    return _finish(sums, w_scale * x_scale, bias, dtype)


def matmul(
    x: Quantized | Tensor, weight: Quantized, bias: Tensor | None, dtype: torch.dtype
) -> Tensor:
    """x @ weight + bias. `x` may have a batch, and the weight's axis is that of its columns."""
    values = x.values if isinstance(x, Quantized) else x
    rows = values if values.dim() == 2 else values.flatten(0, 1)
    if isinstance(x, Quantized):
        out = _int8_matmul(x._replace(values=rows), weight, bias, dtype)
    else:
        out = _weight_only(rows, weight, bias)
    return out if values.dim() == 2 else out.unflatten(0, values.shape[:2])


def convolution(
    images: Quantized,
    weight: Quantized,
    bias: Tensor | None,
    geometry: tuple[list[int], list[int], list[int], int],
    dtype: torch.dtype,
) -> Tensor:
    """`geometry` is the stride, padding, dilation and groups. The weight's axis is its first."""
    stride, padding, dilation, groups = geometry
    rank, zeros = images.values.dim(), [0] * len(padding)
    (x, x_scale, a), (w, w_scale, b) = _signed(images, rank, 1), _signed(weight, rank, 1)
    padding_value = a if isinstance(a, int) else 0
    if not isinstance(a, int) and padding != zeros:
        # Only the device knows this zero point. The zeros become it, and the rest what they were.
        bits = a.to(torch.int8)
        sides = [side for side in reversed(padding) for _ in range(2)]
        x, padding = aten.constant_pad_nd(x ^ bits, sides) ^ bits, zeros
    sums = torch.ops.pumice.int8_convolution(x, w, stride, padding, dilation, groups, padding_value)
    if not _is_zero(a):
        totals = w.sum([*range(1, rank)], dtype=torch.int32)
        sums = sums - _along(totals, torch.int32, rank, 1) * a
    if not _is_zero(b):
        by_group = [groups, -1]
        planes = (x.int() - a).unflatten(1, by_group).sum(2, dtype=torch.int32)
        ones = aten.full([groups, 1, *w.shape[2:]], 1, dtype=torch.int32, device=w.device)
        windows = aten.convolution(
            planes, ones, None, stride, padding, dilation, False, zeros, groups
        )
        b = b if weight.axis is None else b.unflatten(0, by_group)
        sums = (sums.unflatten(1, by_group) - windows.unsqueeze(2) * b).flatten(1, 2)
    bias = None if bias is None else _along(bias, bias.dtype, rank, 1)
    return _finish(sums, w_scale * x_scale, bias, dtype)


def embedding(table: Quantized, indices: Tensor, dtype: torch.dtype) -> Tensor:
    """Dequantizes only the chosen rows. The table's axis is its first."""

    def chosen(parameter: Parameter) -> Any:
        column = _along(parameter, torch.float32, 2, table.axis)
        is_shared = table.axis is None or not isinstance(column, Tensor)
        return column if is_shared else aten.embedding(column, indices)

    rows = aten.embedding(table.values, indices)
    return _rescale(rows, chosen(table.scale), chosen(table.zero_point), dtype)
