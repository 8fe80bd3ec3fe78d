"""Causal FlexAttention, against Pumice's own causal attention."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from _pumice_bench.case import Case, is_pumice

_causal = partial(F.scaled_dot_product_attention, is_causal=True)


def _with_flex(*operands: Tensor) -> tuple[Any, ...]:
    """The judge only gives the right answer."""
    if not is_pumice():
        return _causal, *operands
    from torch.nn.attention.flex_attention import create_block_mask, flex_attention

    length, device = operands[0].shape[-2], operands[0].device
    mask = create_block_mask(lambda b, h, i, j: j <= i, None, None, length, length, device=device)
    return partial(torch.compile(flex_attention, dynamic=False), block_mask=mask), *operands


def _forward(attend: Callable[..., Tensor], *operands: Tensor) -> Tensor:
    return attend(*operands[:3])


def _both_passes(attend: Callable[..., Tensor], *operands: Tensor) -> tuple[Tensor, ...]:
    leaves = [each.detach().requires_grad_() for each in operands[:3]]
    with torch.enable_grad():
        return torch.autograd.grad(attend(*leaves), leaves, operands[3])


def _operands(shape: tuple[int, ...]) -> tuple[Tensor, ...]:
    """The query, the key, the value and the result's gradient."""
    return tuple(torch.randn(shape) for _ in range(4))


def flex_attention(small: bool) -> Iterator[Case]:
    heads, length = ((1, 2), 128) if small else ((8, 16), 2048)
    for width in (64, 128):
        for name, run, gemms in (("forward", _forward, 2), ("both passes", _both_passes, 7)):
            yield Case(
                f"causal, width {width}, {name}",
                torch.float16,
                partial(_operands, (*heads, length, width)),
                run,
                operations=gemms * math.prod(heads) * length**2 * width,
                start=_with_flex,
                baseline=lambda *operands: (_causal, *operands),
            )
