import torch.nn.functional as F

from sweep.runner import Runner


def sweep(r: Runner) -> None:
    for layout, make in (("planar", r.leaf), ("channels-last", r.channels_last)):
        for batch, channels, side in ((32, 256, 14), (2, 320, 63)):
            images, weight = make(batch, channels, side, side), make(256, channels, 3, 3).detach()
            name = f"{channels} channels of {side}, {layout}"
            r.run(name, F.conv2d, images, weight, r.data(256), padding=1)
