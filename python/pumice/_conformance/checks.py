"""What `pumice doctor` runs. Sizes are mostly odd, to reach the kernels' edges."""

from __future__ import annotations

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from pumice._conformance.check import FLOATS, Check

MATRIX, ROWS, IMAGES = (67, 129), (5, 3001), (2, 16, 21, 26)
FILTERS = (24, 16, 3, 3)
EVERY_DTYPE = (*FLOATS, torch.int64, torch.uint8)
SINGLE = (torch.float32,)

Forward = partial(Check, has_gradients=False)
Quick = partial(Forward, dtypes=FLOATS[:3])


def _places(like: Tensor, count: int, limit: int) -> Tensor:
    return (torch.arange(count) * 7 % limit).to(like.device)


def _special_values(x: Tensor) -> Tensor:
    values = x.new_tensor([0, -0.0, 1, -1, torch.inf, -torch.inf, torch.nan])
    a, b = values[:, None], values
    results = torch.stack([a + b, a * b, a / b, torch.maximum(a, b), (a - b).tanh()])
    return results.isnan() + 2 * results.isposinf() + 4 * results.isneginf()


def _chain_of_hazards(x: Tensor) -> Tensor:
    x = x.clone()
    for step in range(300):
        x[step % 5] += x[(step + 2) % 5].roll(step)
    return x


def _one_long_segment(x: Tensor) -> Tensor:
    lengths = torch.tensor([len(x)], device=x.device)
    return torch.segment_reduce(x.abs().sign(), "sum", lengths=lengths)


def _layers(x: Tensor, filters: Tensor) -> Tensor:
    return F.layer_norm(F.gelu(F.conv2d(x, filters / 8, padding=1)) + 1, x.shape[-1:])


def _compiled_layers(x: Tensor, filters: Tensor) -> Tensor:
    return (_layers if x.is_cpu else torch.compile(_layers, fullgraph=True))(x, filters)


def _channels_last(x: Tensor) -> Tensor:
    return x.contiguous(memory_format=torch.channels_last)


SELF_TESTS = [
    Quick("transfer", [IMAGES], lambda x: x),
    Quick("elementwise", [IMAGES], lambda x: (x * x + 1).log()),
    Quick("reduction", [IMAGES], lambda x: x.sum(1)),
    Quick("matmul", [(512, 40)], lambda x: x @ x.T),
    Quick("convolution", [IMAGES, FILTERS], partial(F.conv2d, padding=1)),
    Quick("pooling", [IMAGES], lambda x: F.max_pool2d(x, 3, 2, 1)),
    Quick("upsampling", [IMAGES], partial(F.interpolate, scale_factor=2, mode="bilinear")),
]

