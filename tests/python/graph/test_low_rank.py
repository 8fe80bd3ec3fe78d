"""float32 adapters on 16-bit layers, as peft makes them."""

import pytest
import torch

from support.compare import name_of, to_device
from support.graphs import assert_near, kernels_of


def adapted(x, weight, down, up):
    x = x @ weight  # the layer before
    return (x @ weight.t() + 2 * (x.float() @ down.t() @ up.t())).to(x.dtype)


@pytest.mark.parametrize(
    ("dtype", "width"), [(torch.bfloat16, 136), (torch.float16, 133)], ids=name_of
)
def test_no_activation_is_copied_to_float32(dtype, width):
    torch.compiler.reset()
    x, weight = torch.randn(150, width).to(dtype), torch.randn(width, width).to(dtype) / 8
    inputs = to_device((x, weight, torch.randn(16, width) / 8, torch.randn(width, 16) / 8))
    trained = [inputs[place].requires_grad_() for place in (0, 2, 3)]
    gradient = torch.randn_like(x).vulkan()

    def step(function):
        result = function(*inputs)
        return result, torch.autograd.grad(result, trained, gradient)

    actual, kernels = kernels_of(step, torch.compile(adapted, fullgraph=True))
    assert_near(actual, step(adapted), 2 * torch.finfo(dtype).eps)
    assert all("matmul" in name or "sum_splits" in name for name in kernels), kernels
    assert sum(not name.startswith(("matmul", "sum_splits")) for name in kernels) == 4


def test_an_input_that_is_changed_is_widened_as_it_was():
    def function(x, down):
        wide = x.float()
        x.add_(1)
        return wide @ down, wide.half()

    x, down = torch.randn(40, 64).half(), torch.randn(64, 16)
    expected = function(x.clone(), down)
    assert_near(torch.compile(function)(*to_device((x, down))), expected)
