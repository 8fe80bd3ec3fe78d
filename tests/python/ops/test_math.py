"""The error bounds of src/ops/math, in units in the last place (ulp) of the float64 answer."""

import math

import pytest
import torch
import torch.nn.functional as F

from support.compare import HALVES, assert_same, check, name_of

COUNT = 1 << 16
FLOAT32 = torch.finfo(torch.float32)
MAGNITUDES = [0, FLOAT32.tiny, 1e-30, 0.25, 0.5, 1, 2, 3, 2.0**24, 1e30, FLOAT32.max, math.inf]
SPECIAL = torch.tensor([*MAGNITUDES, *(-float(x) for x in MAGNITUDES), math.nan])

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


def uniform(limit):
    return (torch.rand(COUNT, dtype=torch.float64) * 2 - 1).mul(limit).float()


def of_every_size():
    return (uniform(1).sign() * torch.exp2(uniform(126.5).double() + 1)).float()


def probes():
    near_one = 1 + uniform(1) * torch.exp2(-uniform(24).abs())
    return torch.cat([SPECIAL, of_every_size(), near_one, *map(uniform, (1, 4, 12, 110, 1e4))])


def assert_within(bound, function, *inputs):
    """Special values must match exactly. Denormal results may have been flushed."""
    actual = function(*(x.to("vulkan") for x in inputs)).cpu().double()
    exact = function(*(x.double() for x in inputs))
    ulp = torch.exp2(exact.abs().frexp().exponent.double() - 24)
    error = ((actual - exact).abs() / ulp).nan_to_num(nan=math.inf)
    error[(exact == 0) & (actual != 0)] = math.inf
    error[(actual == exact.float()) | (actual.isnan() & exact.isnan())] = 0
    error[(exact != 0) & (exact.abs() < FLOAT32.tiny) & (actual.abs() <= FLOAT32.tiny)] = 0
    error[(actual.signbit() != exact.signbit()) & ~exact.isnan()] = math.inf
    worst = error.argmax()
    where = [x[worst].item() for x in inputs]
    assert error[worst] <= bound, f"{actual[worst]} for {exact[worst]} at {where}"


@pytest.mark.parametrize("name", UNARY_BOUNDS)
def test_unary_error(name):
    assert_within(UNARY_BOUNDS[name], getattr(torch, name), probes())


@pytest.mark.parametrize("name", BINARY_BOUNDS)
def test_binary_error(name):
    pairs = [
        torch.cartesian_prod(SPECIAL, SPECIAL).unbind(1),
        (of_every_size(), of_every_size()),
        (uniform(10), uniform(10)),
        (uniform(10), uniform(40).round()),
        (of_every_size(), uniform(1)),
        (1 + uniform(0.5), uniform(300)),
        (1 + uniform(1e-4), uniform(1e6)),
    ]
    a, b = map(torch.cat, zip(*pairs, strict=True))
    assert_within(BINARY_BOUNDS[name], getattr(torch, name), a, b)


def test_division_rounds_correctly_unless_the_quotient_is_tiny():
    a, b = of_every_size(), of_every_size()
    is_ordinary = (a / b).abs() > 2.0**-100
    assert_within(0.501, torch.div, a[is_ordinary], b[is_ordinary])
    assert_within(0.501, torch.reciprocal, b[b.abs() < 2.0**100])


@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
def test_angles_beside_multiples_of_a_quarter_turn(name):
    angles = (torch.arange(COUNT, dtype=torch.float64) * (math.pi / 2)).float()
    assert_within(UNARY_BOUNDS[name], getattr(torch, name), angles)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=name_of)
def test_exact_quotients_and_roots_are_exact(dtype):
    a, b = torch.randint(1, 4096, (2, COUNT)).to(dtype)
    check(lambda a, b: (a * b / b, a / a), a, b, tolerance={"rtol": 0, "atol": 0})
    assert torch.equal((a * a).to("vulkan").sqrt().cpu(), a)


def test_float64_division_and_root_have_float64_precision():
    a, b = torch.randn(2, COUNT, dtype=torch.float64) * torch.exp2(uniform(400).double())
    special = torch.cartesian_prod(SPECIAL, SPECIAL).double()
    a, b = torch.cat([a, special[:, 0]]), torch.cat([b, special[:, 1]])
    actual = a.to("vulkan") / b.to("vulkan"), a.to("vulkan").sqrt(), a.to("vulkan").rsqrt()
    assert_same(actual, (a / b, a.sqrt(), a.rsqrt()), rtol=2**-52, atol=0)


def test_exact_powers_and_logarithms_are_exact():
    base, power = torch.cartesian_prod(torch.arange(-15.0, 16), torch.arange(7.0)).unbind(1)
    expected = (base.long() ** power.long()).float()
    assert torch.equal((base.to("vulkan") ** power.to("vulkan")).cpu(), expected)
    steps = torch.arange(11.0)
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
