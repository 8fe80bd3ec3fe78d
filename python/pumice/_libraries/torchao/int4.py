"""Int4Tensor, the default packing. torchao leaves both quantizing and multiplying it to MSLK, a
library for CUDA."""

from __future__ import annotations

from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from pumice._libraries.torchao.overriding import bias_for, override_linear, scaled_input
from pumice._quantized.weight import QuantizedWeight, linear


def _quantize(weight: Tensor, group: int) -> tuple[Tensor, Tensor, Tensor]:
    """Codes from -8 to 7 span each group's range. The scales and zeros are [k / group, n]."""
    groups = weight.detach().unflatten(1, (-1, group))
    least, most = (each.float() for each in groups.aminmax(dim=2, keepdim=True))
    scale = (most - least).clamp(min=1e-6) / 15
    codes = (groups - least).div_(scale).round_().clamp_(0, 15).sub_(8).to(torch.int8)
    zero = least + 8 * scale
    return codes.flatten(1), scale.squeeze(2).T.contiguous(), zero.squeeze(2).T.contiguous()


def _pack(codes: Tensor) -> Tensor:
    first, second = codes.unflatten(1, (-1, 2)).unbind(2)
    return torch.bitwise_or(second << 4, first & 15)


def _linear(input: Tensor, weight: Any, bias: Tensor | None = None) -> Tensor:
    if weight.activation_dtype != torch.bfloat16:
        raise NotImplementedError(
            f"torchao's int4 weights with {weight.activation_dtype} activations need CUDA itself"
        )
    scales, group = [weight.scale, weight.zero_point], weight.block_size[-1]
    n, pairs = weight.qdata.shape
    packed = QuantizedWeight(weight.qdata, scales, "int4_signed", [n, 2 * pairs], group)
    return linear(scaled_input(input, weight), packed, bias_for(input, bias))


def patch(module: ModuleType) -> None:
    override_linear(module.Int4Tensor, _linear)
    if module.int4_row_quantize_zp is None:
        vars(module).update(int4_row_quantize_zp=_quantize, pack_int4=_pack)
