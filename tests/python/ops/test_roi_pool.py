"""torchvision's roi_pool, its position-sensitive operators, and the IoU of rotated boxes."""

import math
from functools import partial

import pytest
import torch

from support.compare import assert_same, check, name_of
from support.images import check_gradients, image

ops = pytest.importorskip("torchvision.ops")
native = torch.ops.torchvision

POOLS = [ops.roi_pool, ops.ps_roi_pool, ops.ps_roi_align]

# Inside, overhanging, tiny, inside out, wholly outside, and with corners halfway between pixels.
BOXES = torch.tensor(
    [
        [0, 2.5, 3, 21, 17.25],
        [1, -9, -5.5, 40, 31],
        [1, 6, 6, 6.25, 6.5],
        [0, 22, 19, 4, 2],
        [1, 60, 60, 70, 70],
        [0, -1, 1, 13, 9],
    ]
)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float64], ids=name_of)
@pytest.mark.parametrize("function", POOLS, ids=name_of)
def test_results_and_gradients(function, dtype):
    def pool(x):
        return function(x, BOXES.to(x), (2, 3), 0.5)

    for channels_last in (False, True):
        x = image(2, 30, 11, 13, dtype=dtype, channels_last=channels_last)
        check(pool, x)
        check_gradients(pool, x)


def test_second_results():
    x = image(2, 12, 11, 13).round()  # with ties
    check(native.roi_pool, x, BOXES, 0.5, 2, 3)
    check(native.ps_roi_pool, x, BOXES, 0.5, 2, 3)
    check(native.ps_roi_align, x, BOXES, 0.5, 2, 3, 2)


def test_bins_fall_on_the_cpus_pixels_for_boxes_of_every_size():
    sides = torch.arange(120.0)
    boxes = torch.stack([sides * 0, sides * 0, sides * 0, sides, sides * 0], 1)
    for bins in (3, 6, 7, 14):
        check(native.roi_pool, torch.arange(128.0).view(1, 1, 1, -1), boxes, 1.0, 1, bins)


@pytest.mark.parametrize("function", POOLS, ids=name_of)
def test_nothing_to_pool(function):
    x = image(1, 4, 4, 4)
    check(function, x, BOXES[:0], 2)
    check_gradients(lambda x: function(x, BOXES[:0].to(x), 2), x)
    check(function, x, torch.tensor([[0.0, 1, 1, 1, 3]]), 2)
    check(function, x * math.nan, BOXES[:1], 2)


@pytest.mark.parametrize("function", POOLS, ids=name_of)
def test_absurd_boxes_cost_no_more_than_the_image(function):
    ends = torch.tensor([-math.inf, -1e30, -3e9, 0, 3e9, 1e30, math.inf, math.nan])
    boxes = torch.cartesian_prod(torch.zeros(1), ends, ends[:1], ends, ends[-2:])
    x = image(1, 4, 4, 4).to("vulkan").requires_grad_()
    out = function(x, torch.cat([boxes, boxes[:, [0, 1, 1, 3, 3]]]).to("vulkan"), 2)
    out.sum().backward()
    assert out.nan_to_num().abs().max() <= x.abs().max()
    assert x.grad.isfinite().all()


@pytest.mark.parametrize("function", POOLS, ids=name_of)
def test_reports_a_bad_batch_index(function):
    x = image(2, 4, 4, 4).to("vulkan")
    for index in (2, -1, math.nan):
        with pytest.raises(RuntimeError, match=r"roi_.*batch index .* for a batch of 2"):
            function(x, x.new_tensor([[index, 0, 0, 3, 3]]), 2).cpu()


def test_a_bad_argmax_adds_nothing():
    argmax = torch.tensor([16, -7, 2**31 - 1, 5], dtype=torch.int32, device="vulkan")
    grad, boxes = torch.ones(1, 1, 2, 2, device="vulkan"), BOXES[:1].to("vulkan")
    result = native._roi_pool_backward(grad, boxes, argmax.view_as(grad), 1.0, 2, 2, 1, 1, 4, 4)
    assert result.flatten().nonzero().tolist() == [[5]]


def test_channels_must_divide_among_the_bins():
    with pytest.raises(RuntimeError, match="multiple of pooling height"):
        ops.ps_roi_pool(image(2, 6, 4, 4).to("vulkan"), BOXES.to("vulkan"), 2)


@pytest.mark.parametrize("function", POOLS, ids=name_of)
def test_autocast_computes_in_float32(function):
    x = image(2, 18, 11, 13, dtype=torch.bfloat16)
    pool = partial(function, output_size=3, spatial_scale=0.37)
    with torch.autocast("vulkan"):
        out = pool(x.to("vulkan"), (BOXES * 1.001).to("vulkan"))
    assert_same(out, pool(x.float(), BOXES * 1.001).bfloat16())


def rotated_iou(first, second):
    if not hasattr(native, "box_iou_rotated"):
        pytest.skip("this torchvision has no rotated IoU")
    return native.box_iou_rotated(first, second)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=name_of)
def test_rotated_iou(dtype):
    boxes = (torch.rand(5, 90, dtype=dtype) * torch.tensor([[40], [40], [30], [30], [720]])).T
    first, second = boxes[:50], boxes[50:]
    expected = rotated_iou(first.double(), second.double())
    actual = rotated_iou(first.to("vulkan"), second.to("vulkan")).cpu()
    assert_same(actual, expected)
    assert torch.equal(actual == 0, expected == 0)
    check(rotated_iou, first[:0], second)


def test_rotated_iou_of_edges_that_coincide():
    box = torch.tensor([[1000.0, 2000, 8, 2, 30]], device="vulkan")
    changes = [[0, 0, 0, 0, 0], [0, 0, -6, 6, 90], [0, 0, -4, 0, 180], [0, 0, 0, 0, 90]]
    changes += [[0, 0, -8, 0, 0], [math.nan, 0, 0, 0, 0], [0, 0, math.inf, 0, 0]]
    actual = rotated_iou(box, box + box.new_tensor(changes))
    assert_same(actual, torch.tensor([[1, 1, 0.5, 1 / 7, 0, 0, 0]]))
