import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from support.compare import assert_same, check, check_writes, name_of, to_device
from support.strategies import shapes, tensors

EXACT = {"rtol": 0, "atol": 0}
# Teams within a subgroup and beyond one, several tiles and split rows; along and across rows,
# with and without vector accesses.
LAYOUTS = [
    *(((37, length), 1) for length in (3, 24, 1023, 1024, 9000)),
    *(((length,), 0) for length in (70_000, 70_001)),
    *(((length, width), 0) for length, width in ((5, 4000), (3001, 16), (3001, 7), (70, 264))),
    ((3, 50, 8), 1),
]


def small_integers(shape, dtype):
    """Makes values whose sums are exact in any order."""
    return torch.randint(-3, 4, shape).to(dtype)


@pytest.mark.parametrize(("shape", "dim"), LAYOUTS, ids=str)
def test_cumsum(shape, dim):
    check(torch.cumsum, small_integers(shape, torch.float32), dim, tolerance=EXACT)


def test_halves_are_rounded_once():
    for shape, dim in (((37, 1024), 1), ((3001, 16), 0)):
        check(torch.cumsum, small_integers(shape, torch.float16) + 3, dim, tolerance=EXACT)


def test_int64_keeps_its_bits():
    check(torch.cumsum, torch.randint(2**45, (70_000,)), 0)


@pytest.mark.parametrize(("scan", "shape"), [(torch.cummax, (70_001,)), (torch.cummin, (3001, 6))])
def test_extremes_with_ties_and_nan(scan, shape):
    x = small_integers(shape, torch.float32).cumsum(0)
    x[0] = -torch.inf if scan is torch.cummax else torch.inf
    x.view(-1)[[-900, -500]] = torch.nan
    check(lambda x: tuple(scan(x, 0)), x, tolerance=EXACT)


def test_long_products():
    check(torch.cumprod, torch.randint(0, 2, (70_000,)) * 2.0 - 1, 0, tolerance=EXACT)


def test_logcumsumexp_with_infinities():
    x = torch.randn(3, 20_000) * 30
    x[0, :100] = -torch.inf
    x[1, [50, 60]] = torch.inf
    x[2, 19_000] = torch.nan
    check(torch.logcumsumexp, x, 1)


def test_a_long_sum_is_accurate():
    x = torch.rand(1_000_000)
    assert_same(to_device(x).cumsum(0), x.double().cumsum(0).float())


@given(tensors(shapes(max_dims=3), torch.float32), st.integers(0, 2))
def test_any_view(x, dim):
    check(torch.cumsum, x, dim % max(x.dim(), 1))


@pytest.mark.parametrize("dtype", [torch.int8, torch.float16, torch.float64], ids=name_of)
def test_the_input_is_cast_first(dtype):
    x = torch.rand(3, 101) * 100
    expected = x.to(dtype).double().cumsum(1)
    expected = expected if dtype.is_floating_point else expected.long()
    assert_same(to_device(x).cumsum(1, dtype=dtype), expected.to(dtype))


def test_in_place_and_out():
    x = small_integers((2, 40_000), torch.float32)
    check_writes(lambda view: view.cumsum_(1), x[:, 1::2])
    check_writes(lambda out, x: torch.cumsum(x, 0, out=out), torch.zeros(40_000, 3).t()[1:], x)
