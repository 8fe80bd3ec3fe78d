"""Complex values and Fourier transforms, compiled and exported."""

from unittest import mock

import numpy as np
import pytest
import torch
from torch import nn
from torch.export import Dim

import pumice
from pumice._graph.partition import Partition
from support.archives import edited, in_json
from support.compare import to_device
from support.graphs import Function, Stateful, assert_near, kernels_of, pumice_run, run_exported

COMPLEX = torch.complex64


@pytest.fixture
def eager_calls():
    """The operators that compiled graphs leave to eager mode."""
    left, place = [], Partition._place_eager

    def note(partition, node):
        left.extend([str(node.target)] * (node.op == "call_function"))
        place(partition, node)

    with mock.patch.object(Partition, "_place_eager", note):
        yield left


@pytest.fixture
def check_on_the_engine(eager_calls):
    def check(function, *inputs):
        """Returns the kernels' names."""
        result, kernels = kernels_of(torch.compile(function, fullgraph=True), *to_device(inputs))
        assert not eager_calls
        assert_near(result, function(*inputs))
        return kernels

    return check


def test_arithmetic_fuses_with_reals_and_scalars(check_on_the_engine):
    def formula(z, w, x):
        y = (z * w.conj() + 2j * x) / (w - (1 + 3j)) + torch.exp(1j * x) * z**2
        return y, y.abs(), torch.where(x > 0, y, 1j).angle(), z == w

    z, w = torch.randn(2, 5, 6, dtype=COMPLEX)
    assert len(check_on_the_engine(formula, z, w, torch.randn(5, 6))) == 1


def test_rotary_embedding(check_on_the_engine):
    def rotated(x, angles):
        pairs = torch.view_as_complex(x.float().unflatten(-1, (-1, 2)))
        turns = torch.polar(torch.ones_like(angles), angles)
        return torch.view_as_real(pairs * turns).flatten(-2) * 2

    assert len(check_on_the_engine(rotated, torch.randn(3, 5, 8), torch.randn(5, 4))) <= 3


def test_parts_of_any_layout(check_on_the_engine):
    def parts(z):
        turned = z.permute(2, 0, 1) * 2
        swapped = torch.complex(turned.imag, turned.conj().imag)
        return swapped[1:], torch.view_as_real(turned).sum(-1), z[0, 0, 0].real + 1

    check_on_the_engine(
        lambda z: [each.clone() for each in parts(z)], torch.randn(3, 4, 5, dtype=COMPLEX)
    )


def test_products_sums_and_moves(check_on_the_engine):
    def mixed(a, b, index):
        product = torch.addmm(b[0], a.mH, b, beta=1j, alpha=2 - 1j)
        padded = nn.functional.pad(torch.cat([product, b]), (1, 0))
        return padded[index].flip(0).cumsum(1), product.sum(0), product.mean()

    a, b = torch.randn(2, 4, 4, dtype=COMPLEX)
    check_on_the_engine(mixed, a, b, torch.tensor([7, 0, 2]))


def test_an_input_that_is_conjugated_lazily():
    z = torch.randn(6, dtype=COMPLEX)
    result = torch.compile(lambda z: (z * 1j, z.imag + 1))(z.to("vulkan").conj())
    assert_near(result, (z.conj() * 1j, z.conj().imag + 1))


@pytest.mark.filterwarnings("error:part of a compiled graph")
def test_a_change_to_a_lazy_conjugate_leaves_the_rest_on_the_engine(eager_calls):
    z = torch.randn(6, dtype=COMPLEX)
    moved = z.to("vulkan")
    result = torch.compile(lambda z: z.mul_(2j) + 1)(moved.conj())
    assert_near([result, moved], [z.conj() * 2j + 1, z * -2j])
    assert eager_calls == ["aten.copy_.default"]


