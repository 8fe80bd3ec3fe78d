"""The resizes with precomputed weights: antialiased ones, and those that interpolate uint8."""

from functools import partial

import pytest
import torch
from torch.nn.functional import interpolate

from support.compare import check, check_writes
from support.images import check_gradients, image

MODES = ["bilinear", "bicubic"]
if hasattr(torch.ops.aten, "_upsample_lanczos2d_aa"):
    MODES.append("lanczos")

RESIZES = [
    {"size": (7, 9)},
    {"size": (40, 5)},
    {"size": (23, 50)},
    {"size": (1, 31)},
    {"size": (23, 31)},
    {"scale_factor": (0.37, 1.02)},
]


def resizes(mode, antialias):
    for align_corners in (False,) if mode == "lanczos" else (False, True):
        for options in RESIZES:
            yield partial(
                interpolate, mode=mode, antialias=antialias, align_corners=align_corners, **options
            )


def photo(*shape):
    return torch.randint(256, shape, dtype=torch.uint8, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    "x",
    [image(2, 3, 23, 31), image(1, 8, 23, 31, dtype=torch.float16, channels_last=True)],
    ids=["planar", "channels_last"],
)
def test_floats_and_their_gradients(x, mode):
    for resize in resizes(mode, antialias=True):
        check(resize, x)
        check_gradients(resize, x)


def test_float64_keeps_its_precision():
    x = image(1, 1, 23, 31).double()
    tolerance = {"rtol": 0, "atol": 1e-13}
    check(interpolate, x, size=(9, 40), mode=MODES[-1], antialias=True, tolerance=tolerance)


@pytest.mark.parametrize(
    ("mode", "antialias"),
    [*((mode, True) for mode in MODES), ("bilinear", False), ("bicubic", False)],
)
def test_uint8_is_exact(mode, antialias):
    for x in (photo(2, 3, 23, 31), photo(1, 23, 31, 3).movedim(-1, 1)):
        for resize in resizes(mode, antialias):
            check(resize, x)
    check(interpolate, photo(1, 3, 20, 251), size=(20, 250), mode=mode, antialias=antialias)


def test_writes_only_its_view():
    def resize(out, x):
        torch.ops.aten._upsample_bilinear2d_aa(x, [5, 6], False, out=out)

    check_writes(resize, image(2, 3, 7, 13)[:, :, 1:6, 1::2], image(2, 3, 14, 11).mT)
