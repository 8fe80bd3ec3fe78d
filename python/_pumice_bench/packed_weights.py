"""Seeded weights in each quantized format, and their values. It needs only PyTorch, as a peer does.

A weight repeats a small pool of random blocks, so even the largest is made at once, on the device.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

DEVIATION = 0.02
# A prime, so that neighbouring rows start at different places in the pool.
POOL_BLOCKS = 4099
BITSANDBYTES_BLOCK, NESTED_BLOCK, INT4_GROUP = 64, 256, 128


class Packed(NamedTuple):
    """The arguments by which Pumice's operators take a weight."""

    data: Tensor
    scales: list[Tensor]
    format: str
    shape: list[int]
    group: int = 0


@dataclass(frozen=True)
class GgufBlock:
    values: int
    size: int
    scale_at: int  # the offset of its float16 scale
    deviation: float  # of the values of random bytes, where that scale is 1
    minimum: float = 0  # a second float16 centres them, at this multiple of the scale


GGUF_BLOCKS = {
    "q2_k": GgufBlock(256, 84, 80, 13.9, 1.5),
    "q3_k": GgufBlock(256, 110, 108, 43),
    "q4_0": GgufBlock(32, 18, 0, 4.6),
    "q4_1": GgufBlock(32, 20, 0, 4.6, -7.5),
    "q4_k": GgufBlock(256, 144, 0, 258, 7.5),
    "iq4_nl": GgufBlock(32, 18, 0, 68),
    "iq4_xs": GgufBlock(256, 136, 0, 1260),
    "mxfp4": GgufBlock(32, 17, 0, 2.9),
    "q5_0": GgufBlock(32, 22, 0, 9.2),
    "q5_1": GgufBlock(32, 24, 0, 9.2, -15.5),
    "q5_k": GgufBlock(256, 176, 0, 527, 15.5),
    "q6_k": GgufBlock(256, 210, 208, 1367),
    "q8_0": GgufBlock(32, 34, 0, 74),
}
FOUR_BITS = ("nf4", "nf4 nested", "fp4", "int4", "int4_signed", "int4_tile_packed")
EIGHT_BITS = ("int8", "float8_e4m3fn", "float8_e5m2")
FORMATS = (*GGUF_BLOCKS, *FOUR_BITS, *EIGHT_BITS)

_FP4 = [0, 1 / 192, 2 / 3, 1, 1 / 3, 1 / 2, 1 / 6, 1 / 4]
_CODEBOOKS = {
    "fp4": [*_FP4, *(-value for value in _FP4)],
    "nf4": [
        *(-1, -0.6961928, -0.5250731, -0.3949175, -0.2844414, -0.1847734, -0.0910500, 0),
        *(0.0795803, 0.1609302, 0.2461123, 0.3379152, 0.4407098, 0.5626170, 0.7229568, 1),
    ],
}


def bits_of(format: str) -> int:
    """Of a value, without its share of the scales."""
    if block := GGUF_BLOCKS.get(format):
        return 8 * block.size // block.values - (format in ("q4_1", "q5_1"))
    return 4 if format in FOUR_BITS else 8


def _repeated(pool: Tensor, count: int, device: torch.device | str) -> Tensor:
    return pool.to(device).index_select(0, torch.arange(count, device=device) % len(pool))


def _random_bytes(size: int, generator: torch.Generator) -> Tensor:
    return torch.randint(256, (POOL_BLOCKS, size), dtype=torch.uint8, generator=generator)


def _random_scales(mean: float, generator: torch.Generator) -> Tensor:
    return (torch.rand(POOL_BLOCKS, 1, generator=generator) + 0.5) * mean


def gguf_pool(format: str, generator: torch.Generator) -> Tensor:
    block = GGUF_BLOCKS[format]
    pool = _random_bytes(block.size, generator)
    scales = _random_scales(DEVIATION / block.deviation, generator)
    if format == "mxfp4":
        fields = (scales.log2().round() + 127).to(torch.uint8)
    elif block.minimum:
        fields = torch.cat([scales, scales * block.minimum], 1).half().view(torch.uint8)
    else:
        scales[::2] *= -1
        fields = scales.half().view(torch.uint8)
    pool[:, block.scale_at : block.scale_at + fields.shape[1]] = fields
    return pool


