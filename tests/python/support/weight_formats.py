"""Seeded weights in each quantized format, with the values that the format's own library gives."""

import math

import torch

from pumice._quantized.weight import QuantizedWeight
from support.compare import to_device

# Where each block has its float16 scales.
GGUF = {
    "q4_0": [0],
    "q4_1": [0, 2],
    "q5_0": [0],
    "q5_1": [0, 2],
    "q8_0": [0],
    "q2_k": [80, 82],
    "q3_k": [108],
    "q4_k": [0, 2],
    "q5_k": [0, 2],
    "q6_k": [208],
    "iq4_nl": [0],
    "iq4_xs": [0],
    "mxfp4": [],
}
BYTES = ["int8", "float8_e4m3fn", "float8_e5m2"]
INT4 = ["int4", "int4_signed", "int4_tile_packed"]
FORMATS = [*GGUF, "nf4", "fp4", "nested nf4", *BYTES, *INT4]
EXTREME_SCALES = [0.0, 6e-8, -3e-6, 6.2e-5, 65504.0, -65504.0, 1.0, math.inf, math.nan]


def random_bytes(*shape):
    return torch.randint(256, shape, dtype=torch.uint8)


def _scales(shape, extreme):
    if extreme:
        return torch.tensor(EXTREME_SCALES)[torch.randint(len(EXTREME_SCALES), shape)]
    return torch.randn(shape) / 256


def _gguf(name, rows, k, extreme):
    import gguf

    kind = gguf.GGMLQuantizationType[name.upper()]
    weights, size = gguf.GGML_QUANT_SIZES[kind]
    blocks = random_bytes(rows * k // weights, size)
    for at in GGUF[name]:
        blocks[:, at : at + 2] = _scales((len(blocks), 1), extreme).half().view(torch.uint8)
    if name == "mxfp4":  # exponents of 0 and 1 are denormal, which a GPU may flush
        blocks[:, 0] = torch.randint(*(2, 256) if extreme else (118, 124), (len(blocks),))
    return blocks, [], 0, torch.from_numpy(gguf.dequantize(blocks.numpy(), kind))


def _bitsandbytes(name, rows, k, extreme, group=64):
    from bitsandbytes import functional

    data = random_bytes(math.ceil(rows * k / 2), 1)
    blocks = math.ceil(rows * k / group)
    nested = {}
    scales = [_scales((blocks,), extreme) * 16]
    if name.startswith("nested"):
        second, table = _scales((math.ceil(blocks / 256),), False), functional.create_dynamic_map()
        scales = [random_bytes(blocks), second * 16, table, torch.tensor(0.03)]
        state2 = functional.QuantState(second * 16, code=table, blocksize=256, dtype=torch.float32)
        nested = {"offset": scales[3], "state2": state2}
    state = functional.QuantState(
        scales[0], (1, rows * k), None, group, name.split()[-1], torch.float32, **nested
    )
    # Its own choice of kernel for the CPU may round to 16 bits.
    absmax = scales[0]
    if nested:
        absmax = functional.dequantize_blockwise(absmax, state.state2) + state.offset
    codes = torch.stack([data >> 4, data & 15], -1).flatten().long()
    values = functional.get_4bit_type(state.quant_type, "cpu")[codes][: rows * k]
    return data, scales, group, values * absmax.repeat_interleave(group)[: rows * k]


def _bytes(name, rows, k, extreme, group=0):
    data = random_bytes(rows, k).view(getattr(torch, name))
    if not extreme and name != "int8":
        data = (torch.randn(rows, k) * 30).to(data.dtype)
    scales = _scales((rows, k // group if group else 1), extreme)
    return data, [scales], group, data.float() * scales.repeat_interleave(group or k, 1)


def _int4(name, rows, k, extreme, group=32):
    codes = torch.randint(16, (rows, k), dtype=torch.uint8)
    pairs = _scales((k // group, rows, 2), extreme).bfloat16()
    scale, zero = pairs.float().repeat_interleave(group, 0).permute(2, 1, 0)
    values = (codes.float() - 8) * scale + zero
    if name == "int4_signed":
        data = (codes[:, ::2] ^ 8) | (codes[:, 1::2] ^ 8) << 4
        return data, [*pairs.permute(2, 0, 1).contiguous()], group, values
    if name == "int4":
        return codes[:, ::2] << 4 | codes[:, 1::2], [pairs], group, values
    # [tile of rows, tile of k, row, vector, word, even or odd, fragment]
    tiled = codes.view(rows // 8, 8, k // 128, 4, 4, 4, 2).permute(0, 2, 1, 5, 3, 6, 4).flatten()
    return (tiled[::2] | tiled[1::2] << 4).view(torch.int32), [pairs], group, values


def quantized(name, *shape, extreme=False, **group):
    """A weight on the device, and its float32 values on the CPU."""
    make = (
        _gguf
        if name in GGUF
        else _bytes
        if name in BYTES
        else _int4
        if name in INT4
        else _bitsandbytes
    )
    data, scales, size, values = make(name, math.prod(shape[:-1]), shape[-1], extreme, **group)
    weight = QuantizedWeight(to_device(data), to_device(scales), name.split()[-1], [*shape], size)
    return weight, values.reshape(shape)
