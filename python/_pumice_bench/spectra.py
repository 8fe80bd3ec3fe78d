"""Fourier transforms."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import torch

from _pumice_bench.case import Case

SAMPLES_OF_A_CLIP = 30 * 16_000
WINDOW, HOP = 400, 160


def _case(
    name: str, make_inputs: Callable[[], tuple[torch.Tensor, ...]], run: Callable[..., torch.Tensor]
) -> Case:
    def parts(*inputs: torch.Tensor) -> torch.Tensor:
        result = run(*inputs)
        return torch.view_as_real(result) if result.is_complex() else result

    return Case(name, torch.float32, make_inputs, run, checked=parts)


def _signals(count: int, length: int) -> tuple[torch.Tensor]:
    return (torch.randn(count, length, dtype=torch.complex64),)


def spectra(small: bool) -> Iterator[Case]:
    clips, images, elements = (1, 1, 2**15) if small else (32, 64, 2**24)
    yield _case(
        f"STFT of {clips} x 30 s",
        lambda: (torch.randn(clips, SAMPLES_OF_A_CLIP), torch.hann_window(WINDOW)),
        lambda x, window: torch.stft(x, WINDOW, HOP, window=window, return_complex=True),
    )
    yield _case(
        f"rfft2 and back, {images}x512x512",
        lambda: (torch.randn(images, 512, 512),),
        lambda x: torch.fft.irfft2(torch.fft.rfft2(x)),
    )
    for length in (4096, 1000, 1009, 4099):  # the last two are primes
        yield _case(
            f"fft of {length:,}", partial(_signals, elements // length, length), torch.fft.fft
        )
