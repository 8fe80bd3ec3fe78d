"""The errors, branch cuts and special values of src/ops/core/math/complex, against NumPy's C99."""

import math

import numpy as np
import pytest
import torch

from support.compare import name_of

pytestmark = pytest.mark.no_fallback

# In units of the dtype's epsilon times the modulus of the answer.
BOUND = 4
OF_C99 = {
    "abs": np.abs,
    "angle": np.angle,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "log": np.log,
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "sinh": np.sinh,
    "cosh": np.cosh,
    "tanh": np.tanh,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "asinh": np.arcsinh,
    "acosh": np.arccosh,
    "atanh": np.arctanh,
}
DERIVED = {
    "log2": np.log2,
    "log10": np.log10,
    "reciprocal": lambda z: 1 / z,
    "rsqrt": lambda z: 1 / np.sqrt(z),
    "sgn": lambda z: z / np.abs(z),
    "log1p": lambda z: np.where(np.abs(z) < 0.5, 2 * np.arctanh(z / (2 + z)), np.log1p(z)),
    "expm1": lambda z: np.where(np.abs(z) < 1, 2 * np.exp(z / 2) * np.sinh(z / 2), np.exp(z) - 1),
}
# The float64 functions share their source with the float32 ones, and are slow to compile.
CASES = [(name, torch.complex64) for name in OF_C99 | DERIVED] + [
    (name, torch.complex128) for name in ("sqrt", "exp", "log", "atanh")
]


def grid(magnitudes, dtype):
    parts = torch.tensor(magnitudes, dtype=dtype.to_real())
    parts = torch.cat([parts, -parts])
    return torch.view_as_complex(torch.cartesian_prod(parts, parts))


def finite_probes(dtype):
    """Of ordinary sizes, of all sizes, near 1 and its kin, on the cuts, and near overflow."""
    info = torch.finfo(dtype)
    exponents = (torch.rand(2000, 2, dtype=dtype.to_real()) * 2 - 1) * math.log2(info.max) * 0.45
    sized = torch.view_as_complex(exponents.exp2() * torch.randn(2000, 2).sign())
    edges = grid(
        [0, 1e-30, 1e-3, 0.5, 1 - info.eps, 1, 1 + info.eps, 2, math.log(info.max) + 0.2], dtype
    )
    huge = grid([info.max / 2, 3], dtype)
    return torch.cat([torch.randn(2000, dtype=dtype) * 3, sized, edges[edges != 0], huge])


def exactly(function, *inputs):
    with np.errstate(all="ignore"):
        return function(*(z.numpy().astype(np.clongdouble) for z in inputs))


def assert_near(actual, exact, *inputs, bound=BOUND):
    """Wherever the answer is a normal number."""
    info = torch.finfo(actual.dtype)
    modulus = np.abs(exact)
    is_judged = (modulus > info.tiny / info.eps) & (np.abs(exact.real) < info.max)
    is_judged &= np.abs(exact.imag) < info.max
    with np.errstate(all="ignore"):
        errors = np.abs(actual.cpu().numpy() - exact) / (modulus * info.eps)
    errors = np.where(is_judged, np.nan_to_num(errors, nan=np.inf), 0)
    worst = errors.argmax()
    assert is_judged.mean() > 0.4
    assert errors[worst] <= bound, ([z[worst] for z in inputs], actual[worst], exact[worst])


@pytest.mark.parametrize(("name", "dtype"), CASES, ids=name_of)
def test_error(name, dtype):
    z = finite_probes(dtype)
    assert_near(getattr(torch, name)(z.to("vulkan")), exactly((OF_C99 | DERIVED)[name], z), z)


@pytest.mark.parametrize("name", OF_C99)
def test_special_values(name):
    z = grid([0, 1, 2, math.inf, math.nan], torch.complex64)
    if name == "acosh":  # C17 changed this value, so it depends on NumPy's C library
        z = z[(z.real != 0) | ~z.imag.isnan()]
    actual = getattr(torch, name)(z.to("vulkan")).cpu().to(z.dtype)
    exact = torch.from_numpy(exactly(OF_C99[name], z).astype(np.complex64))
    actual, exact = torch.view_as_real(actual), torch.view_as_real(exact)
    torch.testing.assert_close(actual.abs(), exact.abs(), equal_nan=True)
    # Beside a NaN, or where the angle is infinite, C leaves many signs open.
    has_signs = z.isfinite() if name[0] != "a" else ~z.isnan()
    assert torch.equal(actual[has_signs].signbit(), exact[has_signs].signbit())


@pytest.mark.parametrize("dtype", [torch.complex64, torch.complex128], ids=name_of)
def test_division_does_not_overflow(dtype):
    a = finite_probes(dtype)
    b = torch.cat([a[:-16][torch.randperm(len(a) - 16)], a[-16:].flip(0) * 1.9])
    assert_near(a.to("vulkan") / b.to("vulkan"), exactly(np.divide, a, b), a, b)


def test_division_by_zero_and_infinity():
    divisors = torch.tensor([0, complex(math.inf, 1), complex(-math.inf, math.inf)])
    quotients = torch.full((3,), 1 - 2j, device="vulkan") / divisors.to("vulkan")
    assert quotients.tolist() == [complex(math.inf, -math.inf), 0, 0]


def test_a_large_power_keeps_its_digits():
    base, power = (torch.randn(4000, dtype=torch.complex64) * 5 for _ in range(2))
    actual = base.to("vulkan") ** power.to("vulkan")
    assert_near(actual, exactly(np.power, base, power), base, power, bound=16)


def test_powers_of_zero():
    powers = torch.tensor([0, 2, 0.5 + 1j], device="vulkan")
    assert (torch.zeros_like(powers) ** powers).tolist() == [1, 0, 0]
