"""The error bounds of src/ops/core/math, in units in the last place (ulp) of the float64 answer."""

import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from support.accuracy import COUNT, assert_within, of_every_size, probes, special_values, uniform
from support.compare import HALVES, assert_same, check, name_of

FLOAT32 = torch.finfo(torch.float32)

UNARY_BOUNDS = {
    "reciprocal": 3,
    "sqrt": 0.501,
    "rsqrt": 2,
    "exp": 1,
    "exp2": 1.5,
    "expm1": 2,
    "log": 1.5,
    "log2": 2,
    "log10": 2.5,
    "log1p": 2,
    "sin": 2.5,
    "cos": 2.5,
    "tan": 4,
    "asin": 2.5,
    "acos": 2,
    "atan": 2,
    "sinh": 3,
    "cosh": 2.5,
    "tanh": 3,
    "asinh": 3,
    "acosh": 3,
    "atanh": 3,
    "erf": 2,
    "erfc": 4,
    "sigmoid": 4,
}
BINARY_BOUNDS = {"div": 3, "fmod": 0, "hypot": 1.5, "atan2": 2.5, "pow": 4}
# The CPU's float64 functions are the reference, and are themselves up to 1 ulp out.
WIDE_BOUNDS = {**dict.fromkeys(UNARY_BOUNDS | BINARY_BOUNDS, 4), "erfc": 6, "fmod": 0, "pow": 16}
PRECISIONS = pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=name_of)


def check_error(name, *inputs):
    bounds = WIDE_BOUNDS if inputs[0].dtype == torch.float64 else UNARY_BOUNDS | BINARY_BOUNDS
    exact = None
    if name in ("sinh", "cosh", "fmod"):  # PyTorch's own overflow near the end of float64's range
        with np.errstate(all="ignore"):
            exact = torch.from_numpy(getattr(np, name)(*(x.double().numpy() for x in inputs)))
    assert_within(bounds[name], getattr(torch, name), *inputs, exact=exact)


@PRECISIONS
@pytest.mark.parametrize("name", UNARY_BOUNDS)
@pytest.mark.no_fallback
def test_unary_error(name, dtype):
    check_error(name, probes(dtype))


@PRECISIONS
@pytest.mark.parametrize("name", BINARY_BOUNDS)
@pytest.mark.no_fallback
def test_binary_error(name, dtype):
    pairs = [
        torch.cartesian_prod(special_values(dtype), special_values(dtype)).unbind(1),
        (of_every_size(dtype), of_every_size(dtype)),
        (uniform(10, dtype), uniform(10, dtype)),
        (uniform(10, dtype), uniform(40, dtype).round()),
        (of_every_size(dtype), uniform(1, dtype)),
        (1 + uniform(0.5, dtype), uniform(300, dtype)),
        (1 + uniform(1e-4, dtype), uniform(1e6, dtype)),
    ]
    a, b = map(torch.cat, zip(*pairs, strict=True))
    check_error(name, a, b)


def test_division_rounds_correctly_unless_the_quotient_is_tiny():
    a, b = of_every_size(), of_every_size()
    is_ordinary = (a / b).abs() > 2.0**-100
    assert_within(0.501, torch.div, a[is_ordinary], b[is_ordinary])
    assert_within(0.501, torch.reciprocal, b[b.abs() < 2.0**100])


@PRECISIONS
@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
def test_angles_beside_multiples_of_a_quarter_turn(name, dtype):
    angles = (torch.arange(COUNT, dtype=torch.float64) * (math.pi / 2)).to(dtype)
    check_error(name, angles)


@PRECISIONS
def test_exact_quotients_and_roots_are_exact(dtype):
    a, b = torch.randint(1, 4096, (2, COUNT)).to(dtype)
    check(lambda a, b: (a * b / b, a / a), a, b, tolerance={"rtol": 0, "atol": 0})
    assert torch.equal((a * a).to("vulkan").sqrt().cpu(), a)


def test_float64_division_and_root_have_float64_precision():
    a, b = torch.randn(2, COUNT, dtype=torch.float64) * torch.exp2(uniform(400).double())
    special = torch.cartesian_prod(special_values(), special_values()).double()
    a, b = torch.cat([a, special[:, 0]]), torch.cat([b, special[:, 1]])
    actual = a.to("vulkan") / b.to("vulkan"), a.to("vulkan").sqrt(), a.to("vulkan").rsqrt()
    assert_same(actual, (a / b, a.sqrt(), a.rsqrt()), rtol=2**-52, atol=0)


@PRECISIONS
def test_exact_powers_and_logarithms_are_exact(dtype):
    base, power = torch.cartesian_prod(torch.arange(-15, 16), torch.arange(7)).to(dtype).unbind(1)
    expected = (base.long() ** power.long()).to(dtype)
    assert torch.equal((base.to("vulkan") ** power.to("vulkan")).cpu(), expected)
    steps = torch.arange(11, dtype=dtype)
    assert torch.equal((10**steps).to("vulkan").log10().cpu(), steps)
    assert torch.equal(steps.to("vulkan").exp2().log2().cpu(), steps)


def test_gelu_is_as_close_as_the_usual_formula():
    x = torch.cat([uniform(1), uniform(8)])
    error = (F.gelu(x.to("vulkan")).cpu() - F.gelu(x.double())).abs()
    assert (error <= 2 * FLOAT32.eps * x.abs()).all()


@pytest.mark.parametrize("dtype", HALVES, ids=name_of)
@pytest.mark.parametrize(
    "function", [torch.sigmoid, torch.tanh, F.silu, F.mish, F.softplus, F.logsigmoid], ids=name_of
)
def test_activations_of_every_16_bit_value(function, dtype):
    x = torch.arange(COUNT).to(torch.int16).view(dtype)
    # One step of the dtype, or what is lost when a factor is flushed as a float32 denormal.
    step = torch.finfo(dtype).eps
    floor = max(step * torch.finfo(dtype).tiny, 100 * FLOAT32.tiny)
    assert_same(function(x.to("vulkan")), function(x.double()).to(dtype), rtol=step, atol=floor)
