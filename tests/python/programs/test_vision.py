"""Image models and their training, with no fallback."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torchvision import models, ops
from torchvision.models import detection
from torchvision.transforms.v2 import functional as transforms

from support.programs import descend, gradients, joined, program, with_statistics_of


@program
def test_resnet_with_top_classes(device):
    model = with_statistics_of(torch.randn(4, 3, 64, 64), models.resnet18(num_classes=10)).to(
        device
    )
    with torch.inference_mode():
        logits = model(torch.randn(1, 3, 64, 64).to(device))
        return logits, logits.softmax(1).topk(3).indices


@program
@torch.no_grad()
def test_mobilenet_from_uint8_pixels(device):
    model = with_statistics_of(torch.randn(4, 3, 96, 96), models.mobilenet_v3_small(num_classes=10))
    pixels = torch.randint(256, (2, 3, 120, 140), dtype=torch.uint8).to(device)
    images = transforms.to_dtype(pixels, torch.float32, scale=True)
    images = transforms.center_crop(transforms.resize(images, [104], antialias=True), [96])
    images = transforms.normalize(images, 3 * [0.5], [0.2, 0.18, 0.22])
    layout = {"memory_format": torch.channels_last}
    return model.to(device, **layout)(images.contiguous(**layout))


@program
@torch.no_grad()
def test_vision_transformer_on_the_fast_path_of_attention(device):
    model = models.VisionTransformer(64, 8, 2, 4, hidden_dim=64, mlp_dim=128, num_classes=10)
    nn.init.normal_(model.heads.head.weight, std=0.1)  # it starts at zero
    return model.eval().to(device)(torch.randn(2, 3, 64, 64).to(device))


def feature_pyramid():
    stages = [
        nn.Sequential(
            nn.Conv2d(inputs, width, 3, stride, 1), ops.FrozenBatchNorm2d(width), nn.ReLU()
        )
        for inputs, width, stride in ((3, 16, 4), (16, 32, 2), (32, 32, 2))
    ]
    levels = {"1": "0", "2": "1"}
    return detection.backbone_utils.BackboneWithFPN(nn.Sequential(*stages), levels, [32, 32], 32)


def two_stage(kind, **options):
    return kind(
        feature_pyramid(),
        min_size=96,
        max_size=128,
        rpn_anchor_generator=detection.rpn.AnchorGenerator([[16], [32], [64]], 3 * [[0.5, 1, 2]]),
        rpn_pre_nms_top_n_test=40,
        rpn_post_nms_top_n_test=20,
        box_roi_pool=ops.MultiScaleRoIAlign(["0", "1"], 5, 2, canonical_scale=32),
        box_head=detection.faster_rcnn.TwoMLPHead(32 * 5 * 5, 64),
        box_predictor=detection.faster_rcnn.FastRCNNPredictor(64, 4),
        box_detections_per_img=8,
        **options,
    )


DETECTORS = {
    "faster_rcnn": lambda: two_stage(detection.FasterRCNN),
    "mask_rcnn": lambda: two_stage(
        detection.MaskRCNN,
        mask_roi_pool=ops.MultiScaleRoIAlign(["0", "1"], 6, 2, canonical_scale=32),
        mask_head=detection.mask_rcnn.MaskRCNNHeads(32, [16], 1),
        mask_predictor=detection.mask_rcnn.MaskRCNNPredictor(16, 16, 4),
    ),
}


@pytest.mark.parametrize("name", DETECTORS)
@program
@torch.no_grad()
def test_detector(device, name):
    model = DETECTORS[name]()
    # Scores far apart, which rounding cannot reorder.
    for layer in model.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            nn.init.kaiming_normal_(layer.weight, a=0.8)
    return model.eval().to(device)([torch.rand(3, 80, 100).to(device)])


@program
def test_training_a_small_network(device):
    model = nn.Sequential(
        *(
            nn.Conv2d(3, 16, 3, 1, 1, bias=False),
            nn.BatchNorm2d(16),
            nn.ReLU(True),
            nn.MaxPool2d(2),
        ),
        *(nn.Conv2d(16, 16, 3, 1, 1, groups=16, bias=False), nn.BatchNorm2d(16), nn.Hardswish()),
        *(nn.Conv2d(16, 32, 3, 2, 1), nn.LeakyReLU(0.1), nn.AvgPool2d(2), nn.AdaptiveAvgPool2d(2)),
        *(nn.Flatten(), nn.Linear(128, 10)),
    ).to(device)
    images, labels = torch.randn(8, 3, 24, 24).to(device), torch.randint(10, (8,)).to(device)
    sgd = torch.optim.SGD(model.parameters(), 0.05, 0.9, weight_decay=1e-4, nesterov=True)
    losses = descend(sgd, 2, lambda: F.cross_entropy(model(images), labels, label_smoothing=0.1))
    right = (model(images).argmax(1) == labels).sum()
    return losses, right, gradients(model), model[1].running_var, joined(model.parameters())


def inverted_residuals():
    config = models.efficientnet.MBConvConfig
    return [config(1, 3, 1, 16, 8, 1), config(4, 5, 2, 8, 24, 2)]


CLASSIFIERS = {
    "convnext": lambda: models.ConvNeXt(
        [models.convnext.CNBlockConfig(16, 32, 1), models.convnext.CNBlockConfig(32, None, 1)],
        layer_scale=1,
    ),
    "densenet": lambda: models.DenseNet(8, (2, 2), 16),
    "efficientnet": lambda: models.EfficientNet(inverted_residuals(), 0, 0),
    "shufflenet": lambda: models.ShuffleNetV2([1, 2, 1], [8, 16, 32, 64, 64]),
    "swin": lambda: models.SwinTransformer([4, 4], 16, [2, 2], [2, 4], [4, 4], 2, 0, 0, 0),
}


@pytest.mark.parametrize("name", CLASSIFIERS)
@program
def test_gradients_of_a_classifier(device, name):
    model = CLASSIFIERS[name]().to(device)
    logits = model(torch.randn(4, 3, 48, 48).to(device))
    F.cross_entropy(logits, torch.randint(1000, (4,)).to(device)).backward()
    return logits, gradients(model)


@program
def test_gradients_of_segmentation(device):
    head = models.segmentation.lraspp.LRASPPHead(32, 32, 5, 16)
    pyramid = feature_pyramid()
    model = nn.ModuleList([pyramid, head]).to(device)
    features = pyramid(torch.randn(2, 3, 64, 64).to(device))
    logits = head({"low": features["0"], "high": features["1"]})
    logits = F.interpolate(logits, 64, mode="bilinear")
    F.cross_entropy(
        logits, torch.randint(-1, 5, (2, 64, 64)).to(device), ignore_index=-1
    ).backward()
    return logits, gradients(model)
