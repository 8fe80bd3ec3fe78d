import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from support.compare import FLOATS, assert_same, check, check_writes, name_of, to_device
from support.opinfo import check_opinfo, opinfo_cases
from support.strategies import outputs, random_values, shapes, tensors

SUMS = ["sum", "mean", "prod", "var", "std", "var_mean", "std_mean"]
EXTREMES = ["amax", "amin", "aminmax", "argmax", "argmin"] + [
    f"{name}.reduction_{form}" for name in ("max", "min") for form in ("no_dim", "with_dim")
]

# A shape and the dimensions to reduce, for each way in which threads share the work.
LAYOUTS = {
    "along-wide": ((5, 1024), 1),
    "along-narrow": ((5, 1023), 1),
    "along-many-rows": ((700, 264), 1),
    "along-two-passes": ((2, 80_000), 1),
    "along-two-loops": ((9, 3, 40), (0, 2)),
    "across-wide": ((70, 72), 0),
    "across-narrow": ((70, 71), 0),
    "across-two-passes": ((2100, 32), 0),
    "across-two-loops": ((2, 9000, 3), 1),
}
layouts = pytest.mark.parametrize(("shape", "dim"), LAYOUTS.values(), ids=LAYOUTS)


def small_integers(shape, dtype):
    """Makes values whose sums are exact in any order, and whose extremes are full of ties."""
    return random_values(math.prod(shape), torch.int32, seed=1).view(shape).to(dtype)


@opinfo_cases([*SUMS, *EXTREMES, "all", "any"], [torch.float32])
def test_opinfo(op, dtype):
    check_opinfo(op, dtype)


@opinfo_cases(["sum", "max.reduction_with_dim", "any"], [torch.bfloat16, torch.uint8, torch.bool])
def test_opinfo_of_other_dtypes(op, dtype):
    check_opinfo(op, dtype)


@pytest.mark.parametrize(
    "dtype", [torch.float16, torch.float64, torch.int8, torch.int32, torch.int64], ids=name_of
)
def test_each_reduction_takes(dtype):
    functions = [torch.sum, torch.prod, torch.amax, torch.amin, torch.min, torch.argmax, torch.all]
    if dtype.is_floating_point:
        functions += [torch.mean, torch.std_mean]
    for function in functions:
        check(function, random_values(35, dtype, seed=2).view(5, 7), 1)


