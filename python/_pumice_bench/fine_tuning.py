"""Models that give their own loss. Each function gives one, and its arguments."""

from __future__ import annotations

from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import nn

from _pumice_bench.decoder_models import LLAMA_1B, WEIGHT_DEVIATION, seeded_model, seeded_tokens
from _pumice_bench.seeded import normal_filler
from _pumice_bench.training import Recipe

LORA_RANK = 16
SMOOTHNESS = 0.05

LORA = Recipe(
    lambda model, tokens: model(input_ids=tokens, labels=tokens, use_cache=False).loss,
    partial(torch.optim.AdamW, lr=1e-5),
)
WARP = Recipe(lambda model, *volumes: model(*volumes), partial(torch.optim.Adam, lr=1e-5))


def lora(small: bool, device: str) -> tuple[Any, ...]:
    """On every linear layer but the head, with peft's float32 adapters."""
    from peft import LoraConfig, get_peft_model

    shape, batch, length = (LLAMA_1B.shrunk(), 2, 24) if small else (LLAMA_1B, 4, 512)
    config = LoraConfig(r=LORA_RANK, lora_alpha=2 * LORA_RANK, target_modules="all-linear")
    model = get_peft_model(seeded_model(shape, device), config)
    # As in the midst of training. At its start half of the gradients are zero.
    fill = normal_filler(WEIGHT_DEVIATION, torch.float32, device)
    for weight in model.parameters():
        if weight.requires_grad:
            fill(weight)
    return model, seeded_tokens(shape, batch * length, "cpu").view(batch, length)


def _layer(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(nn.Conv3d(inputs, outputs, 3, stride, padding=1), nn.LeakyReLU(0.2))


def _doubled(volume: torch.Tensor) -> torch.Tensor:
    enlarged: torch.Tensor = F.interpolate(volume, scale_factor=2, mode="trilinear")
    return enlarged


class Registration(nn.Module):
    """A small U-Net predicts, at half size, the flow that warps one volume onto another."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.Sequential(_layer(2, 8), _layer(8, 16, stride=2))
        self.bottom = _layer(16, 16, stride=2)
        self.decoder = nn.Sequential(_layer(32, 16), _layer(16, 8), nn.Conv3d(8, 3, 3, padding=1))

    def forward(
        self, moving: torch.Tensor, fixed: torch.Tensor, identity: torch.Tensor
    ) -> torch.Tensor:
        features = self.encoder(torch.cat([moving, fixed], 1))
        flow = self.decoder(torch.cat([features, _doubled(self.bottom(features))], 1))
        grid = identity + _doubled(flow).movedim(1, -1)
        warped = F.grid_sample(moving, grid, align_corners=False)
        roughness = sum(flow.diff(dim=dim).square().mean() for dim in (2, 3, 4))
        return F.mse_loss(warped, fixed) + SMOOTHNESS * roughness


def registration(small: bool, device: str) -> tuple[Any, ...]:
    side = 12 if small else 160
    volumes = F.interpolate(torch.rand(2, 1, 10, 10, 10), side, mode="trilinear")
    identity = F.affine_grid(torch.eye(3, 4)[None], [1, 1, side, side, side], align_corners=False)
    return Registration(), *volumes.split(1), identity
