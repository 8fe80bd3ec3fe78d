"""A convolution reads the image from before nearest upsampling."""

import math
import os
from functools import partial

import pytest
import torch
import torch.nn.functional as F

import pumice
from support.compare import name_of
from support.gemm_inputs import whole_numbers
from support.graphs import Function, check_compiled, pumice_run, run_exported

EXACT = {"atol": 0, "rtol": 0}
DOUBLED = partial(F.interpolate, scale_factor=2)


def names(kernels):
    return [name.partition("<")[0] for name in kernels]


def layer(resize=DOUBLED, **geometry):
    return lambda x, weight, bias: F.conv2d(resize(x), weight, bias, **geometry).relu()


def whole_inputs(shape, window=(3, 3), dtype=torch.float32):
    return [whole_numbers(each, dtype) for each in (shape, (16, shape[1], *window), (16,))]


def check_skips_upsampling(function, *inputs, **tolerance):
    kernels = names(check_compiled(function, *inputs, **tolerance))
    assert "convolution_upsampled+relu" in kernels and "upsample" not in kernels


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32], ids=name_of)
def test_it_keeps_the_tolerance(dtype):
    x, weight = torch.randn(2, 128, 5, 7), torch.randn(16, 128, 3, 3) / 34
    x[1, 3, 0, 0], x[1, 4, 3, 4] = math.nan, math.nan
    check_skips_upsampling(
        layer(padding=1), x.to(dtype), weight.to(dtype), torch.randn(16).to(dtype)
    )


@pytest.mark.parametrize(("window", "padding"), [((3, 3), (0, 2)), ((2, 1), (1, 0))], ids=str)
def test_other_windows_and_paddings(window, padding):
    resize = partial(F.interpolate, size=(6, 10), mode="nearest-exact")
    inputs = whole_inputs((2, 64, 3, 5), window)
    check_skips_upsampling(layer(resize, padding=padding), *inputs, **EXACT)


def test_a_cast_may_come_between():
    x, weight, bias = whole_inputs((2, 128, 5, 7), dtype=torch.float16)

    def function(x, weight, bias):
        return F.conv2d(DOUBLED(x).to(weight.dtype).contiguous(), weight, bias, padding=1).relu()

    check_skips_upsampling(function, x.float(), weight, bias, **EXACT)


@pytest.mark.parametrize(
    "function",
    [
        layer(partial(F.interpolate, scale_factor=2.15)),  # twice the size, but other pixels
        layer(partial(F.interpolate, size=(10, 11))),
        layer(stride=2),
    ],
)
def test_what_is_not_doubling_is_upsampled(function):
    assert "upsample" in names(check_compiled(function, *whole_inputs((1, 64, 5, 6)), **EXACT))


@pytest.mark.parametrize("shape", [(2, 64, 45, 400), (5, 64, 15, 400)], ids=["bands", "images"])
def test_an_exported_model_works_in_chunks_on_a_small_device(shape, tmp_path, monkeypatch):
    x, weight, bias = whole_inputs(shape)
    model, path = Function(lambda x: layer(padding=1)(x, weight, bias)), tmp_path / "model.pt2"
    pumice.export(model, (x,), path)
    limits = os.environ.get("PUMICE_LIMITS", "")
    monkeypatch.setenv("PUMICE_LIMITS", f"{limits},memory_bytes={2**28}")
    assert torch.equal(run_exported(path, [x])[0], model(x))
    plan = pumice_run(path, "--input", tmp_path / "in0.npy", "--plan").stdout
    assert plan.count("convolution_upsampled") > 2