@pytest.mark.parametrize("function", [torch.sum, torch.amin, torch.var_mean], ids=name_of)
@given(data=st.data())
def test_any_dimensions_of_any_view(function, data):
    x = data.draw(tensors(shapes(min_dims=1, min_side=2), st.sampled_from(FLOATS)))
    dims = data.draw(st.lists(st.integers(0, x.dim() - 1), min_size=1, unique=True))
    if function is torch.sum:
        x.untyped_storage().copy_(
            small_integers([x.untyped_storage().size() // x.itemsize], x.dtype).untyped_storage()
        )
    check(function, x, dims, keepdim=data.draw(st.booleans()))


@given(data=st.data())
def test_argmax_counts_positions_in_row_major_order(data):
    x = data.draw(tensors(shapes(min_side=1), torch.int16))
    check(torch.argmax, x)


@given(data=st.data())
def test_out_may_be_any_view(data):
    x = data.draw(tensors(shapes(min_dims=2), torch.int32))
    out = data.draw(outputs(x.shape[1:], torch.int32))
    check_writes(lambda out, x: torch.sum(x, 0, out=out), out, x)


def test_two_passes_write_through_strides():
    x = small_integers((9000, 2, 3), torch.float32).transpose(1, 2)
    check_writes(lambda out, x: torch.sum(x, 0, out=out), torch.zeros(3, 4)[:, ::2], x)


@layouts
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=name_of)
def test_sum_in_each_layout(shape, dim, dtype):
    check(torch.sum, small_integers(shape, dtype), dim, tolerance={"rtol": 0, "atol": 0})


@layouts
def test_extremes_in_each_layout(shape, dim):
    x = small_integers(shape, torch.float32)
    dim = dim if isinstance(dim, int) else dim[0]
    check(torch.max, x, dim)
    check(torch.max, torch.randn(shape), dim)
    check(torch.max, x.masked_fill(torch.rand(shape) < 0.002, math.nan), dim)


@layouts
def test_variance_in_each_layout(shape, dim):
    check(torch.var_mean, torch.randn(shape) + 3, dim)


def test_ties_and_infinities_give_the_first_index():
    x = torch.tensor([[-math.inf] * 40, [math.inf] * 40, [0.0, -0.0] * 20, [math.nan] * 40])
    check(lambda x: (x.max(1), x.min(1)), x)


def test_extremes_propagate_nan():
    x = torch.randn(21)
    x[4] = math.nan
    check(lambda x: (x.amax(), x.amin(), x.max(), x.argmax(), x.argmin()), x)


def test_empty_reductions_return_the_identity():
    x = torch.empty(3, 0)
    check(lambda x: (x.sum(1), x.prod(1), x.mean(1), x.sum(0), x.amax(0)), x)
    check(lambda m: (m.all(), m.all(1), m.any(), m.any(1)), x.bool())


@pytest.mark.parametrize(
    "function", [torch.max, torch.argmin, lambda x: x.amax(1), lambda x: x.min(1)], ids=name_of
)
def test_empty_extremes_are_errors(function):
    with pytest.raises((RuntimeError, IndexError), match="Expected reduction dim"):
        function(torch.empty(3, 0, device="vulkan"))


def test_variance_of_too_few_elements_warns():
    for length in (0, 1):
        with pytest.warns(UserWarning, match="degrees of freedom"):
            actual = torch.var_mean(to_device(torch.ones(2, length)), 1)
        mean = 1.0 if length else math.nan
        assert_same(actual, (torch.full((2,), math.nan), torch.full((2,), mean)))


def test_variance_of_integers_is_an_error():
    with pytest.raises(RuntimeError, match="only support floating point"):
        to_device(torch.arange(3)).var()


def test_variance_survives_a_large_mean():
    check(torch.var, torch.full((3, 50), 1e30), 1)
    # Means near 1e4 are rounded to 1e-3, and so are deviations. A sum of squares would be off by 8.
    check(torch.var, torch.randn(3, 5000) + 1e4, 1, tolerance={"rtol": 1e-3, "atol": 0})


def test_half_averages_accumulate_in_float():
    x = (torch.rand(1, 2, 200, 200) + 4).half()  # a plane's sum is beyond float16
    check(lambda x: (x.mean((2, 3)), x.var((2, 3)), x.sum(3)), x)


def test_long_sums_stay_accurate():
    x = torch.full((1,), 0.1).expand(1 << 21)
    assert_same(to_device(x).mean(), x[0])


@pytest.mark.parametrize(("dtype", "bits"), [(torch.int32, 27), (torch.int64, 58)], ids=name_of)
def test_wide_integers_never_pass_through_float(dtype, bits):
    x = torch.randint(2 ** (bits - 1), 2**bits, (12,), dtype=dtype) | 1
    x[::2] *= -1
    check(lambda x: (x.max(), x.sum(), x.prod(), x.min(0)), x)


@pytest.mark.parametrize("dtype", [torch.int8, torch.bool, torch.bfloat16], ids=name_of)
def test_elements_are_cast_before_they_are_summed(dtype):
    x = torch.tensor([100.7, 100.7, -0.9, 1.001, -1.0, -100.5, -100.5])
    assert_same(to_device(x).sum(dtype=dtype), x.to(dtype).float().sum().to(dtype))


def test_all_of_no_dimensions_reduces_nothing():
    check(lambda x: x.all(dim=()), torch.tensor([[0.0, 0.5], [math.nan, -0.0]]))


def test_sums_are_deterministic():
    x = to_device(torch.randn(200_000))
    assert len({x.sum().item() for _ in range(5)}) == 1


def test_equal():
    x = torch.arange(6.0).view(2, 3)
    nan = torch.tensor(math.nan)
    pairs = [(x, x), (x, x.long()), (x, x.flip(0)), (x, x[None]), (x[:0], x[:0]), (nan, nan)]
    for pair in pairs:
        assert torch.equal(*to_device(pair)) == torch.equal(*pair)


def test_nansum_and_count_nonzero_in_two_passes():
    shape, dim = LAYOUTS["along-two-passes"]
    x = small_integers(shape, torch.float32)
    x[x == 3] = math.nan
    check(torch.nansum, x, dim)
    check(torch.count_nonzero, x, dim)


def test_vectors_of_eight_bytes():
    check(torch.sum, small_integers((6, 5, 196), torch.float16), (0, 2))
    check(torch.argmax, small_integers((70, 12), torch.uint8), 0)