def test_nan_to_num_replaces_each_part(tmp_path):
    def finite(z):
        return z.nan_to_num(1, neginf=3), z.conj().nan_to_num(posinf=2), z.real.nan_to_num()

    z = torch.tensor([complex(torch.nan, 5), complex(6, -torch.inf), complex(torch.inf, 7)])
    path = tmp_path / "model.pt2"
    pumice.export(Function(finite), (z,), path)
    for results in (torch.compile(finite)(z.to("vulkan")), run_exported(path, [z], 3)):
        torch.testing.assert_close([each.cpu() for each in results], [*finite(z)])


def test_a_change_through_the_parts_reaches_the_input():
    def change(z):
        z.imag.mul_(3)
        return z + 1

    z = torch.randn(6, dtype=COMPLEX)
    moved = z.to("vulkan")
    assert_near([torch.compile(change)(moved), moved], [change(z), z])


def test_an_operator_that_the_engine_has_only_for_reals_runs_eagerly(tmp_path, eager_calls):
    def spread(z):
        return (z * 2).var(0) + 1

    z = torch.randn(6, 3, dtype=COMPLEX)
    assert_near(torch.compile(spread)(z.to("vulkan")), spread(z))
    assert eager_calls == ["aten.var.correction"]
    with pytest.raises(NotImplementedError, match=r"var\.correction, with complex numbers"):
        pumice.export(Function(spread), (z,), tmp_path / "model.pt2")


def test_a_spectral_filter_trains(eager_calls):
    def loss(x, gains):
        filtered = torch.fft.irfft2(torch.fft.rfft2(x) * gains, x.shape[-2:])
        return (filtered.square() + torch.fft.fft(filtered).abs()).sum()

    def gradients(function, *inputs):
        leaves = [each.detach().requires_grad_() for each in inputs]
        return torch.autograd.grad(function(*leaves), leaves)

    inputs = torch.randn(2, 6, 6), torch.randn(6, 4, dtype=COMPLEX)
    actual = gradients(torch.compile(loss, fullgraph=True), *to_device(inputs))
    assert_near(actual, gradients(loss, *inputs))
    assert not eager_calls


def denoise(module, sound):
    spectrum = torch.stft(sound, 20, 8, window=module.window, return_complex=True)
    power = (module.filters @ spectrum.abs().square()).clamp(min=1e-3).log10()
    return power, torch.istft(spectrum * module.gains, 20, 8, window=module.window)


def denoiser():
    gains = torch.randn(11, 1, dtype=COMPLEX).conj()
    return Stateful(denoise, window=torch.hann_window(20), filters=torch.rand(4, 11), gains=gains)


def test_a_speech_front_end_compiles(eager_calls):
    model, sound = denoiser(), torch.randn(2, 64)
    expected = model(sound)
    assert_near(torch.compile(model.to("vulkan"))(sound.to("vulkan")), expected)
    assert not eager_calls


def test_a_speech_front_end_exports_for_any_length(tmp_path):
    model, path = denoiser(), tmp_path / "model.pt2"
    pumice.export(model, (torch.randn(2, 64),), path, dynamic_shapes=(({1: Dim.AUTO},),))
    for length in (64, 203):
        sound = torch.randn(2, length)
        assert_near(run_exported(path, [sound], 2), model(sound))


def test_complex_inputs_and_outputs_of_a_file(tmp_path):
    path, z = tmp_path / "model.pt2", torch.view_as_complex(torch.randn(3, 6, 2))
    pumice.export(Function(lambda z: z * (2 - 1j)), (z,), path)
    assert_near(run_exported(path, [z]), [z * (2 - 1j)])

    given, made = tmp_path / "given.npy", tmp_path / "made.npy"
    np.save(given, np.asfortranarray(z.numpy().astype(">c16")))
    pumice_run(path, "--input", given, "--output", made)
    assert_near(torch.from_numpy(np.load(made)), z * (2 - 1j))

    np.save(given, z.real.numpy())
    assert (
        "complex64[3, 6]"
        in pumice_run(path, "--input", given, "--output", made, check=False).stderr
    )

    edited(path, "pumice.json", in_json(lambda manifest: manifest.update(operator_set=1)))
    refusal = pumice_run(path, "--input", given, "--output", made, check=False).stderr
    assert "complex tensors, which operator set 1 lacks" in refusal
