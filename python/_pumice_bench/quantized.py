"""Linear layers with quantized weights. A peer gets the same weights in the input's dtype."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F

from _pumice_bench.case import Case, is_pumice

GROUP = 128


def _int4_inputs(rows: int, outputs: int, inputs: int) -> tuple[torch.Tensor, ...]:
    pairs = torch.randint(256, (outputs, inputs // 2), dtype=torch.uint8)
    return torch.randn(rows, inputs), pairs, torch.rand(inputs // GROUP, outputs, 2) / 8


def _start_int4(x: torch.Tensor, pairs: torch.Tensor, groups: torch.Tensor) -> tuple[Any, ...]:
    if is_pumice():
        packed = torch._convert_weight_to_int4pack(pairs, 8)
        return torch._weight_int4pack_mm, x, packed, GROUP, groups
    whole = torch.stack([pairs // 16, pairs % 16], -1).view(len(pairs), -1, GROUP).float() - 8
    scales, zeros = groups.float().transpose(0, 1).split(1, -1)
    return F.linear, x, (whole * scales + zeros).flatten(1).to(x.dtype)


def _int8_inputs(rows: int, outputs: int, inputs: int) -> tuple[torch.Tensor, ...]:
    weight = torch.randint(-128, 128, (outputs, inputs), dtype=torch.int8)
    return torch.randn(rows, inputs), weight, torch.rand(outputs) / 128


def _start_int8(x: torch.Tensor, weight: torch.Tensor, scales: torch.Tensor) -> tuple[Any, ...]:
    if is_pumice():
        return torch._weight_int8pack_mm, x, weight, scales
    return F.linear, x, (weight.float() * scales.float()[:, None]).to(x.dtype)


def quantized(small: bool) -> Iterator[Case]:
    narrow, wide = (256, 896) if small else (4096, 14336)
    for kind, make_inputs, start in (
        ("int4", _int4_inputs, _start_int4),
        ("int8", _int8_inputs, _start_int8),
    ):
        for rows in (1, 32):
            for outputs, inputs in ((narrow, wide), (wide, narrow)):
                yield Case(
                    f"{rows} by {outputs}x{inputs}, {kind}",
                    torch.float16,
                    partial(make_inputs, rows, outputs, inputs),
                    run=lambda linear, *arguments: linear(*arguments),
                    start=start,
                    subgroup=f"{kind}, {rows} row{'s' * (rows > 1)}",
                )
