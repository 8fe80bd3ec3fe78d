"""int8 matmul and convolution with int32 sums, which must be exact on every tier."""

import pytest
import torch

import pumice
from support.device import has_feature
from support.process import run_limited

convolve = torch.ops.pumice.int8_convolution


def integers(*sizes):
    return torch.randint(-128, 128, sizes, dtype=torch.int8)


def tier_suffix():
    if has_feature("int8_matrices"):
        return "_int8_cooperative"
    return "_int8_dot" if has_feature("int8_dot") else "_int8"


def check_exact(kernel, function, a, b, *more):
    expected = function(a.int(), b.int()) if function is torch.mm else function(a, b, *more)
    function = torch._int_mm if function is torch.mm else function
    with pumice.profile() as log:
        actual = function(a.vulkan(), b.vulkan(), *more)
    torch.testing.assert_close(actual.cpu(), expected, rtol=0, atol=0)
    assert kernel in [run.name.partition("<")[0] for run in log.runs]


def check_matmul(m, n, k, a_is_k_major, b_is_k_major):
    a = integers(m, k) if a_is_k_major else integers(k, m).T
    b = integers(n, k).T if b_is_k_major else integers(k, n)
    a[0], b[:, 0] = -128, -128
    check_exact(f"matmul{tier_suffix()}", torch.mm, a, b)


@pytest.mark.parametrize(
    "case", [(37, 52, 208, True, True), (48, 80, 77, False, False), (33, 35, 37, True, False)]
)
def test_matmul_in_any_layout(case):
    check_matmul(*case)


@pytest.mark.parametrize("limits", ["cooperative_matrix=0", "cooperative_matrix=0,int8_dot=0"])
def test_the_lower_tiers(limits):
    if not has_feature("int8_dot"):
        pytest.skip("the other tests take the lowest tier here")
    run_limited(limits, "import ops.test_int8 as t; t.check_matmul(37, 48, 208, True, False)")


def test_an_unsigned_input_is_not_read_as_signed():
    check_exact("matmul_fma", torch.mm, integers(20, 48).view(torch.uint8), integers(48, 24))


def channels_last(tensor):
    return tensor.contiguous(memory_format=torch.channels_last)


@pytest.mark.parametrize(("channels", "layout"), [(16, channels_last), (3, torch.clone)])
def test_convolution_pads_with_its_value(channels, layout):
    x, weight = layout(integers(2, channels, 9, 7)), layout(integers(20, channels, 3, 3))
    check_exact(f"convolution{tier_suffix()}", convolve, x, weight, [2, 1], [1, 2], [1, 2], 1, -77)


def test_depthwise_convolution_pads_with_its_value():
    x, weight, ones = channels_last(integers(2, 8, 5, 6)), integers(8, 1, 3, 3), [1, 1]
    check_exact("convolution_depthwise", convolve, x, weight, ones, ones, ones, 8, 100)


def test_a_bad_convolution_is_refused():
    x, weight, ones = integers(1, 4, 5, 5).vulkan(), integers(2, 4, 3, 3).vulkan(), [1, 1]
    for arguments, cause in (
        ((x.float(), weight, ones, ones, ones, 1, 0), "takes int8"),
        ((x, weight, ones, ones, ones, 1, 128), "not an int8"),
        ((x, weight, ones, [1], ones, 1, 0), "for each spatial dimension"),
        ((x, weight, [0, 1], ones, ones, 1, 0), "must be positive"),
        ((x, weight, ones, ones, ones, 2, 0), "does not match its channels"),
    ):
        with pytest.raises(RuntimeError, match=cause):
            convolve(*arguments)
