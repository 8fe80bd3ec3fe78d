import torch.nn.functional as F

from sweep.runner import Runner


def sweep(r: Runner) -> None:
    for layout, make in (("planar", r.data), ("channels-last", r.channels_last)):
        for channels, side in ((1280, 8), (320, 8), (1280, 16), (320, 14), (1920, 16), (320, 64)):
            images, affine = make(2, channels, side, side), (r.data(channels), r.data(channels))
            r.run(f"{channels} channels of {side}, {layout}", F.group_norm, images, 32, *affine)
        r.run(f"odd sizes, {layout}", F.group_norm, make(2, 21, 99, 99), 7)
    r.run("many tiny samples", F.group_norm, r.data(4096, 8, 2, 2), 2)
