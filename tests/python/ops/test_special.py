"""The error bounds of src/ops/core/math/special, and its exact functions."""

import math
from functools import partial

import pytest
import torch
from torch import special

from support.accuracy import assert_within, of_every_size, special_values, uniform
from support.compare import FLOATS, assert_same, check, check_writes, name_of

EXACT = {"rtol": 0, "atol": 0}
SOME = slice(4096)


def anywhere(dtype):
    ranges = [uniform(limit, dtype)[SOME] for limit in (1, 4, 12, 80)]
    return torch.cat([special_values(dtype), of_every_size(dtype)[SOME], *ranges])


def positive(dtype):
    return anywhere(dtype).abs()


def moderate(dtype):
    x = anywhere(dtype)
    return x[(x.abs() <= 80) & (x.abs() > 1e-9)]


def probabilities(dtype):
    x = anywhere(dtype)
    return torch.cat([x, 1 - torch.exp2(-uniform(53, dtype)[SOME].abs())])


# The function, its inputs, the bound in ulp, and the smallest result whose ulp counts.
BOUNDS = {
    "lgamma": (torch.lgamma, positive, 8, 0),
    "lgamma_reflected": (torch.lgamma, anywhere, 8, 8),
    "digamma": (torch.digamma, anywhere, 8, 4),
    "trigamma": (partial(torch.polygamma, 1), positive, 8, 0),
    "polygamma": (partial(torch.polygamma, 3), moderate, 8, 0),
    "erfinv": (torch.erfinv, probabilities, 8, 0),
    "ndtri": (special.ndtri, probabilities, 8, 0),
    "erfcx": (special.erfcx, anywhere, 8, 0),
    "log_ndtr": (special.log_ndtr, anywhere, 8, 0.1),
    "i0": (torch.i0, moderate, 8, 0),
    "i1e": (special.i1e, anywhere, 8, 0),
    "k0": (special.modified_bessel_k0, moderate, 10, 0),
    "scaled_k1": (special.scaled_modified_bessel_k1, anywhere, 8, 0),
    "j0": (special.bessel_j0, moderate, 10, 1),
    "j1": (special.bessel_j1, moderate, 10, 1),
    "y0": (special.bessel_y0, moderate, 10, 1),
    "y1": (special.bessel_y1, moderate, 10, 1),
}


@pytest.mark.parametrize("name", BOUNDS)
def test_error(name):
    function, inputs, bound, floor = BOUNDS[name]
    assert_within(bound, function, inputs(torch.float32), floor=floor)


@pytest.mark.parametrize("name", ["lgamma", "ndtri", "i1e", "scaled_k1"])
def test_float64_has_float64_precision(name):
    function, inputs, _, floor = BOUNDS[name]
    tolerance = {"rtol": 1e-14, "atol": 1e-14 * floor + 1e-300}
    check(function, inputs(torch.float64), tolerance=tolerance)


@pytest.mark.parametrize("function", [torch.igamma, torch.igammac], ids=name_of)
def test_incomplete_gamma_from_tail_to_tail(function):
    a = torch.logspace(-3, 9, 100)[:, None]
    x = (a + torch.linspace(-6, 6, 49) * a.sqrt()).abs()
    assert_same(function(a.to("vulkan"), x.to("vulkan")), function(a.double(), x.double()).float())
    edges = torch.tensor([-1, 0, 1, math.inf, math.nan])
    check(function, edges[:, None], edges)


def test_zeta():
    s = torch.tensor([0.5, 1, 1.001, 1.5, 2, 3, 7, 40])[:, None]
    q = torch.tensor([-1000.25, -3, -2.75, 0, 0.3, 1, 9.5, 1e4, 1e20])
    expected = special.zeta(s.double(), q.double()).float()
    assert_same(special.zeta(s.to("vulkan"), q.to("vulkan")), expected, rtol=1.3e-6, atol=1e-30)


@pytest.mark.parametrize(
    "name", ["chebyshev_polynomial_v", "hermite_polynomial_h", "legendre_polynomial_p"]
)
def test_polynomials(name):
    x = torch.linspace(-1.25, 1.25, 11, dtype=torch.float64)[:, None]
    check(getattr(special, name), x, torch.tensor([-1, -0.5, 1, 2.9, 9, 60], dtype=torch.float64))


@pytest.mark.parametrize("dtype", [*FLOATS, torch.float64], ids=name_of)
def test_nextafter_and_frexp_are_exact(dtype):
    x = special_values(torch.float32).to(dtype)
    x = torch.cat([x, torch.nextafter(x[:2], x[-2:-1].abs()), x.new_tensor([0.3, -7.7])])
    actual = torch.nextafter(x.to("vulkan")[:, None], x.to("vulkan"))
    assert_same(actual, torch.nextafter(x[:, None], x), **EXACT)
    check(torch.frexp, x, tolerance=EXACT)


def test_nextafter_takes_a_host_scalar_and_a_wider_out():
    x = torch.randn(5)
    check(lambda x: torch.nextafter(x, torch.tensor(9.0)), x, tolerance=EXACT)
    out = torch.zeros(10, dtype=torch.float64)[::2]
    check_writes(lambda out, x: torch.nextafter(x, -x, out=out), out, x, tolerance=EXACT)


def test_ldexp_does_not_overflow_on_the_way():
    x, exponents = torch.tensor([2.0**-120, 3e38, 0, 1.5, -1.5]), [240, -240, 999, 999, -999]
    check(torch.ldexp, x, torch.tensor(exponents), tolerance=EXACT)


@pytest.mark.parametrize(("dtype", "limit"), [(torch.int8, 127), (torch.int64, 2**40)])
def test_gcd_and_lcm(dtype, limit):
    a, b = torch.randint(-limit, limit, (2, 500), dtype=dtype)
    a[:2], b[1:3] = 0, 0
    check(lambda a, b: (a.gcd(b), a.lcm(b)), a, b)
