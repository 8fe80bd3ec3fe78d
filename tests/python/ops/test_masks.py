import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from support.compare import DTYPES, FLOATS, assert_same, check, check_writes, name_of, to_device
from support.opinfo import check_opinfo, opinfo_cases
from support.strategies import shapes, tensors

ALL = (*DTYPES, torch.float64, torch.complex64, torch.complex128)


@opinfo_cases(["nonzero", "masked_select"], (torch.float32, torch.bool))
def test_opinfo(op, dtype):
    check_opinfo(op, dtype, keep=lambda sample: not sample.kwargs.get("as_tuple"))


@given(tensors(shapes(), st.sampled_from(ALL)))
def test_nonzero_of_any_view(x):
    check(torch.nonzero, x)
    check(torch.nonzero, x, as_tuple=True)


@given(st.data())
def test_masked_select_of_any_views(data):
    shape = data.draw(shapes())
    values = data.draw(tensors(shape, st.sampled_from(ALL)))
    mask = data.draw(tensors(shape[data.draw(st.integers(0, len(shape))) :], torch.bool))
    check(torch.masked_select, values, mask)


@pytest.mark.parametrize("density", [0, 0.001, 0.5, 1])
@pytest.mark.parametrize("count", [2047, 2048, 2049, 300_007])
def test_many_chunks(count, density):
    mask = torch.rand(count) < density
    check(torch.nonzero, mask)
    check(torch.masked_select, torch.arange(count), mask)
    check(torch.nonzero_static, mask, size=count // 2, fill_value=-7)
    check(torch.masked_scatter, -torch.arange(count), mask, torch.arange(count))


def test_masked_scatter_into_a_view():
    target, mask = torch.randn(9, 14).t()[::2], torch.rand(9) < 0.5
    check_writes(torch.Tensor.masked_scatter_, target, mask, torch.randn(10, 8).t())


def test_masked_scatter_from_too_small_a_source():
    x = torch.ones(5, device="vulkan")
    with pytest.raises(RuntimeError, match=r"masked_scatter.*more ones than the 3 elements"):
        x.masked_scatter(x > 0, x[:3]).cpu()


def test_chunks_of_several_tiles():
    units = torch.vulkan.get_device_properties().multi_processor_count
    mask = torch.rand(units * 100, 1001) < 0.1
    check(torch.nonzero, mask)
    check(torch.nonzero, mask.t())


@pytest.mark.parametrize("dtype", [*FLOATS, torch.float64], ids=name_of)
def test_only_zeros_are_zero(dtype):
    denormal = torch.finfo(dtype).smallest_normal / 4
    x = torch.tensor([0.0, -0.0, denormal, -denormal, torch.nan, -torch.inf] * 7, dtype=dtype)
    assert_same(x.to("vulkan").nonzero(), x.nonzero())


def test_nonzero_has_the_usual_layout():
    x = torch.eye(3)
    assert to_device(x).nonzero().stride() == x.nonzero().stride()


def test_bad_arguments():
    x = torch.ones(3, device="vulkan")
    with pytest.raises(RuntimeError, match="expected BoolTensor"):
        x.masked_select(x)
    with pytest.raises(RuntimeError, match="must match the size"):
        x.masked_select(x[:2].bool())
    with pytest.raises(RuntimeError, match="same device"):
        x.masked_select(x.bool().cpu())
    with pytest.raises(RuntimeError, match="scalar type Long"):
        torch.nonzero(x, out=torch.empty(0, device="vulkan"))


def test_a_small_triangle_of_a_huge_matrix():
    assert torch.tril_indices(2, 2**40, device="vulkan").tolist() == [[0, 1, 1], [0, 0, 1]]
    assert torch.triu_indices(2**40, 2, device="vulkan").tolist() == [[0, 0, 1], [0, 1, 1]]
