"""torch.fft, stft and istft. The reference is the CPU in float64."""

import math

import pytest
import torch
from torch import fft
from torch._subclasses import FakeTensorMode

from support.compare import name_of, to_device
from support.device import has_feature
from support.fourier import check_transform, each_kind, signals
from support.process import run_limited

aten = torch.ops.aten


@pytest.mark.parametrize("length", [2, 3, 8, 15, 17, 60, 97, 128])
def test_short_signals_share_one_kernel(length):
    for function, x in each_kind(3, length):
        assert check_transform(function, x, n=length) == {"fft_any_length"}


@pytest.mark.parametrize(
    ("batch", "length", "kernel"),
    [
        (5, 400, "fft_stockham"),
        (3, 273, "fft_stockham"),  # odd, so its real transforms are not halved
        (3, 262, "fft_bluestein"),
    ],
)
def test_one_pass(batch, length, kernel):
    for function, x in each_kind(batch, length):
        assert kernel in check_transform(function, x, n=length)


def test_many_very_short_signals():
    assert "fft_stockham" in check_transform(fft.fft, signals(11001, 3))
    assert check_transform(fft.rfft, signals(17001, 2).real) == {"fft_convert"}


def test_columns_and_unaligned_reals():
    assert "fft_stockham" in check_transform(fft.fft, signals(320, 19), dim=0)
    assert "fft_stockham" in check_transform(fft.rfft, signals(3, 400).imag)


def test_several_passes():
    """These limits leave a workgroup 640 points, so that 331 is too large a prime for it."""
    run_limited(
        "threads=128,registers=32",
        """
        from support.fourier import check_transform, each_kind, signals

        for length in 2048, 2 * 331:
            for function, x in each_kind(2, length):
                is_plain = function is torch.fft.ifft and length == 2048
                assert ("fft_convert" in check_transform(function, x, n=length)) != is_plain
        assert "fft_bluestein" in check_transform(torch.fft.fft, signals(2, 17 * 64))
        check_transform(torch.fft.fft, signals(1, 32**3))
        check_transform(torch.fft.fft2, signals(512, 8))
        check_transform(torch.fft.irfft2, signals(512, 8))
        """,
    )


@pytest.mark.parametrize("norm", ["backward", "forward", "ortho"])
@pytest.mark.parametrize("dim", [(0, 2), (3, 1, 0), (2, 1, 3, 0)], ids=str)
def test_several_dimensions_of_any_strides(dim, norm):
    x = signals(5, 1, 12, 7).permute(3, 1, 0, 2)[..., ::2]
    lengths = [x.size(d) + 1 for d in dim]
    for function in fft.fftn, fft.ifftn, fft.irfftn:
        check_transform(function, x, s=lengths, dim=dim, norm=norm)
    for function in fft.fftn, fft.rfftn:
        check_transform(function, x.real, dim=dim, norm=norm)
    check_transform(fft.fftn, x.expand(7, 3, 5, 6), dim=dim, norm=norm)


@pytest.mark.parametrize("length", [8, 9, 400])
def test_inverse_real_ignores_impossible_parts_and_keeps_its_input(length):
    spectrum = signals(5, length // 2 + 1)
    expected = fft.irfft(spectrum, length)
    spectrum.imag[:, 0] = math.nan
    if length % 2 == 0:
        spectrum.imag[:, -1] = math.inf
    on_device = spectrum.to("vulkan")
    torch.testing.assert_close(fft.irfft(on_device, length).cpu(), expected)
    fft.irfft2(on_device)
    torch.testing.assert_close(on_device.cpu(), spectrum, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("length", [16, 400, 262])
def test_a_nan_stays_in_its_signal(length):
    x = signals(5, length).real.contiguous()
    x[2, 3] = math.nan
    spectrum = fft.rfft(x.to("vulkan")).cpu()
    assert spectrum.isnan().any(1).tolist() == [False, False, True, False, False]
    assert spectrum.imag[0, [0, -1]].tolist() == [0, 0]


@pytest.mark.skipif(not has_feature("float64"), reason="the device has no float64")
@pytest.mark.parametrize("length", [30, 262])
def test_float64(length):
    check_transform(fft.rfft, signals(3, length).real.double())
    check_transform(fft.ifft, signals(3, 30).cdouble())


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode], ids=name_of)
def test_float16_is_rounded_once(mode):
    x = signals(6, 10).real.half()
    with mode():
        spectrum = fft.rfft2(x.to("vulkan"))
        back = fft.irfft2(spectrum)
    assert (spectrum.dtype, back.dtype) == (torch.complex32, torch.float16)
    expected = torch.view_as_real(fft.rfft2(x.float())).half()
    torch.testing.assert_close(torch.view_as_real(spectrum).cpu(), expected)
    expected = fft.irfft2(torch.view_as_complex(torch.view_as_real(spectrum).cpu().float()))
    torch.testing.assert_close(back.cpu(), expected.half())


def test_gradients_of_a_spectrogram_and_its_inverse():
    def gradient(wave):
        wave = wave.detach().requires_grad_()
        window = torch.hann_window(32, device=wave.device)
        spectrum = torch.stft(wave, 32, 8, window=window, return_complex=True)
        back = torch.istft(spectrum * spectrum, 32, 8, window=window)
        return torch.autograd.grad(back.square().sum(), wave)[0]

    check_transform(gradient, signals(2, 200).real, ulps=16)


def test_out_may_be_the_input():
    x = signals(4, 6)
    on_device = x.to("vulkan")
    assert fft.fft2(on_device, out=on_device) is on_device
    torch.testing.assert_close(on_device.cpu(), fft.fft2(x))


@pytest.mark.skipif(torch.__version__ < "2.13", reason="earlier meta functions differ")
@pytest.mark.parametrize("dim", [[0], [2], [0, 2], [2, 1], [1, 3, 0]], ids=str)
def test_strides_are_those_that_tracing_predicts(dim):
    x = to_device(signals(3, 4, 5, 6).permute(2, 0, 3, 1))
    for operator, tensor, last in (
        (aten._fft_c2c, x, True),
        (aten._fft_r2c, x.real, True),
        (aten._fft_r2c, x.real, False),
        (aten._fft_c2r, x, 2 * x.size(dim[-1]) - 1),
    ):
        with FakeTensorMode():
            fake = torch.empty_strided(
                tensor.shape, tensor.stride(), dtype=tensor.dtype, device="vulkan"
            )
            predicted = operator(fake, dim, 0, last).stride()
        assert operator(tensor, dim, 0, last).stride() == predicted


def test_an_empty_batch():
    assert fft.rfft(torch.empty(0, 6, device="vulkan")).shape == (0, 4)


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (lambda z: aten._fft_c2c(z, [1, 1], 0, True), "must be unique"),
        (lambda z: aten._fft_c2c(z, [2], 0, True), "out of range"),
        (lambda z: aten._fft_c2c(z, [1], 3, True), "normalization"),
        (lambda z: aten._fft_c2c(z[:, :0], [1], 0, True), "number of data points"),
        (lambda z: aten._fft_c2c(z.real, [1], 0, True), "complex tensor"),
        (lambda z: aten._fft_r2c(z.real.bfloat16(), [1], 0, True), "Unsupported dtype"),
        (lambda z: aten._fft_r2c(z.real, [], 0, True), "at least one dimension"),
        (lambda z: aten._fft_c2r(z, [1], 0, 8), "needs 5 frequencies"),
    ],
)
def test_bad_arguments(call, complaint):
    with pytest.raises((RuntimeError, IndexError), match=complaint):
        call(signals(3, 4).to("vulkan"))
