import torch
import torch.nn.functional as F

from sweep.runner import Runner


def _volume(r: Runner, channels: int, side: int) -> torch.Tensor:
    return r.data(1, side, side, side, channels).movedim(-1, 1).requires_grad_()


def _mobile(x: torch.Tensor, weights: list[torch.Tensor], scale: torch.Tensor) -> torch.Tensor:
    """A stem and depthwise layers, each with a long epilogue."""
    for weight, stride in zip(weights, (2, 1, 2, 1), strict=True):
        groups = x.shape[1] // weight.shape[1]
        x = F.conv2d(x, weight, None, stride, weight.shape[-1] // 2, groups=groups)
        x = F.silu(F.batch_norm(x, scale, scale, scale, scale))
    return x


def sweep(r: Runner) -> None:
    r.run("3-D, 2 to 8", F.conv3d, r.leaf(1, 2, 64, 64, 64), r.leaf(8, 2, 3, 3, 3), r.leaf(8), 1, 1)
    r.run("3-D, strided", F.conv3d, _volume(r, 8, 96), r.leaf(16, 8, 3, 3, 3), None, 2, 1)
    r.run("3-D, 32 to 16", F.conv3d, _volume(r, 32, 40), r.leaf(16, 32, 3, 3, 3), None, 1, 1)
    r.run(
        "last layer", F.conv2d, r.channels_last(1, 128, 512, 512), r.leaf(3, 128, 3, 3), None, 1, 1
    )
    r.run("5x5", F.conv2d, r.leaf(16, 6, 100, 100), r.leaf(12, 6, 5, 5))
    r.run("transposed", F.conv_transpose2d, r.leaf(16, 16, 96, 96), r.leaf(16, 3, 4, 4), None, 2, 1)
    planar, packed = r.leaf(64, 96, 56, 56), r.channels_last(64, 96, 56, 56)
    for images, side, stride in ((packed, 3, 2), (packed, 5, 1), (packed, 13, 1), (planar, 31, 1)):
        name, weight = f"depthwise {side}x{side}", r.leaf(96, 1, side, side)
        r.run(name, F.conv2d, images, weight, None, stride, side // 2, groups=96)
    torch.compiler.reset()
    weights = [r.data(32, 3, 3, 3), *(r.data(32, 1, side, side) for side in (3, 5, 7))]
    compiled = torch.compile(_mobile, dynamic=False, fullgraph=True)
    r.run("compiled", compiled, r.data(64, 3, 224, 224), weights, r.data(32))
