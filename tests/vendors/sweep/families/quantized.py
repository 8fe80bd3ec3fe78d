import math

import torch

from pumice._quantized import weight as layers
from sweep.runner import Runner

# The weights and the bytes of a block.
GGUF = {
    "q4_0": (32, 18),
    "q4_1": (32, 20),
    "q5_0": (32, 22),
    "q5_1": (32, 24),
    "q8_0": (32, 34),
    "q2_k": (256, 84),
    "q3_k": (256, 110),
    "q4_k": (256, 144),
    "q5_k": (256, 176),
    "q6_k": (256, 210),
    "iq4_nl": (32, 18),
    "iq4_xs": (256, 136),
    "mxfp4": (32, 17),
}
OTHERS = [
    "nf4",
    "fp4",
    "int8",
    "float8_e4m3fn",
    "float8_e5m2",
    "int4",
    "int4_signed",
    "int4_tile_packed",
]


def _weight(r: Runner, name: str, *shape: int) -> layers.QuantizedWeight:
    count, rows, k = math.prod(shape), math.prod(shape[:-1]), shape[-1]
    size, scales, group = count // 2, [], 0
    if name in GGUF:
        size = count // GGUF[name][0] * GGUF[name][1]
    elif name == "fp4":
        scales, group = [r.data(count // 64, dtype=torch.float32)], 64
    elif name == "nf4":
        floats = [r.data(n, dtype=torch.float32) for n in (math.ceil(count / 64 / 256), 256, 1)]
        scales, group = [r.data(count // 64, dtype=torch.uint8), *floats], 64
    elif name == "int4_signed":
        scales, group = [r.data(k // 128, rows), r.data(k // 128, rows)], 128
    elif name.startswith("int4"):
        scales, group = [r.data(k // 128, rows, 2)], 128
    else:
        size, scales = count, [r.data(rows, 1)]
    return layers.QuantizedWeight(r.data(size, dtype=torch.uint8), scales, name, [*shape], group)


def sweep(r: Runner) -> None:
    for name in [*GGUF, *OTHERS]:
        weight, experts = _weight(r, name, 4096, 4096), _weight(r, name, 16, 512, 2048)
        for rows in (1, 2, 4, 8, 24):
            r.run(f"{name}, {rows} rows", layers.linear, r.data(rows, 4096), weight)
        r.run(f"{name}, and its gradient", layers.linear, r.leaf(4096, 4096), weight)
        r.run(f"{name}, embedding", layers.embedding, r.indices(64), weight, r.dtype)
        r.run(f"{name}, experts", layers.gathered_linear, r.data(4, 2048), experts, r.indices(4))

    for name in ("q4_k", "q6_k", "mxfp4"):
        weights = [_weight(r, name, n, 4096) for n in (4096, 1024, 1024)]
        siblings = torch.compile(lambda x, weights: [layers.linear(x, each) for each in weights])
        for rows in (1, 4):
            r.run(f"{name}, siblings, {rows} rows", siblings, r.data(rows, 4096), weights)
        r.run(f"{name}, expansion", layers.dequantize, weights[0], r.dtype)
        experts, offsets = _weight(r, name, 16, 512, 2048), r.data(16, dtype=torch.int32)
        r.run(f"{name}, grouped", layers.grouped_linear, r.leaf(4096, 2048), experts, offsets)

    for name in ("nf4", "float8_e4m3fn"):
        ragged = _weight(r, name, 4096, 1000)
        for rows in (1, 4, 8):
            r.run(f"{name}, ragged, {rows} rows", layers.linear, r.data(rows, 1000), ragged)
        r.run(f"{name}, ragged", layers.linear, r.leaf(4096, 1000), ragged)
        experts, rows = _weight(r, name, 16, 512, 1000), r.data(4, 1000)
        r.run(f"{name}, ragged experts", layers.gathered_linear, rows, experts, r.indices(4))
