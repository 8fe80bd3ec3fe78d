import torch
import torch.nn.functional as F
from torchvision import ops

from sweep.runner import Runner


def _pooling(r: Runner) -> None:
    for layout, make in (("planar", r.leaf), ("channels-last", r.channels_last)):
        images = make(32, 64, 112, 112)
        r.run(f"max pool, {layout}", F.max_pool2d, images, 3, 2, 1)
        r.run(f"average pool, {layout}", F.avg_pool2d, images, 2)
        r.run(f"adaptive pool, {layout}", F.adaptive_avg_pool2d, images, 6)
    r.run("wide max pool", F.max_pool2d, r.leaf(8, 256, 20, 20), 13, 1, 6)
    r.run("3-D max pool", F.max_pool3d, r.leaf(2, 32, 64, 64, 64), 2)
    r.run("fractional pool", F.fractional_max_pool2d, r.leaf(8, 64, 56, 56), 2, (40, 40))


def _resizing(r: Runner) -> None:
    images = r.leaf(8, 64, 64, 64)
    for mode in ("nearest", "bilinear"):
        r.run(f"{mode} doubling", F.interpolate, images, scale_factor=2, mode=mode)
    for mode in ("bilinear", "bicubic"):
        r.run(f"{mode} resize", F.interpolate, images, (100, 100), mode=mode)
    packed = r.channels_last(8, 64, 64, 64)
    r.run("resize, channels-last", F.interpolate, packed, (100, 100), mode="bilinear")
    r.run("trilinear", F.interpolate, r.leaf(1, 16, 32, 32, 32), (48, 48, 48), mode="trilinear")
    photos = r.leaf(8, 3, 512, 512)
    r.run("antialiased", F.interpolate, photos, (224, 224), mode="bicubic", antialias=True)


def _sampling(r: Runner) -> None:
    planes = r.leaf(8, 64, 128, 128), r.leaf(8, 128, 128, 2)
    for mode in ("bilinear", "bicubic"):
        r.run(f"{mode} grid", F.grid_sample, *planes, mode, align_corners=False)
    volumes = r.leaf(1, 1, 128, 128, 128), r.leaf(1, 128, 128, 128, 3)
    r.run("3-D grid", F.grid_sample, *volumes, padding_mode="border", align_corners=True)
    if torch.__version__ >= "2.16":
        r.run("bicubic 3-D grid", F.grid_sample, *volumes, "bicubic", align_corners=False)


def _detection(r: Runner) -> None:
    features, boxes = r.leaf(2, 490, 100, 152), r.data(512, 5)
    r.run("RoI align", ops.roi_align, features, boxes, 7, 0.25, 2)
    r.run("RoI pool", ops.roi_pool, features, boxes, 7, 0.25)
    r.run("position-sensitive RoI pool", ops.ps_roi_pool, features, boxes, 7, 0.25)
    r.run("NMS", ops.nms, r.data(4096, 4), r.data(4096), 0.5)
    r.run("rotated IoU", ops.box_iou, boxes, boxes, "cxcywhr")
    layer = r.leaf(2, 64, 56, 56), r.leaf(2, 18, 56, 56), r.leaf(64, 64, 3, 3)
    r.run("deformable", ops.deform_conv2d, *layer, padding=1, mask=r.leaf(2, 9, 56, 56))


def sweep(r: Runner) -> None:
    _pooling(r)
    _resizing(r)
    _sampling(r)
    _detection(r)
