"""Writes each fuzzer's first inputs into a folder of its name, within the folder given."""

import sys
import zipfile
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

import pumice
from support.graphs import Function, Stateful


def remember(model, x):
    model.cache.index_copy_(0, model.position, x[:1])
    model.position += 1
    return model.cache.sum(0) + x


SEPARATOR = b"\n--8<--\n"
EXPRESSIONS = [
    "Add(Mul(Integer(2), Symbol('s0', positive=True, integer=True)), Integer(-1))",
    "Max(1, FloorDiv(Symbol('a'), Mod(Symbol('b'), Integer(3))), PowByNatural(2, 61))",
    "TruncToInt(Mul(Float('1.5', precision=53), ToFloat(Symbol('s0')), Rational(1, 2)))",
    "And(Not(Equality(CeilToInt(IntTrueDiv(Symbol('n'), 4)), Abs(Integer(-3)))), true)",
]
# Small, so that a mutation is likely to land in what matters.
MODELS = [
    nn.Conv2d(4, 4, 3, groups=2),
    nn.ConvTranspose2d(4, 4, 2, 2),
    nn.MaxPool2d(3, 2, 1, return_indices=True),
    nn.AdaptiveAvgPool2d(2),
    nn.GroupNorm(2, 4),
    nn.LayerNorm(6),
    nn.Linear(6, 2),
    nn.Upsample(scale_factor=2, mode="bilinear"),
    Function(lambda x: F.grid_sample(x, x[..., :2], align_corners=True)),
    Function(lambda x: F.scaled_dot_product_attention(x, x, x)),
    Function(lambda x: torch.cat([F.pad(x, (1, -1)), F.pad(x, (-1, 1, 0, 0), "reflect")])),
    Function(lambda x: x.gather(1, x.argmax(1, keepdim=True)).flip(2).cumsum(3)),
    Function(lambda x: x.index_put((x.topk(2)[1],), x.var())),
    Function(lambda x: x.unfold(2, 2, 2).diagonal(1).softmax(0).permute(3, 2, 1, 0) + 1),
    Stateful(remember, cache=torch.zeros(3, 4, 6, 6), position=torch.tensor([1])),
]
# With int8 scales beside the bytes, and with blocks that hold their own.
QUANTIZED = [nn.Sequential(nn.Flatten(2), nn.Linear(36, 32), nn.Linear(32, 8))]


def write_archives(folder):
    for number, model in enumerate(MODELS + QUANTIZED):
        path = folder / f"{number}.pt2"
        shapes = torch.export.ShapesCollection()
        x = torch.randn(2, 4, 6, 6)
        shapes[x] = {0: torch.export.Dim.AUTO}
        quantize = "int4" if model in QUANTIZED else None
        pumice.export(model, (x,), path, dynamic_shapes=shapes, quantize=quantize)
        with zipfile.ZipFile(path) as archive:
            pieces = [p for name in archive.namelist() for p in (name.encode(), archive.read(name))]
        path.with_suffix(".entries").write_bytes(SEPARATOR.join(pieces))
        if number > 0:
            path.unlink()


def write_expressions(folder):
    for number, text in enumerate(EXPRESSIONS):
        (folder / str(number)).write_text(text)


def write_arrays(folder):
    for number, dtype in enumerate(("<f4", ">f8", "f2", ">i2", "u8", "?")):
        with (folder / str(number)).open("wb") as file:
            array = np.arange(12).reshape(2, 3, 2).astype(dtype, order="CF"[number % 2])
            np.lib.format.write_array(file, array, (number % 3 + 1, 0))


for name, write in (
    ("archive", write_archives),
    ("expression", write_expressions),
    ("npy", write_arrays),
):
    (corpus := Path(sys.argv[1], name)).mkdir(parents=True, exist_ok=True)
    write(corpus)
