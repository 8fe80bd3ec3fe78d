import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from support.compare import FLOATS, assert_same, check, check_writes, name_of, to_device
from support.opinfo import check_opinfo, opinfo_cases
from support.strategies import outputs, shapes, tensors

both_kinds = pytest.mark.parametrize("function", [torch.softmax, torch.log_softmax], ids=name_of)

# Most probabilities of a long row are below the default absolute tolerance.
RELATIVE = {
    torch.float32: {"rtol": 1e-5, "atol": 0},
    torch.float16: {"rtol": 1e-3, "atol": 2**-24},
}


@opinfo_cases(["softmax", "log_softmax"], FLOATS)
def test_opinfo(op, dtype):
    check_opinfo(op, dtype)


@both_kinds
@given(data=st.data())
def test_any_dimension_of_any_view(function, data):
    x = data.draw(tensors(shapes(min_dims=1), st.sampled_from(FLOATS)))
    check(function, x, data.draw(st.integers(-x.dim(), x.dim() - 1)))


@given(data=st.data())
def test_out_may_be_any_view(data):
    x = data.draw(tensors(shapes(min_dims=1, max_dims=3), torch.float32))
    out = data.draw(outputs(x.shape, torch.float32))
    check_writes(lambda out, x: torch.softmax(x, -1, out=out), out, x)


@both_kinds
@pytest.mark.parametrize("dtype", RELATIVE, ids=name_of)
@pytest.mark.parametrize("length", [197, 1024, 1032, 4097, 20_000])
def test_rows_that_are_held_and_rows_that_are_read_twice(function, dtype, length):
    x = (torch.randn(11, length) * 3).to(dtype)
    expected = function(x.double(), 1).to(dtype)  # the CPU's float32 sums drift over such lengths
    assert_same(function(to_device(x), 1), expected, **RELATIVE[dtype])
    assert_same(function(to_device(x.t().contiguous()), 0), expected.t(), **RELATIVE[dtype])


@both_kinds
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=name_of)
@pytest.mark.parametrize("length", [5, 9000])
def test_special_values(function, dtype, length):
    limits = torch.finfo(dtype)
    x = torch.randn(8, length).to(dtype)
    x[0] = -math.inf
    x[1, :-1] = -math.inf
    x[2, 1:] = -math.inf
    x[3, 3] = math.inf
    x[4, 2] = math.nan
    x[5] = limits.min
    x[6, 1] = limits.max
    x[7, ::2] = limits.min
    check(function, x, 1)


@pytest.mark.parametrize("dtype", FLOATS, ids=name_of)
def test_masked_elements_are_exactly_zero(dtype):
    x = torch.tensor([0.5, -math.inf, torch.finfo(dtype).min], dtype=dtype)
    assert to_device(x).softmax(0).tolist() == [1, 0, 0]


@pytest.mark.parametrize("name", ["_softmax", "_log_softmax"])
def test_half_to_float(name):
    function = getattr(torch, name)
    x = torch.randn(3, 40).half()
    assert_same(function(to_device(x), 1, True), function(x.float(), 1, False))


def test_integers_are_an_error():
    with pytest.raises(NotImplementedError, match="not implemented for 'Long'"):
        to_device(torch.arange(3)).softmax(0)
