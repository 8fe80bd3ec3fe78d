import torch
import torch.nn.functional as F
from torch import Tensor

from sweep.runner import Runner


def _block(x: Tensor, w1: Tensor, b1: Tensor, w2: Tensor, b2: Tensor) -> Tensor:
    x = x.permute(0, 3, 1, 2)
    hidden = F.silu(F.conv2d(x.mean((2, 3), keepdim=True), w1, b1))
    return x * F.conv2d(hidden, w2, b2).sigmoid()


def _residual_block(x: Tensor, w1: Tensor, b1: Tensor, w2: Tensor, b2: Tensor) -> Tensor:
    return F.silu(_block(x, w1, b1, w2, b2) + x.permute(0, 3, 1, 2))


def sweep(r: Runner) -> None:
    torch.compiler.reset()
    for function, batch, side, channels, hidden in (
        (_block, 1, 112, 32, 8),
        (_block, 8, 7, 1152, 48),
        (_residual_block, 4, 28, 120, 32),
    ):
        r.run(
            f"{batch} images of {side} with {channels} channels",
            torch.compile(function, dynamic=False, fullgraph=True),
            r.data(batch, side, side, channels),
            r.data(hidden, channels, 1, 1),
            r.data(hidden),
            r.data(channels, hidden, 1, 1),
            r.data(channels),
        )
