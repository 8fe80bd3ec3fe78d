"""torchao's configurations, and the values that its tensors stand for."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from support.graphs import assert_near, kernels_of
from support.packed_layers import DEVICE, assert_stays_packed, unpack_as_cuda_does

ao = pytest.importorskip("torchao.quantization")
TILED = {"int4_packing_format": "tile_packed_to_4d"}
CONFIGS = {
    "int4": lambda: ao.Int4WeightOnlyConfig(),
    "int4_tiled": lambda: ao.Int4WeightOnlyConfig(64, **TILED),
    "int8": lambda: ao.Int8WeightOnlyConfig(),
    "int8_groups": lambda: ao.Int8WeightOnlyConfig(granularity=ao.PerGroup(64)),
    "int8_dynamic": lambda: ao.Int8DynamicActivationInt8WeightConfig(),
    "float8": lambda: ao.Float8WeightOnlyConfig(),
    "float8_e5m2": lambda: ao.Float8WeightOnlyConfig(torch.float8_e5m2, granularity=ao.PerTensor()),
    "float8_dynamic": lambda: ao.Float8DynamicActivationFloat8WeightConfig(),
    "float8_rows": lambda: ao.Float8DynamicActivationFloat8WeightConfig(granularity=ao.PerRow()),
    "float8_blocks": lambda: ao.Float8DynamicActivationFloat8WeightConfig(
        granularity=[ao.PerBlock([1, 128]), ao.PerBlock([128, 128])]
    ),
}
MAIN = ["int4", "int4_tiled", "int8", "int8_dynamic", "float8", "float8_dynamic"]
ROUNDING = 2**-7  # of bfloat16, twice


def values_of(weight):
    """In float32, on the CPU. torchao cannot dequantize its int4 tensors."""
    weight = weight.cpu()
    if isinstance(weight, ao.Int4Tensor):
        codes = torch.stack([weight.qdata << 4 >> 4, weight.qdata >> 4], 2).flatten(1)
        scale, zero = weight.scale, weight.zero_point
    elif isinstance(weight, ao.Int4TilePackedTo4dTensor):
        codes = unpack_as_cuda_does(weight.qdata) - 8
        scale, zero = weight.scale_and_zero.unbind(2)
    else:
        return weight.dequantize(torch.float32)
    scale, zero = (
        each.T.float().repeat_interleave(weight.block_size[1], 1) for each in (scale, zero)
    )
    return (codes * scale + zero)[: weight.shape[0], : weight.shape[1]]


def quantized(config, device=DEVICE, k=1024, n=256, dtype=torch.bfloat16):
    torch.manual_seed(0)
    layer = nn.Linear(k, n).to(device, dtype).requires_grad_(False)
    ao.quantize_(layer, CONFIGS[config]() if isinstance(config, str) else config)
    return layer


def expected_of(layer, x):
    x = x.cpu()
    if settings := getattr(layer.weight, "act_quant_kwargs", None):
        x = (
            type(layer.weight)
            .from_hp(x, granularity=settings.granularity)
            .dequantize(torch.float32)
        )
    return F.linear(x.float(), values_of(layer.weight), layer.bias.cpu().float())


def check_layer(config, rows):
    layer, on_cpu = quantized(config), quantized(config, "cpu")
    assert torch.equal(values_of(layer.weight), values_of(on_cpu.weight))
    x = torch.randn(1, rows, 1024, dtype=torch.bfloat16, device=DEVICE)
    y, kernels = kernels_of(layer, x)
    assert y.dtype == x.dtype and "download" not in kernels
    assert_near(y.float(), expected_of(layer, x), ROUNDING)
    assert_stays_packed(layer, x)
    if rows == 1 and config in ("int4", "int4_tiled", "int8", "float8", "float8_e5m2"):
        assert len(kernels) == 1
