import torch
import torch.nn.functional as F

from sweep.families import _upsampled, _winograd
from sweep.runner import Runner


def _int8(r: Runner) -> None:
    def images(*sizes: int) -> torch.Tensor:
        return r.data(sizes[0], *sizes[2:], sizes[1], dtype=torch.int8).movedim(-1, 1)

    convolve, packed, ones = torch.ops.pumice.int8_convolution, images(32, 128, 56, 56), [1, 1]
    r.main("int8 3x3", convolve, packed, images(128, 128, 3, 3), ones, ones, ones, 1, -128)
    r.run("int8 depthwise", convolve, packed, images(128, 1, 3, 3), ones, ones, ones, 128, -128)
    photographs, weight = r.data(32, 3, 224, 224, dtype=torch.int8), images(64, 3, 7, 7)
    r.run("int8 stem", convolve, photographs, weight, [2, 2], [3, 3], ones, 1, 5)


def _volume(r: Runner, channels: int, side: int) -> torch.Tensor:
    return r.data(1, side, side, side, channels).movedim(-1, 1).requires_grad_()


def _mobile(x: torch.Tensor, weights: list[torch.Tensor], scale: torch.Tensor) -> torch.Tensor:
    """A stem and depthwise layers, each with a long epilogue."""
    for weight, stride in zip(weights, (2, 1, 2, 1), strict=True):
        groups = x.shape[1] // weight.shape[1]
        x = F.conv2d(x, weight, None, stride, weight.shape[-1] // 2, groups=groups)
        x = F.silu(F.batch_norm(x, scale, scale, scale, scale))
    return x


def _direct(r: Runner) -> None:
    """Few channels, and depthwise strips."""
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


def sweep(r: Runner) -> None:
    if r.dtype == torch.float32:
        _int8(r)
    planar, packed = r.leaf(32, 128, 56, 56), r.channels_last(32, 128, 56, 56)
    r.main("3x3", F.conv2d, planar, r.leaf(128, 128, 3, 3), r.leaf(128), padding=1)
    r.main("3x3, channels-last", F.conv2d, packed, r.channels_last(128, 128, 3, 3), padding=1)
    r.main("1x1", F.conv2d, planar, r.leaf(512, 128, 1, 1))
    r.main("strided", F.conv2d, packed, r.channels_last(256, 128, 3, 3), stride=2, padding=1)
    r.run("stem", F.conv2d, r.data(32, 3, 224, 224), r.leaf(64, 3, 7, 7), stride=2, padding=3)
    r.run("one small image", F.conv2d, r.data(1, 512, 7, 7), r.data(512, 512, 3, 3), padding=1)
    r.run("grouped", F.conv2d, r.data(32, 256, 28, 28), r.data(256, 8, 3, 3), padding=1, groups=32)
    r.run("transposed", F.conv_transpose2d, r.data(8, 256, 32, 32), r.data(256, 128, 4, 4), None, 2)
    r.run("1-D", F.conv1d, r.data(8, 80, 3000), r.data(384, 80, 3), padding=1)
    r.run("3-D", F.conv3d, r.data(2, 32, 32, 64, 64), r.data(32, 32, 3, 3, 3), padding=1)
    for name, images, side, stride in (
        ("3x3", planar, 3, 1),
        ("3x3, channels-last", packed, 3, 1),
        ("5x5, strided", planar, 5, 2),
        ("7x7, channels-last", packed, 7, 1),
    ):
        weight = r.leaf(128, 1, side, side)
        r.run(f"depthwise {name}", F.conv2d, images, weight, None, stride, side // 2, groups=128)
    _direct(r)
    _winograd.sweep(r)
    _upsampled.sweep(r)
