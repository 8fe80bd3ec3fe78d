import operator
from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from support.compare import DTYPES, FLOATS, INTEGERS, check, check_writes, name_of
from support.device import has_feature
from support.opinfo import check_opinfo, opinfo_cases
from support.strategies import outputs, shapes, tensors

ARITHMETIC = """add sub rsub mul div.no_rounding_mode div.trunc_rounding div.floor_rounding
    floor_divide remainder fmod pow __rpow__ __rmod__ maximum minimum fmax fmin"""
REAL = "atan2 hypot copysign logaddexp xlogy"
BITWISE = "bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift"
EXACT = {"rtol": 0, "atol": 0}
trunc_divide = partial(torch.div, rounding_mode="trunc")


@opinfo_cases(ARITHMETIC.split(), (torch.float32, torch.int32))
def test_opinfo_of_arithmetic(op, dtype):
    # OpInfo turns a zero divisor into the least normal number, which the next test deals with.
    def cpu_is_right(sample):
        if op.name not in ("fmod", "remainder") or not dtype.is_floating_point:
            return True
        return not (torch.as_tensor(sample.args[0]).abs() == torch.finfo(torch.float32).tiny).any()

    check_opinfo(op, dtype, keep=cpu_is_right)


@pytest.mark.parametrize("function", [torch.fmod, torch.remainder], ids=name_of)
def test_remainder_is_exact_where_the_quotient_overflows(function):
    """The CPU's vectorised float32 kernel gives NaN here, so float64 is the reference."""
    a = torch.randn(32, 1) * 1e20
    b = torch.tensor([torch.finfo(torch.float32).tiny, 3e-25, -7e-30])
    expected = function(a.double(), b.double()).float()
    assert torch.equal(function(a.vulkan(), b.vulkan()).cpu(), expected)


@opinfo_cases(REAL.split(), (torch.float32,))
def test_opinfo_of_real_functions(op, dtype):
    check_opinfo(op, dtype)


@opinfo_cases(BITWISE.split(), (torch.int16,))
def test_opinfo_of_bitwise_operators(op, dtype):
    check_opinfo(op, dtype)


@pytest.mark.parametrize("dtype", [*DTYPES, torch.float64], ids=name_of)
def test_every_dtype(dtype):
    a, b = (torch.rand(2, 48) * 9 + 1).to(dtype)
    for function in (torch.add, torch.mul, torch.div, torch.maximum):
        check(function, a, b)


@given(st.data(), st.sampled_from([torch.add, torch.mul]))
def test_broadcasts_and_promotes_any_views(data, function):
    shape = data.draw(shapes())
    a = data.draw(tensors(shape, st.sampled_from(DTYPES)))
    b = data.draw(tensors(shape[data.draw(st.integers(0, len(shape))) :], st.sampled_from(DTYPES)))
    result = check(function, a, b)
    out = data.draw(outputs(shape, result.dtype))
    check_writes(lambda out, a, b: function(a, b, out=out), out, a, b)


@given(st.data())
def test_tensors_of_one_layout(data):
    """Dense ones do without a TensorIterator, and must come out as if they had not."""
    a = data.draw(outputs(shapes(min_side=2), st.sampled_from(FLOATS)))
    b = torch.randn_like(a)
    assert check(torch.sub, a, b, alpha=2).stride() == torch.sub(a, b).stride()
    check_writes(torch.Tensor.sub_, a, b)


@pytest.mark.parametrize("dtype", INTEGERS, ids=name_of)
def test_integer_division_at_the_extremes(dtype):
    info = torch.iinfo(dtype)
    values = torch.tensor([info.min, info.min + 1, -7, -3, 0, 1, 2, 3, 7, info.max]).to(dtype)
    a, b = torch.cartesian_prod(values, values[values != 0]).T.contiguous()
    for function in (trunc_divide, torch.floor_divide, torch.fmod, torch.remainder):
        check(function, a, b)


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64], ids=name_of)
def test_integer_division_never_traps(dtype):
    lowest = torch.iinfo(dtype).min
    a, b = torch.tensor([[5, -5, lowest, 7], [0, 0, -1, -1]], dtype=dtype).to("vulkan")
    assert (a // b).tolist() == [0, 0, lowest, -7]
    assert (a % b).tolist() == [5, -5, 0, 0]


@pytest.mark.parametrize("function", [torch.floor_divide, torch.remainder], ids=name_of)
def test_float_division_rounds_as_python_does(function):
    sizes = torch.tensor([0, 0.1, 0.3, 1, 2.5, 6, 1e9, torch.inf, torch.nan])
    special = torch.cartesian_prod(*[torch.cat([sizes, -sizes])] * 2)
    a, b = torch.cat([special, torch.randn(999, 2) * torch.tensor([50, 1])]).T.contiguous()
    actual = check(function, a, b, tolerance=EXACT).cpu()
    assert torch.equal(actual.nan_to_num().signbit(), function(a, b).nan_to_num().signbit())


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int8, torch.int64], ids=name_of)
def test_shifts_by_any_count(dtype):
    values = torch.tensor([-128, -5, -1, 0, 1, 7, 8, 31, 32, 63, 64, 100]).to(dtype)
    a, b = torch.cartesian_prod(values, values).T.contiguous()
    for function in (operator.lshift, operator.rshift, operator.ilshift, operator.irshift):
        check(function, a, b)
        check(function, a, 3)


