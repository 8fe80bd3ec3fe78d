"""Packs a float weight, on the CPU and a few rows at a time."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor

from pumice._quantized.weight import QuantizedWeight

# What users ask for. A name is kept for ever.
BITS = {"int8": 8, "int4": 4}

_CHUNK = 2**18  # weights, so that the temporaries stay in the processor's cache
_IQ4_LEVELS = (-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113)
_TINY = torch.finfo(torch.float32).tiny
# Outside these magnitudes, a block's float16 scale overflows or keeps too few bits.
_LEAST_PEAK, _MOST_PEAK = 2.0**-11, 2.0**15


def _divide(dividend: Tensor, divisor: Tensor) -> Tensor:
    return dividend * torch.where(divisor.abs() < _TINY, 0, divisor.reciprocal())


def _total(values: Tensor) -> Tensor:
    return values.sum(-1, keepdim=True)


def _two_a_byte(low: Tensor, high: Tensor) -> Tensor:
    return low.to(torch.uint8) | high.to(torch.uint8) << 4


def _int8(rows: Tensor) -> tuple[Tensor, ...]:
    scales = rows.abs().amax(-1, keepdim=True) / 127
    return _divide(rows, scales).round().to(torch.int8), scales


def _iq4_nl(rows: Tensor) -> tuple[Tensor, ...]:
    """32 weights are a scale times 16 uneven levels. The largest goes near one end or the other,
    wherever the error is least."""
    blocks = rows.reshape(-1, 32)
    table = blocks.new_tensor(_IQ4_LEVELS)
    # Each boundary between levels is a multiple of a half, so a look-up replaces a search.
    halves = torch.arange(-256, 256, device=rows.device) / 2
    codes = torch.bucketize(halves, (table[1:] + table[:-1]) / 2, right=True)

    def nearest(choices: Tensor, scale: Tensor) -> Tensor:
        places = _divide(blocks, scale / 2).add_(256).clamp_(0, 511).int()
        return choices.index_select(0, places.view(-1)).view_as(blocks)

    peak = blocks.gather(1, blocks.abs().argmax(1, keepdim=True))
    best = explained = torch.zeros_like(peak)
    for level in (-134, -127, -120, 113):
        levels = nearest(table[codes], peak / level)
        agreement = _total(levels * blocks)
        scale = agreement / _total(levels.square_())  # by least squares
        best = torch.where(scale * agreement > explained, scale, best)
        explained = torch.maximum(scale * agreement, explained)
    stored = best.half()
    pairs = _two_a_byte(*nearest(codes.to(torch.uint8), stored.float()).chunk(2, 1))
    return (torch.cat([stored.view(torch.uint8), pairs], 1).view(len(rows), -1),)


def _in_6_bits(values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """A float16 unit for each block, each group's multiple of it, and what those stand for."""
    unit = (values.amax(1, keepdim=True) / 63).half()
    codes = _divide(values, unit.float()).round().clamp(0, 63)
    return unit[:, 0].view(torch.uint8), codes[..., 0].to(torch.uint8), codes * unit


def _q4_k(rows: Tensor) -> tuple[Tensor, ...]:
    """256 weights are 8 groups of scale * (0 to 15) - minimum. Levels and lines are fitted in
    turn."""
    groups = rows.reshape(-1, 8, 32)

    def levels_for(scale: Tensor, minimum: Tensor) -> Tensor:
        return _divide(groups + minimum, scale).round_().clamp_(0, 15)

    mean = _total(groups) / 32
    minimum = -groups.amin(-1, keepdim=True).clamp(max=0)
    scale = (groups.amax(-1, keepdim=True) + minimum) / 15
    for _ in range(3):
        levels = levels_for(scale, minimum)
        mean_level = _total(levels) / 32
        spread = _total(levels.sub_(mean_level).square())
        slope = _total(levels * groups) / spread
        fitted = slope * mean_level - mean
        is_storable = (spread > 0) & (fitted >= 0)
        scale, minimum = slope.where(is_storable, scale), fitted.where(is_storable, minimum)

    scale_unit, scale_codes, scale = _in_6_bits(scale)
    minimum_unit, minimum_codes, minimum = _in_6_bits(minimum)
    # The last four groups' codes are split: their top bits go above those of the first four.
    firsts = [codes[:, :4] | codes[:, 4:] >> 4 << 6 for codes in (scale_codes, minimum_codes)]
    lasts = _two_a_byte(scale_codes[:, 4:] & 15, minimum_codes[:, 4:] & 15)
    levels = levels_for(scale, minimum)
    pairs = _two_a_byte(levels[:, 0::2], levels[:, 1::2]).flatten(1)
    return (torch.cat([scale_unit, minimum_unit, *firsts, lasts, pairs], 1).view(len(rows), -1),)


_PACKERS: dict[str, Callable[[Tensor], tuple[Tensor, ...]]] = {
    "int8": _int8,
    "iq4_nl": _iq4_nl,
    "q4_k": _q4_k,
}


def bits_named(typed: object) -> int:
    if (bits := BITS.get(str(typed).strip().lower())) is None:
        raise ValueError(f"cannot quantize to {typed!r}; choose {' or '.join(BITS)}")
    return bits


def peak_of(weight: Tensor) -> float:
    """The largest magnitude, or NaN."""
    return float(torch.maximum(-weight.amin(), weight.amax()))


def objection_to_4_bits(weight: Tensor) -> str | None:
    if weight.shape[-1] % 32 != 0:
        return "their rows are not whole blocks of 32"
    if (peak := peak_of(weight)) != 0 and not _LEAST_PEAK <= peak <= _MOST_PEAK:
        return "float16 scales cannot hold their magnitudes"
    return None


def format_for(weight: Tensor, bits: int) -> str:
    """Both of the 4-bit formats take 4.5 bits a weight, and lose less than Q4_0 does."""
    if bits == 8:
        return "int8"
    return "q4_k" if weight.shape[-1] % 256 == 0 else "iq4_nl"


def quantize(weight: Tensor, format: str) -> QuantizedWeight:
    """`weight` is [n, k] or [experts, n, k], finite and not empty, with any strides."""
    columns, start = weight.shape[-1], 0
    outputs: list[Tensor] = []
    for matrix in weight.detach().unbind() if weight.dim() == 3 else [weight.detach()]:
        for rows in matrix.split(max(_CHUNK // columns, 1)):
            parts = _PACKERS[format](rows.float().contiguous())
            outputs = outputs or [p.new_empty(weight.numel() // columns, p.shape[1]) for p in parts]
            for output, part in zip(outputs, parts, strict=True):
                output[start : start + len(rows)] = part
            start += len(rows)
    return QuantizedWeight(outputs[0], outputs[1:], format, [*weight.shape])
