from functools import partial

import pytest
import torch
import torch.nn.functional as F

from support.compare import check
from support.images import check_gradients, image


@pytest.mark.parametrize("channels_last", [False, True])
def test_unpool_undoes_overlapping_windows(channels_last):
    x = image(2, 3, 9, 11, channels_last=channels_last)
    pooled, indices = F.max_pool2d(x, 3, 2, return_indices=True)
    assert check(F.max_unpool2d, pooled, indices, 3, 2).stride() == x.stride()


@pytest.mark.parametrize("index", [16, -1])
def test_unpool_reports_a_bad_index(index):
    x, indices = image(1, 1, 2, 2), torch.tensor([[[[0, 2], [8, 15]]]])
    bad = indices.masked_fill(indices == 8, index)
    with pytest.raises(RuntimeError, match=f"max_unpool2d.*index {index} is out of bounds"):
        F.max_unpool2d(x.to("vulkan"), bad.to("vulkan"), 2).cpu()
    check(F.max_unpool2d, x, indices, 2)


@pytest.mark.parametrize(
    ("pool", "sides"), [(F.fractional_max_pool2d, (37, 50)), (F.fractional_max_pool3d, (7, 9, 12))]
)
def test_fractional_pooling(pool, sides):
    x = image(2, 3, *sides, channels_last=True).round()
    x[0, 0, 3] = torch.nan
    x[1, 1] = -torch.inf
    samples = image(2, 3, len(sides)).sigmoid()
    size = [side * 3 // 5 for side in sides]

    def run(x, return_indices=False):
        phases = samples.to(x)
        return pool(x, 3, size, return_indices=return_indices, _random_samples=phases)

    check(partial(run, return_indices=True), x)
    check_gradients(run, x)


def test_fractional_windows_stay_inside_whatever_the_samples():
    x = image(1, 2, 9, 9).to("vulkan")
    samples = torch.tensor([[[-7.0, 1e30], [torch.nan, torch.inf]]]).to("vulkan")
    _, indices = F.fractional_max_pool2d(x, 2, 5, return_indices=True, _random_samples=samples)
    assert 0 <= indices.cpu().min() <= indices.cpu().max() < 81