def test_integer_powers_wrap_and_round_to_zero():
    base, power = torch.cartesian_prod(torch.arange(-3, 4), torch.arange(-3, 70)).T.contiguous()
    check(torch.pow, base, power)
    with pytest.raises(RuntimeError, match="Integers to negative integer powers"):
        base.to("vulkan") ** -1


@pytest.mark.parametrize("power", [0, 1, 2, 3, 4, 5, -1, -2, -3, 0.5, -0.5, 1.5])
def test_pow_accepts_negative_and_zero_base(power):
    base = torch.tensor([-2.5, -1, -0.75, 0, 0.75, 3, torch.inf, torch.nan])
    check(torch.pow, base, power)
    check(torch.pow, base, torch.full_like(base, power))


def test_float_times_bool_stays_float():
    x, keep = torch.randn(5, 7), torch.rand(5, 7) < 0.5
    check(lambda x, keep: (x * keep, keep * x, x.clone().mul_(keep), x.half() * keep), x, keep)


@pytest.mark.parametrize(("dtype", "bits"), [(torch.int32, 27), (torch.int64, 58)], ids=name_of)
def test_wide_integers_never_pass_through_float(dtype, bits):
    x = (2**bits + 2 * torch.arange(12, dtype=dtype) + 1) * torch.tensor([1, -1] * 6, dtype=dtype)
    near = 2**bits + 3
    check(lambda x: (x.abs(), x.clamp(min=0), x.clamp(max=near), x == x + 1, x - near, x // 3), x)
    check(lambda x: (x.floor(), x.round(), x.masked_fill(x < 0, near), x.maximum(x + 1)), x)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.float64], ids=name_of)
def test_maximum_and_minimum_propagate_nan(dtype):
    a, b = torch.randn(2, 32, dtype=dtype)
    a[4] = b[17] = a[20] = b[20] = torch.nan
    for function in (torch.maximum, torch.minimum, torch.fmax, torch.fmin, torch.clamp_min):
        check(function, a, b)
    check(lambda a: (a.relu(), a.clamp(-1, 1)), a)
    # The CPU of PyTorch 2.11 ignores a NaN that is the only bound.
    if dtype != torch.float64 or has_feature("float64"):
        assert a.vulkan().clamp(max=torch.nan).isnan().all()


def test_logaddexp_and_xlogy_at_special_values():
    values = torch.tensor([0, 1, -1, 200, -200, torch.inf, -torch.inf, torch.nan])
    for function in (torch.logaddexp, torch.xlogy, torch.copysign):
        check(function, values[:, None], values)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: x + x[:3], r"size of tensor a \(8\) must match the size of tensor b \(3\)"),
        (lambda x: x + x.cpu(), "Expected all tensors to be on the same device"),
        (lambda x: x.cpu().mul_(x), "Expected all tensors to be on the same device"),
        (lambda x: torch.add(x, x, out=x.cpu()), "Expected all tensors to be on the same device"),
        (lambda x: x[:1].clone().add_(x), "doesn't match the broadcast shape"),
        (lambda x: x.long().add_(x), "can't be cast to the desired output type"),
        (lambda x: x[1:].add_(x[:-1]), "refer to a single memory location"),
        (lambda x: x[:1].expand(8).add_(x), "refers to a single memory location"),
        (lambda x: x.add(x, alpha=True), "Boolean alpha only supported for Boolean results"),
        (lambda x: x.long().add(1, alpha=0.5), "alpha must not be a floating point number"),
        (lambda x: x.bool() - x.bool(), "Subtraction, the `-` operator, with two bool tensors"),
        (lambda x: x & x, "not implemented for 'Float'"),
        (lambda x: x.div(x, rounding_mode="up"), "div expected rounding_mode to be one of"),
    ],
)
def test_errors(call, message):
    with pytest.raises(RuntimeError, match=message):
        call(torch.ones(8, device="vulkan"))


def test_add_relu():
    x, y = torch.randn(2, 3, 5)
    check(lambda x, y: (torch._add_relu(x, y, alpha=2), torch.ops.aten._add_relu(x, 0.5, 3)), x, y)


def test_cross_product_broadcasts_and_refuses_overlap():
    x = torch.randn(4, 3, 2)
    check(torch.linalg.cross, x, torch.randn(1, 3, 1), dim=1)
    x = x.to("vulkan")
    with pytest.raises(RuntimeError, match="single memory location"):
        torch.linalg.cross(x, x.clone(), dim=1, out=x)
