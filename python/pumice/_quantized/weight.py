"""A packed weight, and the operators that read it in place. Each compiles and exports.

They run only on the device, but can be traced anywhere. Inputs are float32, float16 or bfloat16,
and have gradients; weights have none. src/ops/quantized/format.cpp has the formats:

| format | data | scales | group |
| --- | --- | --- | --- |
| q4_0, q4_k, iq4_xs, mxfp4... | GGUF's blocks | none | 0 |
| nf4, fp4 | bitsandbytes' bytes | absmax; or, nested, its codes, their absmax for each 256, their
  table and the offset | the block size |
| int8, float8_e4m3fn, float8_e5m2 | [n, k] | [n, k / group], with any strides | 0 for whole rows |
| int4 | two a byte, the first in the high half | [k / group, n, (scale, zero)] | 32 to 256 |
| int4_signed | torchao's: signed, the first in the low half | scales, then zeros, each
  [k / group, n] | the same |
| int4_tile_packed | as CUDA packs it, with 8 inner tiles | as for int4 | the same |
"""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor


class QuantizedWeight(NamedTuple):
    data: Tensor  # contiguous, of any dtype and sizes: only its bytes count
    scales: list[Tensor]
    format: str
    shape: list[int]  # [n, k], or [experts, n, k]
    group: int = 0


def linear(input: Tensor, weight: QuantizedWeight, bias: Tensor | None = None) -> Tensor:
    rows = input.reshape(-1, input.shape[-1])
    out: Tensor = torch.ops.pumice.quantized_mm.default(rows, *weight, bias)
    return out.view(*input.shape[:-1], weight.shape[0])


def grouped_linear(rows: Tensor, weight: QuantizedWeight, offsets: Tensor) -> Tensor:
    """Expert e takes the rows up to offsets[e], as in torch._grouped_mm."""
    out: Tensor = torch.ops.pumice.quantized_grouped_mm.default(rows, *weight, offsets)
    return out


def gathered_linear(rows: Tensor, weight: QuantizedWeight, experts: Tensor) -> Tensor:
    """Row i meets the expert experts[i]. It needs no sort, so it suits a few rows."""
    out: Tensor = torch.ops.pumice.quantized_gathered_mm.default(rows, *weight, experts)
    return out


def embedding(indices: Tensor, weight: QuantizedWeight, dtype: torch.dtype) -> Tensor:
    out: Tensor = torch.ops.pumice.quantized_embedding.default(indices.reshape(-1), *weight, dtype)
    return out.view(*indices.shape, weight.shape[1])


def dequantize(weight: QuantizedWeight, dtype: torch.dtype) -> Tensor:
    out: Tensor = torch.ops.pumice.dequantize.default(*weight, dtype)
    return out
