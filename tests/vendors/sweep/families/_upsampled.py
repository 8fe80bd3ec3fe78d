import torch
import torch.nn.functional as F
from torch import Tensor

from sweep.runner import Runner


def _upsampler(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return F.silu(F.conv2d(F.interpolate(x, scale_factor=2), weight, bias, padding=1))


def sweep(r: Runner) -> None:
    torch.compiler.reset()
    layer = torch.compile(_upsampler, dynamic=False, fullgraph=True)
    for channels, side, window in ((640, 32, 3), (128, 75, 2)):
        weight, bias = r.data(channels, channels, window, window), r.data(channels)
        r.run(
            f"{channels} channels of {side}", layer, r.data(2, channels, side, side), weight, bias
        )
