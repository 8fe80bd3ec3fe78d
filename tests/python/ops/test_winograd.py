"""3x3 convolution by Winograd's F(2x2, 3x3)."""

import math

import pytest
import torch
import torch.nn.functional as F

import pumice
from support.compare import assert_same, check, name_of, to_device
from support.device import limit_of
from support.gemm_inputs import whole_numbers
from support.graphs import check_compiled
from support.process import run_limited

PLANAR, LAST = torch.contiguous_format, torch.channels_last
EXACT = {"atol": 0, "rtol": 0}
CHANNELS, FILTERS, HEIGHT, WIDTH = 160, 164, 21, 26


def batch():
    """Enough work for Winograd to pay on this device."""
    return max(3, limit_of("compute_units") // 8)


def count_runs(log, name="winograd_output"):
    return sum(each.name.startswith(name) for each in log.runs)


def check_layer(dtype, layout, padding, images):
    """The result and the input's gradient must be exact. Returns how many chunks they took."""
    x = whole_numbers((images, CHANNELS, HEIGHT, WIDTH), dtype).contiguous(memory_format=layout)
    weight = whole_numbers((FILTERS, CHANNELS, 3, 3), dtype).contiguous(memory_format=layout)

    def layer(x, weight, bias):
        x = x.detach().requires_grad_()
        out = F.conv2d(x, weight, bias, padding=padding)
        return out.detach(), *torch.autograd.grad(out, x, out.detach().sign())

    with pumice.profile() as log:
        results = check(layer, x, weight, whole_numbers((FILTERS,), dtype), tolerance=EXACT)
    assert all(each.is_contiguous(memory_format=layout) for each in results)
    return count_runs(log)


@pytest.mark.parametrize(("layout", "padding"), [(PLANAR, (0, 1)), (LAST, (1, 3))], ids=name_of)
def test_whole_numbers_stay_exact(layout, padding):
    assert check_layer(torch.float32, layout, padding, batch()) == 2


def test_chunks_and_16_bit_floats_without_matrix_units():
    code = f"""
        import runpy
        check_layer = runpy.run_path({__file__!r})["check_layer"]
        assert check_layer(torch.float16, torch.channels_last, 1, 3) > 2
        assert check_layer(torch.bfloat16, torch.contiguous_format, 1, 3) > 2
    """
    run_limited(f"cooperative_matrix=0,float16_dot=0,compute_units=4,memory_bytes={2**28}", code)


def test_it_keeps_the_tolerance_and_special_values_stay_in_their_windows():
    x = torch.randn(batch(), CHANNELS, HEIGHT, WIDTH).contiguous(memory_format=LAST)
    weight = torch.randn(FILTERS, CHANNELS, 3, 3) / math.sqrt(9 * CHANNELS)
    x[0, 3, 0, 0] = x[0, 5, 8, 9] = x[1, 7, -1, -1] = math.nan
    x[2, 0, 4, 4], x[2, 9, 11, 12] = math.inf, -math.inf
    with pumice.profile() as log:
        out = F.conv2d(*to_device((x, weight)), padding=1).cpu()
    assert count_runs(log) == 1
    exact = F.conv2d(x.double(), weight.double(), padding=1).float()
    assert torch.equal(out.isfinite(), exact.isfinite())
    assert_same(out[exact.isfinite()], exact[exact.isfinite()])


def test_a_chain_fuses_into_the_output_transform():
    x = whole_numbers((batch(), CHANNELS, HEIGHT, WIDTH), torch.float32)
    weight = whole_numbers((CHANNELS, CHANNELS, 3, 3), torch.float32)

    def block(x, weight):
        return (F.conv_transpose2d(x, weight, padding=1) + x).relu()

    kernels = check_compiled(block, x.contiguous(memory_format=LAST), weight, **EXACT)
    assert any(name.startswith("winograd_output+add+relu") for name in kernels)


def test_small_layers_stay_with_implicit_gemm():
    with pumice.profile() as log:
        F.conv2d(*to_device((torch.randn(8, 16, 32, 32), torch.randn(16, 16, 3, 3))))
    assert log.runs and count_runs(log, "winograd") == 0
