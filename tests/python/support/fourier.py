"""Judges a Fourier transform by its error relative to the whole result."""

import torch

import pumice
from support.compare import to_device


def signals(*sizes):
    generator = torch.Generator().manual_seed(sum(sizes))
    return torch.randn(*sizes, dtype=torch.complex64, generator=generator)


def each_kind(batch, length):
    """A complex, a real and an inverse real transform, each with its input."""
    return (
        (torch.fft.ifft, signals(batch, length)),
        (torch.fft.rfft, signals(batch, length).real.contiguous()),
        (torch.fft.irfft, signals(batch, length // 2 + 1)),
    )


def check_transform(function, x, ulps=3, **kwargs):
    """Returns the names of the FFT kernels that ran."""
    expected = function(x.cdouble() if x.is_complex() else x.double(), **kwargs)
    on_device = to_device(x)
    with pumice.profile() as profile:
        actual = function(on_device, **kwargs)
    assert actual.is_vulkan
    assert (actual.shape, actual.real.dtype) == (expected.shape, x.real.dtype)
    error = (actual.cpu() - expected).norm() / expected.norm()
    assert error < ulps * torch.finfo(x.dtype).eps
    names = {kernel.name.partition("<")[0] for kernel in profile.kernels()}
    return {name for name in names if name.startswith("fft")}
