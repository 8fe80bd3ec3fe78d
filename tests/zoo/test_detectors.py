"""torchvision's detectors export with their pre- and post-processing, and agree with the CPU."""

from functools import partial

import pytest
import torch
from torchvision.models import detection

import pumice
from support.graphs import Function, assert_near, run_exported

SMALL = {"num_classes": 3, "min_size": 64, "max_size": 96}


def on_resnet18(kind, **options):
    backbone = detection.backbone_utils.resnet_fpn_backbone(backbone_name="resnet18", weights=None)
    return kind(backbone, **SMALL, **options)


def ssdlite():
    """With batch norm's statistics, or every score would be the same."""
    model = detection.ssdlite320_mobilenet_v3_large(
        weights_backbone=None, num_classes=3, detections_per_img=10
    ).eval()
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.train().momentum = 1.0
    model([torch.rand(3, side, side) for side in (9, 30, 64, 80)])
    return model


DETECTORS = {
    "ssdlite": ssdlite,
    "retinanet": partial(on_resnet18, detection.RetinaNet, score_thresh=0.0105),
    "fcos": partial(on_resnet18, detection.FCOS, score_thresh=0.01, detections_per_img=10),
    "faster_rcnn": partial(on_resnet18, detection.FasterRCNN, rpn_post_nms_top_n_test=30),
}


@pytest.mark.parametrize("name", DETECTORS)
@torch.no_grad()
def test_detector(name, tmp_path):
    torch.manual_seed(0)
    model = Function(lambda image: model.detector([image])[0])
    model.detector = DETECTORS[name]()
    image = torch.rand(3, 64, 80)
    expected = model.eval()(image)
    assert len(expected["boxes"]) > 1
    pumice.export(model, (image,), tmp_path / "m.pt2")
    assert_near(run_exported(tmp_path / "m.pt2", [image], 3), expected, relative_error=1e-3)
