import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from support.compare import DTYPES, check, check_writes
from support.opinfo import check_opinfo, opinfo_cases
from support.strategies import outputs, shapes, tensors

NAMES = ["where", "masked_fill", "clamp", "clamp_min", "clamp_max", "lerp", "addcmul", "addcdiv"]


@opinfo_cases(NAMES, (torch.float32,))
def test_opinfo(op, dtype):
    check_opinfo(op, dtype)


@given(st.data())
def test_selects_between_any_views(data):
    shape = data.draw(shapes())
    mask = data.draw(tensors(shape[data.draw(st.integers(0, len(shape))) :], torch.bool))
    a = data.draw(outputs(shape, st.sampled_from(DTYPES)))
    b = data.draw(tensors(shape, st.sampled_from(DTYPES)))
    check(torch.where, mask, a, b)
    check_writes(torch.Tensor.masked_fill_, a, mask, 1)


def test_what_is_not_selected_does_not_leak():
    x = torch.tensor([1, torch.nan, torch.inf, -2])
    check(lambda x: (torch.where(x.isfinite(), x, 0), x.masked_fill(x > 0, -torch.inf)), x)


def test_masked_fill_is_contiguous():
    x = torch.randn(4, 6).T
    assert check(torch.masked_fill, x, x > 0, 2).is_contiguous()


@pytest.mark.parametrize("bounds", [(-2, 3), (None, 3), (-2, None), (3, -2), (-1.5, 2.5)], ids=str)
def test_clamp_by_scalars(bounds):
    for x in (torch.arange(-8, 8), torch.linspace(-4, 4, 16).half()):
        check(torch.clamp, x, *bounds)


def test_lerp_reaches_both_ends():
    a, b = torch.randn(2, 64).to("vulkan")
    assert torch.equal(a.lerp(b, 0).cpu(), a.cpu())
    assert torch.equal(a.lerp(b, 1).cpu(), b.cpu())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: torch.where(x, x, x), "where expected condition to be a boolean tensor"),
        (lambda x: torch.where(x > 0, x, x.cpu()), "to be on the same device"),
        (lambda x: torch.where(x > 0, x, x, out=x.long()), "Expected out type to be Float"),
        (lambda x: x.masked_fill(x, 0), "only supports boolean masks"),
        (lambda x: x.masked_fill(x > 0, x), "only supports a 0-dimensional value tensor"),
        (lambda x: x.half().masked_fill(x > 0, -1e9), "without overflow"),
        (lambda x: x[:1].masked_fill_(x > 0, 0), "should match"),
        (lambda x: x.clamp(), "At least one of 'min' or 'max' must not be None"),
        (lambda x: x.char().clamp(max=300), "without overflow"),
        (lambda x: x.long().addcdiv(x.long(), x.long()), "Integer division with addcdiv"),
    ],
)
def test_errors(call, message):
    with pytest.raises(RuntimeError, match=message):
        call(torch.ones(8, device="vulkan"))
