"""Registers a bent 3-D phantom to the original on "vulkan", by gradient descent on a warp."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from pathlib import Path

import torch
import torch.nn.functional as F
from _comparison import announce_device, compare, write_picture
from PIL import Image

import pumice  # noqa: F401

CONTROL_POINTS = 6
SMOOTHNESS = 0.05
SLICE_PIXELS = 256
# Of intensities from 0 to 1. Each step of the optimizer builds on the last one's rounding.
LARGEST_DIFFERENCE = 1e-2


def phantom(side: int) -> torch.Tensor:
    """An ellipsoid with a bright rim, around seeded blobs."""
    z, y, x = torch.meshgrid(*[torch.linspace(-1, 1, side)] * 3, indexing="ij")
    radius = ((z / 0.8) ** 2 + (y / 0.8) ** 2 + (x / 0.65) ** 2).sqrt()
    noise = F.interpolate(torch.randn(1, 1, 9, 9, 9), side, mode="trilinear")
    inside = (30 * (0.85 - radius)).sigmoid()
    return inside * (0.2 + 0.5 * (6 * noise).sigmoid()) + (-(((radius - 0.95) / 0.07) ** 2)).exp()


def warp(volume: torch.Tensor, affine: torch.Tensor, flow: torch.Tensor) -> torch.Tensor:
    grid = F.affine_grid(affine, list(volume.shape), align_corners=True)
    dense = F.interpolate(flow, volume.shape[2:], mode="trilinear", align_corners=True)
    return F.grid_sample(volume, grid + dense.permute(0, 2, 3, 4, 1), align_corners=True)


def random_warp(size: float) -> tuple[torch.Tensor, torch.Tensor]:
    flow = torch.randn(1, 3, *[CONTROL_POINTS] * 3)
    return torch.eye(3, 4) + size * torch.randn(1, 3, 4), size * flow


def register(moving: torch.Tensor, fixed: torch.Tensor, steps: int) -> Iterator[torch.Tensor]:
    """The moving volume, warped as it is at each step."""
    torch.manual_seed(1)
    # At the identity every sample sits on a voxel, where the gradient is discontinuous.
    affine, flow = (x.to(moving.device).requires_grad_() for x in random_warp(0.002))
    optimizer = torch.optim.Adam([affine, flow], lr=0.005, eps=1e-5)
    for _ in range(steps):
        warped = warp(moving, affine, flow)
        roughness = sum(flow.diff(dim=dim).square().mean() for dim in (2, 3, 4))
        optimizer.zero_grad()
        (F.mse_loss(warped, fixed) + SMOOTHNESS * roughness).backward()
        optimizer.step()
        yield warped.detach()


def slices(fixed: torch.Tensor, before: torch.Tensor, after: torch.Tensor) -> Image.Image:
    """Three slices before, above three after: the target in green, the other in magenta."""
    rows = []
    for volume in (before, after):
        colours = torch.cat([volume, fixed, volume], 1)
        middles = [colours.select(dim, fixed.shape[dim] // 2) for dim in (2, 3, 4)]
        enlarged = F.interpolate(torch.cat(middles), SLICE_PIXELS, mode="bilinear")
        rows.append(torch.cat(list(enlarged), 2))
    pixels = (255 * torch.cat(rows, 1).clamp(0, 1)).byte()
    return Image.fromarray(pixels.permute(1, 2, 0).cpu().numpy())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=64, help="of the volume, in voxels")
    parser.add_argument("--steps", type=int, default=60)
    parser.add_argument("--output", type=Path, default=Path("slices.png"), help="a PNG to write")
    options = parser.parse_args()
    if options.side < 2 or options.steps < 1:
        parser.error("--side must be at least 2, and --steps at least 1")

    announce_device()
    torch.manual_seed(0)
    fixed = phantom(options.side)
    moving = warp(fixed, *random_warp(0.05))
    start, target = moving.to("vulkan"), fixed.to("vulkan")
    for step, warped in enumerate(register(start, target, options.steps), 1):
        if step == 1 or step % 10 == 0 or step == options.steps:
            error = F.mse_loss(warped, target).item()
            print(f"step {step:3}/{options.steps}: mean squared error {error:.5f}", flush=True)
    write_picture(slices(target, start, warped), options.output, "slices from before and after")
    *_, expected = register(moving, fixed, options.steps)
    compare("voxels", warped, expected, LARGEST_DIFFERENCE)


if __name__ == "__main__":
    main()
