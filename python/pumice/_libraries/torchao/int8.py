"""Int8Tensor: weights alone, or with quantized activations."""

from __future__ import annotations

import functools
from types import ModuleType
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from pumice._libraries.exporting import is_for_device
from pumice._libraries.patching import replace_everywhere
from pumice._libraries.torchao.overriding import (
    bias_for,
    override_embedding,
    override_linear,
    scaled_input,
)
from pumice._libraries.torchao.scaled_bytes import by_groups, find_weight
from pumice._quantized.weight import embedding, linear


def _offsets(weight: Any) -> Tensor:
    """What each group's zero point takes from its weights."""
    return by_groups(weight.zero_point * weight.scale, weight.qdata)


def _linear(input: Tensor, weight: Any, bias: Tensor | None = None) -> Tensor | None:
    if weight.act_quant_kwargs is not None or (packed := find_weight(weight, "int8")) is None:
        return None
    x = scaled_input(input, weight)
    out = linear(x, packed, bias_for(x, bias))
    # torchao too takes a whole row for symmetric.
    if packed.group == 0 or weight.zero_point is None:
        return out.to(x.dtype)
    sums = x.unflatten(-1, (-1, packed.group)).sum(-1, dtype=torch.float32)
    return (out - F.linear(sums, _offsets(weight).float())).to(x.dtype)


def _embedding(indices: Tensor, weight: Any) -> Tensor | None:
    if (packed := find_weight(weight, "int8")) is None:
        return None
    rows = embedding(indices, packed, torch.float32)
    if weight.zero_point is not None:
        offsets = F.embedding(indices, _offsets(weight)).unsqueeze(-1)
        rows = (rows.unflatten(-1, (offsets.shape[-2], -1)) - offsets).flatten(-2)
    return rows.to(weight.dtype)


def patch(module: ModuleType) -> None:
    override_linear(module.Int8Tensor, _linear)
    override_embedding(module.Int8Tensor, _embedding)


def patch_matmul(intmm: ModuleType) -> None:
    """Each call would print its input, which waits for the device, and transpose the weight."""
    plain, scaled = intmm.safe_int_mm, intmm.int_scaled_matmul

    @functools.wraps(plain)
    def safe_int_mm(input: Tensor, mat2: Tensor) -> Any:
        return torch._int_mm(input, mat2) if is_for_device(input) else plain(input, mat2)

    @functools.wraps(scaled)
    def int_scaled_matmul(a: Tensor, b: Tensor, scales1: Tensor) -> Any:
        return torch._int_mm(a, b) * scales1 if is_for_device(a) else scaled(a, b, scales1)

    replace_everywhere("safe_int_mm", plain, safe_int_mm)
    replace_everywhere("int_scaled_matmul", scaled, int_scaled_matmul)
