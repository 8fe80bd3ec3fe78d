import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from support.compare import check, check_writes, name_of
from support.strategies import outputs, random_values, shapes, tensors


@given(st.data())
def test_flip_and_roll_of_any_view(data):
    x = data.draw(tensors(shapes(1, 3), torch.float32))
    dims = data.draw(st.lists(st.integers(0, x.dim() - 1), min_size=1, max_size=3))
    check(torch.flip, x, sorted(set(dims)))
    check(torch.roll, x, [data.draw(st.integers(-20, 20)) for _ in dims], dims)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.complex64], ids=name_of)
def test_flip_and_roll_vectorized_and_scalar(dtype):
    x = random_values(3 * 14 * 15 * 32, dtype, 0).view(3, 14, 15, 32)
    check(torch.roll, x, (-3, 4), (1, 2))
    check(torch.roll, x, 16, 3)
    check(torch.roll, x, 5)
    check(torch.flip, x, (1, 2))
    check(torch.flip, x, (0, 3))


@given(outputs(shapes(2, 3), torch.float32), st.sampled_from([0, 1, -2, 20, -20, 2**40, -(2**40)]))
def test_triangles_of_any_view(x, diagonal):
    check(torch.tril, x, diagonal)
    check_writes(torch.Tensor.triu_, x, diagonal)


def test_triangles_drop_what_is_not_finite():
    check(torch.triu, torch.full((70, 50), torch.nan).expand(2, 70, 50), 1)


@pytest.mark.parametrize("function", [torch.tril_indices, torch.triu_indices], ids=name_of)
def test_triangle_indices(function):
    for arguments in [(70, 50, 0), (3, 5, 3), (5, 3, -2), (4, 4, 9), (4, 4, -9), (0, 3, 1)]:
        assert torch.equal(function(*arguments, device="vulkan").cpu(), function(*arguments))


@pytest.mark.parametrize(("size", "step"), [(5, 1), (5, 2), (3, 3), (2, 7), (20, 1), (0, 1)])
def test_unfold_backward(size, step):
    windows = torch.empty(3, 20, 6).unfold(1, size, step)
    gradient = torch.randn(windows.shape[::-1]).permute(3, 2, 1, 0)
    check(torch.ops.aten.unfold_backward, gradient, (3, 20, 6), 1, size, step)
