"""diffusers' models. Each function gives one, and its arguments."""

from __future__ import annotations

from functools import partial
from typing import Any

import torch
from torch import nn

from _pumice_bench.seeded import seeded_module


def _noise(dtype: torch.dtype, *shapes: tuple[int, ...]) -> list[torch.Tensor]:
    return [torch.randn(shape).to(dtype) for shape in shapes]


def unet(small: bool, device: str) -> tuple[Any, ...]:
    """Stable Diffusion 1.5's at 512x512. Guidance doubles the batch."""
    from diffusers import UNet2DConditionModel

    side, tokens, width = (8, 7, 32) if small else (64, 77, 768)
    shrunk = {
        "block_out_channels": (32, 64),
        "down_block_types": ("CrossAttnDownBlock2D", "DownBlock2D"),
        "up_block_types": ("UpBlock2D", "CrossAttnUpBlock2D"),
        "layers_per_block": 1,
        "attention_head_dim": 2,
        "norm_num_groups": 8,
    }
    make = partial(UNet2DConditionModel, cross_attention_dim=width, **(shrunk if small else {}))
    latents, text = _noise(torch.float16, (2, 4, side, side), (2, tokens, width))
    return seeded_module(make, torch.float16, device), latents, torch.tensor([500.0]), text


def vae_decoder(small: bool, device: str) -> tuple[Any, ...]:
    """Stable Diffusion's, to an image of 1024x1024."""
    from diffusers.models.autoencoders.vae import Decoder

    side, channels = (8, (32, 32)) if small else (128, (128, 256, 512, 512))
    make = partial(
        Decoder,
        in_channels=4,
        up_block_types=("UpDecoderBlock2D",) * len(channels),
        block_out_channels=channels,
        layers_per_block=1 if small else 2,
        norm_num_groups=8 if small else 32,
    )
    return seeded_module(make, torch.float16, device), *_noise(torch.float16, (1, 4, side, side))


def flux_blocks(small: bool, device: str) -> tuple[Any, ...]:
    """Two double and four single blocks, as Flux has them in that ratio, at 1024x1024."""
    from diffusers import FluxTransformer2DModel

    side, tokens, doubles, heads, width = (4, 8, 1, 1, 32) if small else (64, 512, 2, 24, 4096)

    def make() -> nn.Module:
        model: nn.Module = FluxTransformer2DModel(
            num_layers=doubles,
            num_single_layers=doubles if small else 2 * doubles,
            num_attention_heads=heads,
            joint_attention_dim=width,
        )
        return model

    shapes = (1, side * side, 64), (1, tokens, width), (1, 768)
    positions = torch.cartesian_prod(torch.zeros(1), *[torch.arange(float(side))] * 2)
    return (
        seeded_module(make, torch.bfloat16, device),
        *_noise(torch.bfloat16, *shapes),
        torch.tensor([0.5]),
        positions,
        torch.zeros(tokens, 3),
    )