def seeded_weight(format: str, n: int, k: int, device: torch.device | str, seed: int = 0) -> Packed:
    generator = torch.Generator().manual_seed(seed)
    if block := GGUF_BLOCKS.get(format):
        blocks = _repeated(gguf_pool(format, generator), n * k // block.values, device)
        return Packed(blocks.view(n, -1), [], format, [n, k])

    def scales(mean: float, count: int) -> Tensor:
        return _repeated(_random_scales(mean, generator), count, device).flatten()

    pool = _random_bytes(64, generator)
    if format.startswith("float8"):  # of which some bytes are not finite
        normal = torch.randn(pool.shape, generator=generator) * 74
        pool = normal.clamp(-448, 448).to(getattr(torch, format)).view(torch.uint8)
    data = _repeated(pool, n * k * bits_of(format) // 8 // 64, device).view(n, -1)
    if format in EIGHT_BITS:
        return Packed(data, [scales(DEVIATION / 74, n)[:, None]], format, [n, k])
    if format.startswith("int4"):
        steps = scales(DEVIATION / 4.6, n * k // INT4_GROUP).view(-1, n)
        pair = [steps.bfloat16(), steps.bfloat16() / 2]
        stored = pair if format == "int4_signed" else [torch.stack(pair, -1)]
        return Packed(data, stored, format, [n, k], INT4_GROUP)
    count = n * k // BITSANDBYTES_BLOCK
    if format != "nf4 nested":
        return Packed(data, [scales(2 * DEVIATION, count)], format, [n, k], BITSANDBYTES_BLOCK)
    nested = [
        _repeated(_random_bytes(1, generator), count, device).flatten(),
        scales(DEVIATION, math.ceil(count / NESTED_BLOCK)),
        torch.linspace(-1, 1, 256).to(device),
        torch.tensor(2 * DEVIATION).to(device),
    ]
    return Packed(data, nested, "nf4", [n, k], BITSANDBYTES_BLOCK)


def _int4_codes(weight: Packed) -> Tensor:
    n, k = weight.shape
    high, low = weight.data // 16, weight.data % 16
    if weight.format == "int4_signed":
        return (torch.stack([low, high], -1).view(n, k) + 8) % 16
    if weight.format != "int4_tile_packed":
        return torch.stack([high, low], -1).view(n, k)
    # A tile has 8 rows of 128. Each of a row's 4 lanes holds 4 words, with 4 even columns in a
    # word's low half and their odd neighbours in its high half.
    tiles = torch.stack([low, high], -1).view(n // 8, k // 128, 8, 4, 4, 2, 4)
    return tiles.permute(0, 2, 1, 4, 6, 3, 5).reshape(n, k)


def values_of(weight: Packed) -> Tensor:
    """Of a seeded weight, in float32, and without Pumice's decoders."""
    data, scales, format, (n, k), group = weight
    if block := GGUF_BLOCKS.get(format):
        import gguf

        blocks, kind = data.view(-1, block.size), gguf.GGMLQuantizationType[format.upper()]
        pool = torch.from_numpy(gguf.dequantize(blocks[:POOL_BLOCKS].cpu().numpy(), kind))
        return _repeated(pool, len(blocks), data.device).view(n, k)
    if format in EIGHT_BITS:
        table = torch.arange(256, dtype=torch.uint8).view(getattr(torch, format)).float()
        return table.to(data.device)[data.int()] * scales[0]
    codes = _int4_codes(weight).int()
    if format.startswith("int4"):
        pairs = torch.stack(scales, -1) if format == "int4_signed" else scales[0]
        steps, zeros = pairs.float().transpose(0, 1).split(1, -1)
        values: Tensor = (codes.view(n, -1, group) - 8) * steps + zeros
        return values.reshape(n, k)
    absmax = scales[0]
    if len(scales) > 1:
        _, outer, table, offset = scales
        absmax = table[absmax.int()] * outer.repeat_interleave(NESTED_BLOCK)[: len(absmax)] + offset
    codebook = torch.tensor(_CODEBOOKS[format]).to(data.device)
    return (codebook[codes].view(-1, group) * absmax[:, None]).view(n, k)
