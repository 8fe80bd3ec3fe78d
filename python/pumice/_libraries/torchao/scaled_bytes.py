"""What Int8Tensor and Float8Tensor share: a byte a weight, and a scale for each block of them."""

from __future__ import annotations

from typing import Any

from torch import Tensor

from pumice._libraries.torchao.overriding import warn_of_expansion
from pumice._quantized.weight import QuantizedWeight

_FORMATS = ("int8", "float8_e4m3fn", "float8_e5m2")


def by_groups(scales: Tensor, data: Tensor) -> Tensor:
    """With a row for each of the weight's. Only blocks of some, but not all, rows take a copy."""
    blocks, groups = scales.shape
    if blocks == len(data):
        return scales
    return scales.unsqueeze(1).expand(-1, len(data) // blocks, -1).reshape(-1, groups)


def find_weight(weight: Any, format: str) -> QuantizedWeight | None:
    """Warns if there is no decoder for it."""
    data, scales = weight.qdata, weight.scale
    if format in _FORMATS and data.dim() == scales.dim() == 2 and data.is_contiguous():
        n, k = data.shape
        group = 0 if scales.shape[1] == 1 else k // scales.shape[1]
        return QuantizedWeight(data, [by_groups(scales, data)], format, [n, k], group)
    warn_of_expansion(
        f"{format} weights"
        if format not in _FORMATS
        else f"{format} weights that are not row-major matrices"
    )
    return None