FAMILIES = {
    "runtime": [
        Forward("a large transfer", [(9, 2**20 + 1)], lambda x: x, SINGLE),
        Forward("many workgroups", [(70001, 257)], lambda x: x.t().contiguous(), [torch.uint8]),
        Forward("barriers", [(5, 40000)], _chain_of_hazards, [torch.int64]),
        Forward("a long loop", [(100000,)], _one_long_segment, SINGLE),
        Forward("NaN and infinities", [(1,)], _special_values),
        Check("torch.compile", [IMAGES, FILTERS], _compiled_layers, FLOATS[:2]),
    ],
    "elementwise": [
        Check("broadcasting", [MATRIX, MATRIX[1:]], torch.mul, EVERY_DTYPE),
        Check("strides", [MATRIX, MATRIX[::-1]], lambda x, y: x + y.T, EVERY_DTYPE),
        Forward("remainder", [MATRIX], lambda x: x % 7, EVERY_DTYPE),
        Forward("casts", [MATRIX], lambda x: (x * 4).to(torch.int16), EVERY_DTYPE),
        *(
            Check(function.__name__, [MATRIX], function)
            for function in (torch.exp, torch.sin, torch.tanh, torch.erf, F.gelu, F.softplus)
        ),
    ],
    "rows": [
        Check("sums of rows", [ROWS], lambda x: x.sum(1), EVERY_DTYPE),
        Check("sums of columns", [ROWS[::-1]], lambda x: x.sum(0), EVERY_DTYPE),
        Check("variance", [ROWS], lambda x: x.var(1)),
        Forward("argmax", [ROWS], lambda x: x.argmax(1), EVERY_DTYPE),
        Check("cumsum", [ROWS], lambda x: x.cumsum(1), EVERY_DTYPE),
        Check("softmax", [MATRIX], lambda x: x.softmax(1)),
        Check("layer norm", [ROWS, ROWS[1:]], lambda x, w: F.layer_norm(x, w.shape, w)),
        Check("batch norm", [IMAGES], lambda x: F.batch_norm(x, None, None, training=True)),
        Check("group norm", [IMAGES], lambda x: F.group_norm(x, 4)),
    ],
    "indexing": [
        Check("embedding", [MATRIX], lambda x: F.embedding(_places(x, 500, 67), x)),
        Forward(
            "scattered sums",
            [(5,), (900,)],
            lambda x, y: x.index_add(0, _places(x, 900, 5), y),
            EVERY_DTYPE,
        ),
        Check("masks", [ROWS], lambda x: x[x > 0], EVERY_DTYPE),
        Forward("sort", [ROWS], lambda x: x.argsort(stable=True), EVERY_DTYPE),
        Forward("unique", [ROWS], torch.unique, EVERY_DTYPE),
        Check("cat", [MATRIX, (67, 3)], lambda x, y: torch.cat([x, y], 1), EVERY_DTYPE),
    ],
    "matmul": [
        Check("odd sizes", [MATRIX, (129, 75)], torch.mm),
        Check("whole tiles", [(512, 256), (384, 256)], F.linear),
        Check("batches", [(7, 33, 40), (7, 40, 24)], torch.bmm),
        Forward("a deep product", [(40, 9000), (24, 9000)], F.linear),
        *(Forward(f"{rows} rows", [(rows, 1024), (2048, 1024)], F.linear) for rows in (1, 8, 30)),
    ],
    "convolution": [
        Check("3x3", [IMAGES, FILTERS], partial(F.conv2d, padding=1)),
        Check(
            "channels_last",
            [IMAGES, FILTERS],
            lambda x, w: F.conv2d(_channels_last(x), w, stride=2),
        ),
        Forward("a stem", [(2, 3, 45, 50), (16, 3, 7, 7)], partial(F.conv2d, stride=2, padding=3)),
        Check("depthwise", [IMAGES, (16, 1, 3, 3)], partial(F.conv2d, padding=1, groups=16)),
        Forward("3-D", [(1, 4, 9, 10, 11), (8, 4, 3, 3, 3)], F.conv3d),
    ],
    "attention": [
        Check(
            "causal", [(2, 3, 75, 32)] * 3, partial(F.scaled_dot_product_attention, is_causal=True)
        ),
        Forward(
            "one query", [(2, 3, 1, 64), *[(2, 3, 700, 64)] * 2], F.scaled_dot_product_attention
        ),
    ],
    "images": [
        Check("max pool", [IMAGES], lambda x: F.max_pool2d(x, 3, 2, 1)),
        Check("average pool", [IMAGES], lambda x: F.adaptive_avg_pool2d(_channels_last(x), 7)),
        Check("bilinear", [IMAGES], partial(F.interpolate, scale_factor=2, mode="bilinear")),
        Check(
            "antialiasing",
            [IMAGES],
            partial(F.interpolate, size=(9, 11), mode="bicubic", antialias=True),
        ),
        Check("reflection", [IMAGES], lambda x: F.pad(x, (2, 3, 1, 4), "reflect")),
        Check(
            "3-D grid_sample",
            [(2, 3, 9, 10, 11), (2, 5, 6, 7, 3)],
            partial(F.grid_sample, align_corners=False),
        ),
    ],
}
