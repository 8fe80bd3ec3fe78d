"""Int4TilePackedTo4dTensor, which is always in CUDA's layout here, so checkpoints pass both ways.

torchao would call ATen's int4 operators, which on this device have a layout of their own.
"""

from __future__ import annotations

from types import ModuleType
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from pumice._libraries.torchao.overriding import bias_for, override_linear, scaled_input
from pumice._name import NAME
from pumice._quantized.tile_packing import pack_tiles
from pumice._quantized.weight import QuantizedWeight, linear

_K_MULTIPLE = 1024  # of CUDA's kernel


def _linear(input: Tensor, weight: Any, bias: Tensor | None = None) -> Tensor:
    data, scales, (n, k) = weight.qdata, weight.scale_and_zero, weight.shape
    if data.shape[2:] != (32, 4):
        raise ValueError(f"torchao packs int4 with 8 inner tiles, and not as {list(data.shape)}")
    if input.shape[-1] != k:
        raise ValueError(f"the input has {input.shape[-1]} columns, but the weight has {k}")
    shape = [data.shape[0] * 8, data.shape[1] * 128]
    packed = QuantizedWeight(data, [scales], "int4_tile_packed", shape, weight.block_size[-1])
    x = scaled_input(input, weight)
    if shape[1] != k:
        x = F.pad(x, (0, shape[1] - k))
    if shape[0] == n:
        return linear(x, packed, bias_for(x, bias)).to(input.dtype)
    out = linear(x, packed)[..., :n]
    return (out if bias is None else out + bias).to(input.dtype)


def _quantize(module: ModuleType, weight: Tensor, block: list[int], uses_hqq: bool) -> Any:
    """The codes, scales and zeros, by torchao's own rules."""
    if uses_hqq:
        options = {"compute_dtype": weight.dtype, "device": weight.device, "raw_output": False}
        return module._choose_qparams_and_quantize_affine_hqq(
            weight, nbits=4, group_size=block[-1], axis=1, **options
        )[:3]
    bounds = {"quant_min": 0, "quant_max": 15}
    dtypes = {"scale_dtype": weight.dtype, "zero_point_dtype": weight.dtype}
    scale, zero = module._choose_qparams_affine_tinygemm(
        weight, module.MappingType.ASYMMETRIC, tuple(block), torch.uint8, **bounds, **dtypes
    )
    codes = module._quantize_affine_tinygemm(weight, block, scale, zero, torch.uint8, **bounds)
    return codes, scale, zero


def patch(module: ModuleType) -> None:
    kind, algorithms = module.Int4TilePackedTo4dTensor, module.Int4ChooseQParamsAlgorithm
    override_linear(kind, _linear)
    original = kind.from_hp

    def from_hp(
        hp_tensor: Tensor,
        block_size: list[int],
        int4_choose_qparams_algorithm: Any = algorithms.TINYGEMM,
        ntile_size: int = 8,
    ) -> Any:
        algorithm = algorithms(int4_choose_qparams_algorithm)
        is_by_groups = list(block_size[:-1]) == [1] * (hp_tensor.dim() - 1)
        # torchao cannot pack on the CPU, where a model may wait for its move or its export.
        is_ours = hp_tensor.device.type in (NAME, "cpu")
        if not (is_ours and is_by_groups and hp_tensor.dtype == torch.bfloat16):
            return original(hp_tensor, block_size, algorithm, ntile_size)
        n, k = hp_tensor.shape[-2:]
        padded = F.pad(hp_tensor.detach(), (0, -k % _K_MULTIPLE, 0, -n % ntile_size))
        codes, *parts = _quantize(module, padded, block_size, algorithm == algorithms.HQQ)
        scale, zero = (each.reshape(*padded.shape[:-1], -1) for each in parts)
        scales = module.pack_tinygemm_scales_and_zeros(scale, zero, scale.dtype)
        return kind(pack_tiles(codes), scales, block_size, hp_tensor.shape)

    kind.from_hp = staticmethod(from_hp)
