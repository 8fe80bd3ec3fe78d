import pytest
import torch
from torchvision.ops import nms

from support.compare import assert_same, check, name_of, to_device
from support.process import run_python


def scattered(count, dtype=torch.float32):
    """On a grid, so that some overlaps equal the threshold; and with tied scores."""
    corners = torch.randint(60, (count, 2))
    boxes = torch.cat([corners, corners + torch.randint(20, (count, 2))], 1)
    return boxes.to(dtype), torch.randint(200, (count,)).to(dtype)


@pytest.mark.parametrize("count", [0, 1, 32, 33, 512, 513, 2500])
def test_counts_around_words_and_blocks(count):
    for threshold in (0, 0.2, 0.5, 1):
        check(nms, *scattered(count), threshold)


@pytest.mark.parametrize("dtype", [torch.float16, torch.float64], ids=name_of)
def test_strided_boxes(dtype):
    boxes, scores = scattered(600, dtype)
    check(nms, boxes.t().contiguous().t()[::2], scores[1::2], 0.4)


def test_a_chain_in_which_each_box_decides_the_next():
    left = torch.arange(700.0)
    boxes = torch.stack([left, left * 0, left + 2, left * 0 + 1], 1)
    assert check(nms, boxes, -left, 0.3).tolist() == list(range(0, 700, 2))


def test_autocast_computes_in_float32():
    boxes, scores = scattered(300)
    boxes *= 16  # so that areas overflow float16
    with torch.autocast("vulkan"):
        kept = nms(*to_device((boxes.half(), scores)), 0.5)
    assert_same(kept, nms(boxes, scores, 0.5))


def test_torchvision_may_be_imported_first():
    code = """
        boxes = torch.tensor([[0.0, 0, 1, 1]] * 2, device="vulkan")
        assert torchvision.ops.nms(boxes, boxes[:, 0], 0.5).tolist() == [0]
    """
    run_python(code, imports="import torch, torchvision, pumice")


def test_bad_shapes():
    boxes, scores = to_device(scattered(5))
    with pytest.raises(RuntimeError, match="4 elements in dimension 1"):
        nms(boxes[:, :3], scores, 0.5)
    with pytest.raises(RuntimeError, match="same number of elements"):
        nms(boxes, scores[1:], 0.5)
