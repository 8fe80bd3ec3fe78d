import torch.nn.functional as F

from sweep.families import _group_norm
from sweep.runner import Runner


def sweep(r: Runner) -> None:
    for width in (64, 197, 768, 4096, 16384):
        x, weight, bias = r.leaf(2048, width), r.leaf(width), r.leaf(width)
        r.run(f"softmax of {width}", F.softmax, x, -1)
        r.run(f"layer norm of {width}", F.layer_norm, x, [width], weight, bias)
    r.run("RMS norm", F.rms_norm, r.leaf(2048, 4096), [4096], r.leaf(4096))
    r.run("log softmax of a vocabulary", F.log_softmax, r.leaf(512, 50257), -1)
    r.run("softmax of one long row", F.softmax, r.data(1, 151936), -1)
    r.run("softmax of channels", F.softmax, r.leaf(8, 21, 256, 256), 1)
    affine, running = [r.leaf(128), r.leaf(128)], [r.data(128), r.data(128)]
    for layout, make in (("planar", r.leaf), ("channels-last", r.channels_last)):
        images = make(32, 128, 56, 56)
        r.run(f"batch norm, {layout}", F.batch_norm, images, *running, *affine, training=True)
        r.run(f"frozen batch norm, {layout}", F.batch_norm, images, *running, *affine)
        r.run(f"group norm, {layout}", F.group_norm, make(2, 128, 128, 128), 32, *affine)
    r.run("small batch norm", F.batch_norm, r.leaf(8, 128, 7, 7), *running, *affine, training=True)
    narrow, statistics = r.channels_last(32, 96, 14, 14), [r.data(96), r.data(96)]
    r.run("batch norm of 96, channels-last", F.batch_norm, narrow, *statistics, training=True)
    r.run("small group norm", F.group_norm, r.leaf(16, 128, 8, 8), 32, *affine)
    _group_norm.sweep(r)
