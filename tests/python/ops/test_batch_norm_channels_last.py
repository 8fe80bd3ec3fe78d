"""The reductions that batch norm has for channels-last images."""

import pytest
import torch
import torch.nn.functional as F

import pumice
from support.compare import name_of
from support.graphs import assert_near


def step(x, gradient, weight, is_training=True):
    x, weight, bias = (each.detach().requires_grad_() for each in (x, weight, weight * 2))
    running = torch.zeros_like(weight), torch.ones_like(weight)
    out = F.batch_norm(x, *running, weight, bias, is_training, momentum=0.5)
    return [out, *torch.autograd.grad(out, (x, weight, bias), gradient), *running]


def check(x, error, is_training=True):
    gradient, weight = torch.randn_like(x), torch.randn(x.size(1))
    with pumice.profile() as log:
        actual = step(*(each.to("vulkan") for each in (x, gradient, weight)), is_training)
    expected = step(x.double(), gradient.double(), weight.double(), is_training)
    assert_near([each.cpu().double() for each in actual], expected, error)
    names = {each.name.partition("<")[0] for each in log.runs}
    assert "channel_gradient_sums" in names and ("channel_moments" in names) == is_training


# Fewer pixels than rows of threads; spare columns; several slabs; several tiles for each split.
@pytest.mark.parametrize(
    "shape", [(3, 64), (2, 36, 7, 5), (2, 200, 3, 3, 9), (5, 32, 83, 81)], ids=str
)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=name_of)
def test_training(shape, dtype):
    batch, channels, *sides = shape
    x = (torch.randn(batch, *sides, channels) + 2).to(dtype).movedim(-1, 1)
    check(x, 2e-5 if dtype == torch.float32 else 1e-3)


def test_frozen_statistics():
    check(torch.randn(300, 64), 2e-5, is_training=False)


def test_statistics_survive_an_offset_and_an_outlier():
    x = torch.randn(20_000, 32) + 1000
    x[0, :16] = 0
    check(x, 2e-4)
