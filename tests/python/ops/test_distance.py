"""Vector norms, and distances between points."""

import math

import pytest
import torch

from support.compare import check, check_writes
from support.exact import check_with_gradients

POWERS = [0, 1, 2, 3, math.inf, -2, -math.inf]


@pytest.mark.parametrize("power", [2, 3, -math.inf])
def test_vector_norm_in_two_passes(power):
    x = torch.randn(2, 80_000)
    expected = torch.linalg.vector_norm(x.double(), power, 1).float()
    actual = torch.linalg.vector_norm(x.to("vulkan"), power, 1)
    torch.testing.assert_close(actual.cpu(), expected)


@pytest.mark.parametrize("power", POWERS)
def test_vector_norm_of_special_values(power):
    x = torch.tensor([[1, math.nan, 2], [1, -math.inf, 2], [0, 0, 0], [0, -3, 4]])
    check(torch.linalg.vector_norm, x, power, 1)


def test_half_norm_does_not_overflow_on_the_way():
    check(torch.linalg.vector_norm, torch.full((64,), 1000.0).half())


def test_norm_of_one_element_does_not_overflow():
    check(torch.linalg.vector_norm, torch.tensor([[1e30], [-2.0]]), 2, 1)


@pytest.mark.parametrize("power", [2, 3])
def test_distances_of_views_with_equal_points(power):
    first, second = torch.randn(2, 1, 5, 19).mT, torch.randn(3, 9, 10)[..., ::2]
    second[0, 0] = first[0, 0, 0]
    check_with_gradients(lambda a, b: torch.cdist(a, b, power), first, second)
    points = torch.randn(23, 4)
    points[7] = points[2]
    check_with_gradients(lambda x: torch.pdist(x, power), points)


def test_renorm_in_place_of_a_view():
    check_writes(lambda x: x.renorm_(2, 1, 1.5), torch.randn(4, 12)[1:, ::2])


def test_bad_distances():
    x = torch.ones(3, 4, device="vulkan")
    with pytest.raises(RuntimeError, match="same number of columns"):
        torch.ops.aten._cdist_forward(x, x.t(), 1.0, None)
    with pytest.raises(RuntimeError, match="expected distances and their gradient"):
        torch.ops.aten._pdist_backward(x[0], x, 2.0, x[0])


def test_the_gradient_of_a_city_block_distance_keeps_nan():
    def gradient(a, b):
        return torch.autograd.grad(torch.cdist(a.requires_grad_(), b, 1).sum(), a)

    check(gradient, torch.tensor([[torch.nan, 1]]), torch.zeros(1, 2))
