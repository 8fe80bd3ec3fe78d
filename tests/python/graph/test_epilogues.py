"""Work that a GEMM does as it stores its tiles."""

import pytest
import torch
import torch.nn.functional as F

from support.compare import FLOATS, name_of, to_device
from support.graphs import assert_near, kernels_of


def check(function, *inputs, dynamic=False):
    """Returns the names of the kernels, which must all be GEMMs."""
    torch.compiler.reset()
    compiled = torch.compile(function, fullgraph=True, dynamic=dynamic)
    actual, kernels = kernels_of(compiled, *to_device(inputs))
    expected = function(*(x.double() for x in inputs))
    assert_near(actual.double(), expected, 4 * torch.finfo(actual.dtype).eps + 1e-6)
    assert all(name.startswith(("matmul", "sum_splits", "gemm_")) for name in kernels), kernels
    return kernels


@pytest.mark.parametrize("dtype", FLOATS, ids=name_of)
@pytest.mark.parametrize(("m", "n", "k"), [(150, 136, 72), (67, 35, 16)])
def test_residuals_and_gates(m, n, k, dtype):
    def function(x, weight, gate, first, second, third):
        return (F.linear(x, weight) * gate + first) * second - third[:, :n]

    sizes = (m, k), (n, k), (n,), (m, n), (m, n), (m, n + 8)
    check(function, *(torch.randn(each).to(dtype) for each in sizes))


def geglu(x, weight, bias):
    value, gate = F.linear(x, weight, bias).chunk(2, -1)
    return value * F.gelu(gate)


def swiglu(x, weight, bias):
    gate, value = F.linear(x, weight).split(len(bias) // 2, -1)
    return F.silu(gate) * value


@pytest.mark.parametrize(
    ("function", "rows", "dynamic"),
    [
        (geglu, (2, 35), False),
        (swiglu, (70,), False),
        (swiglu, (3, 23), True),
        (geglu, (1,), False),
    ],
)
def test_the_halves_of_a_gated_layer_are_not_stored_together(function, rows, dynamic):
    x, weight, bias = torch.randn(*rows, 48), torch.randn(144, 48) / 7, torch.randn(144)
    if dynamic:
        x = x.vulkan()
        torch._dynamo.mark_dynamic(x, 1)
        compiled = torch.compile(function, fullgraph=True)
        actual, kernels = kernels_of(compiled, x, weight.vulkan(), bias.vulkan())
        assert_near(actual, function(x.cpu(), weight, bias))
    else:
        kernels = check(function, x, weight, bias)
    assert "+mul" in kernels[-1] and kernels[-1].startswith("matmul")


def test_halves_that_are_used_otherwise_stay_together():
    def function(x, weight, bias):
        value, gate = F.linear(x, weight, bias[:1]).chunk(2, -1)
        return value * F.gelu(gate)

    inputs = torch.randn(70, 48), torch.randn(144, 48) / 7, torch.randn(144)
    assert_near(torch.compile(function)(*to_device(inputs)), function(*inputs))
