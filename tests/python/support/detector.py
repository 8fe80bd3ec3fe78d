"""A small two-stage detector, with its pre- and post-processing. It takes one uint8 image of any
size, and gives as many boxes as it finds."""

import torch
import torch.nn.functional as F
from torch import nn
from torchvision import ops

import pumice

OUTPUTS = ("boxes", "scores", "labels")
SIDE, STRIDE, WIDTH, CLASSES = 32, 4, 8, 3
MIN_SCORE, MAX_IOU, MAX_BOXES = 0.5, 0.3, 16


class Detector(nn.Module):
    def __init__(self):
        super().__init__()
        self.backbone = nn.Sequential(
            nn.Conv2d(3, WIDTH, 3, 2, 1, bias=False),
            nn.ReLU(),
            nn.Conv2d(WIDTH, WIDTH, 3, 2, 1, bias=False),
            nn.Tanh(),
        )
        self.proposer = nn.Conv2d(WIDTH, 5, 1, bias=False)
        self.classifier = nn.Linear(WIDTH * 4, CLASSES, bias=False)
        generator = torch.Generator().manual_seed(0)
        for weight in self.requires_grad_(False).parameters():
            codes = torch.randint(-64, 65, weight.shape, generator=generator)
            weight.copy_(codes / (24 * weight[0].numel() ** 0.5))
        steps = torch.arange(STRIDE / 2, SIDE, STRIDE)
        self.centres = nn.Buffer(torch.cartesian_prod(steps, steps).flip(1))

    def propose(self, image):
        """The features, and a box and a score for each of their pixels."""
        planes = image.permute(2, 0, 1)[None]
        pixels = F.interpolate(planes, (SIDE, SIDE), mode="bilinear", antialias=True)
        features = self.backbone((pixels.float() - 128) / 64)
        raw = self.proposer(features)[0].flatten(1).t()
        reach = (2 + 6 * raw[:, 1:].sigmoid()).chunk(2, dim=1)
        boxes = torch.cat([self.centres - reach[0], self.centres + reach[1]], 1).clamp(0, SIDE)
        return features, boxes, (raw[:, 0] - 0.5).sigmoid()

    def classify(self, features, boxes):
        regions = ops.roi_align(features, [boxes], 2, 1 / STRIDE, 2, aligned=True)
        return self.classifier(regions.flatten(1))

    def forward(self, image):
        features, boxes, scores = self.propose(image)
        is_likely = scores > MIN_SCORE
        boxes, scores = boxes[is_likely], scores[is_likely]
        kept = ops.nms(boxes, scores, MAX_IOU)[:MAX_BOXES]
        boxes, scores = boxes[kept], scores[kept]
        labels = self.classify(features, boxes).argmax(1)
        xs, ys = boxes[:, 0::2] * image.shape[1], boxes[:, 1::2] * image.shape[0]
        boxes = torch.stack([xs, ys], 2).flatten(1) / SIDE
        return dict(zip(OUTPUTS, (boxes, scores, labels), strict=True))


def export_detector(path):
    """Its input is `image`, uint8[height, width, 3], with sides from 8 to 4096."""
    sides = {dim: torch.export.Dim(name, min=8, max=4096) for dim, name in enumerate("hw")}
    pumice.export(Detector().eval(), (mosaic(0, 48, 64),), path, dynamic_shapes=(sides,))


def mosaic(seed, height, width):
    """Tiles of random colours."""
    generator = torch.Generator().manual_seed(seed)
    tiles = torch.randint(256, (1, 3, 6, 6), dtype=torch.uint8, generator=generator)
    return F.interpolate(tiles, (height, width))[0].permute(1, 2, 0).contiguous()


def detector_cases():
    """Pairs of an image and PyTorch's results by name. The images differ in size and in their
    numbers of boxes, and the last has none. No choice in them is close enough for rounding to sway,
    so labels are exact, and the rest agree to 1e-3."""
    images = mosaic(6, 48, 64), mosaic(3, 75, 50), torch.full((40, 40, 3), 128, dtype=torch.uint8)
    return [(image, Detector()(image)) for image in images]
