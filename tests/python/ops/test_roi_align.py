from functools import partial

import pytest
import torch

from support.compare import assert_same, check, name_of
from support.images import check_gradients, image
from support.process import run_python

roi_align = pytest.importorskip("torchvision.ops").roi_align

# Inside, overhanging, tiny, inside out, and wholly outside.
BOXES = torch.tensor(
    [
        [0, 2.5, 3, 21, 17.25],
        [1, -9, -5.5, 40, 31],
        [1, 6, 6, 6.25, 6.5],
        [0, 12, 9, 4, 2],
        [1, 60, 60, 70, 70],
    ]
)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.float64], ids=name_of)
@pytest.mark.parametrize("channels_last", [False, True])
def test_results_and_gradients(dtype, channels_last):
    x = image(2, 6, 11, 13, dtype=dtype, channels_last=channels_last)
    for aligned in (False, True):
        for samples in (-1, 2):

            def pool(x, aligned=aligned, samples=samples):
                return roi_align(x, BOXES.to(x), (3, 4), 0.5, samples, aligned)

            check(pool, x)
            check_gradients(pool, x)


def test_no_boxes():
    check(roi_align, image(1, 2, 4, 4), BOXES[:0], 2)
    check_gradients(lambda x: roi_align(x, BOXES[:0].to(x), 2), image(1, 2, 4, 4))


def test_absurd_boxes_cost_no_more_than_the_image():
    boxes = torch.tensor([[0, -1e9, -1e9, 1e9, 1e9], [0, 0, 0, torch.inf, torch.nan]])
    out = roi_align(image(1, 2, 4, 4).to("vulkan"), boxes.to("vulkan"), 2)
    assert_same(out, torch.zeros(2, 2, 2, 2))


@pytest.mark.parametrize("index", [2, -1, torch.nan])
def test_reports_a_bad_batch_index(index):
    x, boxes = image(2, 2, 4, 4), torch.tensor([[index, 0.0, 0, 3, 3]])
    with pytest.raises(RuntimeError, match=r"roi_align.*batch index .* for a batch of 2"):
        roi_align(x.to("vulkan"), boxes.to("vulkan"), 2).cpu()
    check(roi_align, x, BOXES, 2)


def test_autocast_computes_in_float32():
    x = image(2, 6, 11, 13, dtype=torch.float16)
    pool = partial(roi_align, output_size=3, spatial_scale=0.37)
    with torch.autocast("vulkan"):
        out = pool(x.to("vulkan"), (BOXES * 1.001).to("vulkan"))
    assert_same(out, pool(x.float(), BOXES * 1.001).half())


def test_torchvision_may_be_imported_first():
    run_python(
        """
        x, boxes = torch.ones(1, 1, 4, 4), torch.tensor([[0.0, 0, 0, 3, 3]])
        assert torchvision.ops.roi_align(x.to("vulkan"), boxes.to("vulkan"), 2).sum().item() == 4
        assert not pumice.fallbacks()
        """,
        imports="import torch, torchvision, pumice",
    )
