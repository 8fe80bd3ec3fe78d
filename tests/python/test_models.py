import copy

import pytest
import torch

from _pumice_bench.models import calibrated_model
from support.compare import name_of
from support.device import is_software
from support.process import run_python

# Relative error of the logits. Every layer rounds to the dtype, and the reference does not.
ERROR_BOUNDS = {torch.float32: 1e-4, torch.float16: 2e-2}


def image_side():
    return 64 if is_software() else 224


@pytest.mark.parametrize(
    ("name", "dtype", "layout"),
    [
        ("resnet50", torch.float32, torch.contiguous_format),
        ("resnet50", torch.float16, torch.channels_last),
        ("mobilenet_v3_large", torch.float32, torch.channels_last),
    ],
    ids=name_of,
)
@torch.inference_mode()
def test_agrees_with_the_cpu(name, dtype, layout):
    model = calibrated_model(name).to(dtype, memory_format=layout)
    images = torch.randn(2, 3, image_side(), image_side()).to(dtype, memory_format=layout)
    actual = copy.deepcopy(model).vulkan()(images.vulkan()).cpu().float()
    expected = model.float()(images.float())
    assert (actual - expected).norm() / expected.norm() < ERROR_BOUNDS[dtype]
    # The two images' logits differ by more than that, so the result does depend on the input.
    assert (expected[0] - expected[1]).norm() / expected.norm() > 2 * ERROR_BOUNDS[dtype]


def test_a_barrier_after_every_dispatch_changes_no_bit():
    """Unchecked, because poisoning fresh memory adds barriers that could hide a missing one."""
    code = f"""
        import hashlib
        from _pumice_bench.models import calibrated_model
        torch.manual_seed(0)
        torch.set_num_threads(1)
        torch.set_grad_enabled(False)
        model = calibrated_model("resnet18").vulkan()
        images = torch.randn(3, 1, 3, {image_side()}, {image_side()}).vulkan()
        logits = torch.cat([model(image) for image in images]).cpu()
        assert logits.isfinite().all()
        print(hashlib.sha256(logits.numpy()).hexdigest())
    """
    overlapped = run_python(code, PUMICE_CHECK="0").stdout
    assert overlapped == run_python(code, PUMICE_CHECK="0", PUMICE_LIMITS="overlap=0").stdout
