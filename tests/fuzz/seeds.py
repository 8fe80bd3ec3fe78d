"""seeds.py FOLDER READER...: writes each fuzzer's first inputs into a subfolder of its name."""

import sys
import zipfile
from pathlib import Path
from unittest import mock

import numpy as np
import safetensors.torch
import torch
import torch.nn.functional as F
from torch import nn

import pumice
from support.graphs import Function, Stateful


def remember(model, x):
    model.cache.index_copy_(0, model.position, x[:1])
    model.position += 1
    return model.cache.sum(0) + x


# One from each release, with its user shaders, complex tensors and packed weights.
RELEASED = sorted(Path(__file__).parents[1].glob("archives/*/model.pt2"))
SEPARATOR = b"\n--8<--\n"
EXPRESSIONS = [
    "Add(Mul(Integer(2), Symbol('s0', positive=True, integer=True)), Integer(-1))",
    "Max(1, FloorDiv(Symbol('a'), Mod(Symbol('b'), Integer(3))), PowByNatural(2, 61))",
    "TruncToInt(Mul(Float('1.5', precision=53), ToFloat(Symbol('s0')), Rational(1, 2)))",
    "And(Not(Equality(CeilToInt(IntTrueDiv(Symbol('n'), 4)), Abs(Integer(-3)))), true)",
]
ARRAYS = [
    *(
        np.arange(12).reshape(2, 3, 2).astype(dtype, order="CF"[number % 2])
        for number, dtype in enumerate(("<f4", ">f8", "f2", ">i2", "u8", "?", "<c8", ">c16"))
    ),
    np.array(1.5),
    np.ones((2, 0)),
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
    Function(lambda x: torch.view_as_real(torch.fft.rfft2(x).conj() * 1j)),
    Function(lambda x: torch.fft.irfft(torch.polar(x, x) @ torch.complex(x, x), 8)),
    Stateful(remember, cache=torch.zeros(3, 4, 6, 6), position=torch.tensor([1])),
]
# With int8 scales beside the bytes, and with blocks that hold their own.
QUANTIZED = [nn.Sequential(nn.Flatten(2), nn.Linear(36, 32), nn.Linear(32, 8))]


def entries_of(path):
    with zipfile.ZipFile(path) as archive:
        pieces = [p for name in archive.namelist() for p in (name.encode(), archive.read(name))]
    return SEPARATOR.join(pieces)


def write_archives(folder):
    for path in RELEASED:
        (folder / f"{path.parent.name}.entries").write_bytes(entries_of(path))
    for number, model in enumerate(MODELS + QUANTIZED):
        path = folder / f"{number}.pt2"
        shapes = torch.export.ShapesCollection()
        x = torch.randn(2, 4, 6, 6)
        shapes[x] = {0: torch.export.Dim.AUTO}
        quantize = "int4" if model in QUANTIZED else None
        pumice.export(model, (x,), path, dynamic_shapes=shapes, quantize=quantize)
        path.with_suffix(".entries").write_bytes(entries_of(path))
        if number > 0:
            path.unlink()


def write_expressions(folder):
    for number, text in enumerate(EXPRESSIONS):
        (folder / str(number)).write_text(text)


def write_arrays(folder):
    for number, array in enumerate(ARRAYS):
        with (folder / str(number)).open("wb") as file:
            np.lib.format.write_array(file, array, (number % 3 + 1, 0))


def write_npz(folder):
    np.savez(folder / "none.npz")
    for number, array in enumerate(ARRAYS):
        save = (np.savez, np.savez_compressed)[number % 2]
        save(folder / f"{number}.npz", array, mask=ARRAYS[number - 1])
    np.savez_compressed(folder / "zeros.npz", x=np.zeros((100, 100)), mask=True)
    # Python writes ZIP64's directory only past this size.
    with mock.patch("zipfile.ZIP64_LIMIT", 0):
        np.savez_compressed(folder / "wide.npz", x=ARRAYS[0], mask=ARRAYS[1])


def write_safetensors(folder):
    values = torch.arange(6).reshape(2, 3)
    for number, dtype in enumerate((torch.bfloat16, torch.bool, torch.complex64, torch.int64)):
        tensors = {"x": values.to(dtype), "mask": (torch.tensor(1.0), torch.ones(0, 2))[number % 2]}
        metadata = {"format": "pt"} if number < 2 else None
        safetensors.torch.save_file(tensors, folder / str(number), metadata)


WRITERS = {
    "archive": write_archives,
    "expression": write_expressions,
    "npy": write_arrays,
    "npz": write_npz,
    "safetensors": write_safetensors,
}
for name in sys.argv[2:]:
    (corpus := Path(sys.argv[1], name)).mkdir(parents=True, exist_ok=True)
    WRITERS[name](corpus)
