"""Linear layers with quantized weights. A peer gets the same weights in the input's dtype."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F

from _pumice_bench.case import NO_MATRIX_UNITS, Case, is_pumice
from _pumice_bench.packed_weights import FORMATS, GGUF_BLOCKS, bits_of, seeded_weight, values_of

TIERS = {"": "", ", no matrix units": NO_MATRIX_UNITS}


def _input(rows: int, inputs: int) -> tuple[torch.Tensor]:
    return (torch.randn(rows, inputs),)


def _expanded(format: str, outputs: int, x: torch.Tensor) -> tuple[Any, ...]:
    return F.linear, x, values_of(seeded_weight(format, outputs, x.shape[1], x.device)).to(x.dtype)


def _start(format: str, outputs: int, x: torch.Tensor) -> tuple[Any, ...]:
    if not is_pumice():
        return _expanded(format, outputs, x)
    weight = seeded_weight(format, outputs, x.shape[1], x.device)
    return torch.ops.pumice.quantized_mm.default, x, *weight, None


def _layer(format: str, rows: int, outputs: int, inputs: int, tier: str = "", **more: Any) -> Case:
    return Case(
        f"{rows} by {outputs}x{inputs}, {format}{tier}",
        torch.float16,
        partial(_input, rows, inputs),
        run=lambda linear, *arguments: linear(*arguments),
        start=partial(_start, format, outputs),
        limits=TIERS[tier],
        needs="gguf" if format in GGUF_BLOCKS else "",  # for the expanded values
        **more,
    )


def quantized(small: bool) -> Iterator[Case]:
    narrow, wide = (256, 768) if small else (4096, 14336)
    for rows in (1, 32):
        for format in sorted(FORMATS, key=bits_of):
            subgroup = f"{bits_of(format)}-bit, {rows} row{'s' * (rows > 1)}"
            for outputs, inputs in ((narrow, wide), (wide, narrow)):
                yield _layer(format, rows, outputs, inputs, subgroup=subgroup)


def quantized_matmul(small: bool) -> Iterator[Case]:
    side = 256 if small else 4096
    for tier in TIERS:
        for format in FORMATS:
            yield _layer(
                *(format, side, side, side, tier),
                operations=2 * side**3,
                subgroup=f"against Pumice's float16{tier}",
                baseline=partial(_expanded, format, side),
            )


def int_mm(small: bool) -> Iterator[Case]:
    side = 256 if small else 4096
    for tier, limits in TIERS.items():
        yield Case(
            f"{side}x{side}x{side}{tier}",
            torch.int8,
            lambda: tuple(torch.randint(-128, 128, (2, side, side), dtype=torch.int8)),
            lambda x, weight: torch._int_mm(x, weight.t()),
            operations=2 * side**3,
            subgroup=tier.removeprefix(", "),
            limits=limits,
        )
