"""Weights that are equal on every back end, and are made on its device."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import nn

# A prime, so that no two rows of a weight start at the same place in the pool.
POOL_LENGTH = 4_194_301


def normal_filler(
    deviation: float, dtype: torch.dtype, device: str
) -> Callable[[nn.Parameter], torch.Tensor]:
    """Each back end's generator draws other numbers, so all copy from one pool of the CPU's."""
    generator = torch.Generator().manual_seed(0)
    pool = (torch.randn(POOL_LENGTH, generator=generator) * deviation).to(dtype)
    twice = pool.repeat(2).to(device)

    def fill(weight: nn.Parameter) -> torch.Tensor:
        start = int(torch.randint(POOL_LENGTH, (), generator=generator))
        for part in weight.detach().view(-1).split(POOL_LENGTH):
            part.copy_(twice[start : start + len(part)])
        return weight.detach()

    return fill


def seeded_module(make: Callable[[], nn.Module], dtype: torch.dtype, device: str) -> nn.Module:
    """Each layer keeps the size of its input, so values stay in range. Norms keep their ones."""
    with torch.device(device), torch.random.fork_rng(devices=[]):
        model = make()
    fill = normal_filler(1.0, dtype, device)
    for name, weight in model.named_parameters():
        weight.data = weight.data.to(dtype)
        if weight.ndim > 1:
            fill(weight).mul_(weight[0].numel() ** -0.5)
        elif name.endswith("bias"):
            fill(weight).mul_(0.02)
    return model.eval()
