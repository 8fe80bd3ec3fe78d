"""Layer, RMS, group and weight normalisation."""

import math

import pytest
import torch
import torch.nn.functional as F

from support.compare import assert_same, name_of, to_device
from support.exact import check_with_gradients

# Rows that stay in registers and rows that are read again, by vectors and by elements; columns
# whose sums take one split and several.
LAYERS = [
    *[(shape, torch.float32) for shape in [(7, 768), (2, 8200), (3, 1023), (2, 4099), (2100, 8)]],
    ((7, 768), torch.float16),
]


def inputs(shape, channels, dtype):
    """An input that is off centre, and float32 parameters as under autocast."""
    return (torch.randn(shape) + 2).to(dtype), *torch.randn(2, channels)


@pytest.mark.parametrize(("shape", "dtype"), LAYERS, ids=name_of)
def test_layer_norm(shape, dtype):
    check_with_gradients(
        lambda x, *rest: F.layer_norm(x, shape[1:], *rest, eps=0.1), *inputs(shape, shape[1], dtype)
    )


@pytest.mark.parametrize("shape", [(7, 768), (2, 8200)], ids=str)
def test_rms_norm(shape):
    x, weight, _ = inputs(shape, shape[1], torch.float16)
    check_with_gradients(lambda x, w: F.rms_norm(x, shape[1:], w, 1e-6), x, weight.half())


def test_layer_norm_of_views():
    x = torch.randn(8, 6, 5).permute(2, 1, 0)[:, 1:4]
    weight = torch.randn(8, 3).t()
    check_with_gradients(lambda x, w: F.layer_norm(x, (3, 8), w), x, weight)


def test_layer_norm_far_from_zero():
    x = torch.randn(4, 512) + 1000
    expected = F.layer_norm(x.double(), (512,)).float()
    assert_same(F.layer_norm(to_device(x), (512,)), expected, rtol=0, atol=2e-4)


def test_special_values_stay_in_their_row():
    x = torch.randn(4, 24)
    x[1, 3], x[2, 23] = math.nan, math.inf
    assert_same(F.layer_norm(to_device(x), (24,)), F.layer_norm(x, (24,)))


@pytest.mark.parametrize(("shape", "groups"), [((2, 40, 12, 12), 4), ((2, 600, 2, 4), 1)], ids=str)
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last], ids=name_of)
def test_group_norm(shape, groups, layout):
    x, weight, bias = inputs(shape, shape[1], torch.float32)
    x = x.contiguous(memory_format=layout)
    out = check_with_gradients(lambda x, *rest: F.group_norm(x, groups, *rest), x, weight, bias)
    assert out.is_contiguous(memory_format=layout)


def test_empty_batches_give_zero_gradients():
    check_with_gradients(lambda x, *rest: F.layer_norm(x, (8,), *rest), *inputs((0, 8), 8, None))
    x, weight, bias = (t.requires_grad_() for t in to_device(inputs((0, 8, 4), 8, None)))
    F.group_norm(x, 2, weight, bias).sum().backward()
    assert weight.grad.tolist() == bias.grad.tolist() == [0] * 8


@pytest.mark.parametrize(("shape", "dim"), [((4, 3, 5), 2), ((4,), 0)], ids=str)
def test_weight_norm(shape, dim):
    direction = torch.randn(shape)
    magnitude = torch.randn_like(torch.norm_except_dim(direction, 2, dim))
    check_with_gradients(lambda v, g: torch._weight_norm(v, g, dim), direction, magnitude)


def test_bad_arguments():
    x = torch.ones(2, 4, device="vulkan")
    with pytest.raises(RuntimeError, match="expected input with shape"):
        F.layer_norm(x, (3,))
    with pytest.raises(RuntimeError, match="expected scalar type Float but found Half"):
        F.layer_norm(x, (4,), x[0].half())
    with pytest.raises(NotImplementedError, match="not implemented for 'Long'"):
        F.layer_norm(x.long(), (4,))
    with pytest.raises(RuntimeError, match="divisible by num_groups"):
        torch.native_group_norm(x, None, None, 2, 4, 1, 3, 1e-5)
    with pytest.raises(RuntimeError, match="rstd should contain 2 elements not 4"):
        torch.ops.aten.native_layer_norm_backward(x, x, (4,), x[:, 0], x[0], None, None, [1, 0, 0])


def test_float64_keeps_its_precision():
    x = torch.randn(3, 4, 6, dtype=torch.float64)
    check_with_gradients(lambda x: F.group_norm(F.layer_norm(x, (6,)), 2).softmax(2), x)


@pytest.mark.parametrize("kind", [torch.nn.LayerNorm, torch.nn.BatchNorm1d])
def test_16_bit_gradients_survive_a_large_mean(kind):
    x, gradient = (torch.randn(64, 16) + 30).bfloat16(), (torch.randn(64, 16) + 1).bfloat16()
    exact, layer = kind(16).double(), kind(16).bfloat16().vulkan()
    exact(x.double()).backward(gradient.double())
    layer(x.vulkan()).backward(gradient.vulkan())
    error = layer.weight.grad.cpu() - exact.weight.grad
    assert error.norm() < 2**-8 * exact.weight.grad.norm()
