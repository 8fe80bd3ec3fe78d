"""Copies that go through the shared-memory tiled transpose."""

import math

import pytest
import torch

from support.compare import check_writes, name_of

EXACT = {"rtol": 0, "atol": 0}


def scrambled(shape, dtype):
    return torch.randint(0, 256, (math.prod(shape),)).to(dtype).view(shape)


def check_copy(target, source):
    check_writes(torch.Tensor.copy_, target, source, tolerance=EXACT)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32, torch.int64], ids=name_of)
@pytest.mark.parametrize("shape", [(144, 80), (80, 144), (67, 129)], ids=str)
def test_matrices(dtype, shape):
    check_copy(torch.zeros(shape, dtype=dtype), scrambled(shape[::-1], dtype).t())


@pytest.mark.parametrize("shape", [(3, 72, 7, 7), (2, 24, 12, 12)], ids=str)
def test_channels_last_both_ways(shape):
    x = scrambled(shape, torch.float16)
    last = x.contiguous(memory_format=torch.channels_last)
    check_copy(torch.zeros_like(last), x)
    check_copy(torch.zeros_like(x), last)


def test_batched_views_with_gaps_and_offsets():
    source = scrambled((3, 40, 2, 72), torch.float32)[:, 1:, :, 4:].permute(2, 3, 0, 1)
    check_copy(torch.zeros(2, 70, 3, 44)[:, 2:, :, 1:40], source)
    check_copy(torch.zeros(2, 68, 3, 39), source[:1].expand(2, -1, -1, -1))
