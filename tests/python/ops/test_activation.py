from functools import partial

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from support.compare import FLOATS, assert_same, check, check_writes, name_of
from support.opinfo import check_opinfo, opinfo_cases
from support.strategies import outputs, shapes

NAMES = """relu relu6 threshold hardtanh leaky_relu prelu elu selu celu gelu silu mish softplus
    hardsigmoid hardswish hardshrink softshrink logsigmoid glu"""
FUNCTIONS = {
    **{name: getattr(F, name) for name in NAMES.split() if name not in ("prelu", "glu")},
    "threshold": partial(F.threshold, threshold=0.5, value=-7),
    "gelu_tanh": partial(F.gelu, approximate="tanh"),
    "tanh": torch.tanh,
    "sigmoid": torch.sigmoid,
}


@opinfo_cases([f"nn.functional.{name}" for name in NAMES.split()], (torch.float32,))
def test_opinfo(op, dtype):
    check_opinfo(op, dtype)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=name_of)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_saturates_without_nan(name, dtype):
    sizes = torch.logspace(-3, 4.8, 200)
    assert not check(FUNCTIONS[name], torch.cat([sizes, -sizes]).to(dtype)).cpu().isnan().any()


@pytest.mark.parametrize("name", FUNCTIONS)
def test_nan_stays_nan(name):
    assert FUNCTIONS[name](torch.full((4,), torch.nan, device="vulkan")).cpu().isnan().all()


@given(st.data())
def test_relu_of_any_view(data):
    x = data.draw(outputs(shapes(min_side=2), st.sampled_from([*FLOATS, torch.int32])))
    assert check(torch.relu, x).stride() == x.relu().stride()
    check_writes(torch.relu_, x)


def test_hardtanh_of_integers_truncates_its_limits():
    check(F.hardtanh, torch.arange(-5, 5), -2.5, 3.5)


def gradient(function, x, weights):
    x = x.detach().requires_grad_()
    return torch.autograd.grad(function(x * 1), x, weights)[0]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_gradient_at_corners_and_far_out(name):
    sizes = torch.cat([torch.tensor([0, 0.5, 1, 3, 6, 20]), torch.logspace(-3, 4.8, 58)])
    x = torch.cat([sizes, -sizes])
    check(partial(gradient, FUNCTIONS[name]), x, torch.randn_like(x))


@pytest.mark.parametrize("name", ["gelu", "gelu_tanh", "mish"])
def test_float64_gradient_has_float64_precision(name):
    x, weights = 4 * torch.randn(2, 256, dtype=torch.float64)
    check(partial(gradient, FUNCTIONS[name]), x, weights, tolerance={"rtol": 0, "atol": 1e-13})


@pytest.mark.parametrize("function", [F.elu_, F.selu_, F.celu_, F.leaky_relu_], ids=name_of)
def test_gradient_from_the_result(function):
    check(partial(gradient, function), *torch.randn(2, 64))


@pytest.mark.parametrize("eps", [None, 0.25])
def test_logit_gradient_outside_its_domain(eps):
    x = torch.tensor([-1, 0, 0.125, 0.25, 0.5, 0.75, 1, 2])
    check(partial(gradient, partial(torch.logit, eps=eps)), x, torch.ones(8))


def test_relu_gradient_follows_the_layout_of_its_input():
    x = torch.randn(2, 8, 3, 3).contiguous(memory_format=torch.channels_last)
    result = check(torch.ops.aten.threshold_backward, torch.randn(x.shape), x, 0)
    assert result.stride() == x.stride()


@pytest.mark.parametrize("in_place", [False, True])
def test_rrelu_in_training_differentiates_with_its_slopes(in_place):
    x = torch.randn(4096, device="vulkan", requires_grad=True)
    y = F.rrelu(x * 1, 0.1, 0.3, training=True, inplace=in_place)
    (slopes,) = torch.autograd.grad(y, x, torch.ones_like(y))
    assert_same(y, x * slopes)
    slopes, is_positive = slopes.cpu(), x.cpu() > 0
    assert (slopes[is_positive] == 1).all()
    quantiles = slopes[~is_positive].quantile(torch.tensor([0, 0.5, 1]))
    assert_same(quantiles, torch.tensor([0.1, 0.2, 0.3]), rtol=0, atol=0.01)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: x.bool().relu(), "Boolean inputs not supported for relu"),
        (lambda x: F.hardtanh(x.byte()), "unsigned type with negative limits"),
        (lambda x: F.gelu(x, approximate="fast"), "must be either none or tanh"),
        (lambda x: F.silu(x.long()), "not implemented for 'Long'"),
        (lambda x: F.softshrink(x, -1), "lambda must be"),
        (lambda x: F.glu(x[:7]), "Halving dimension must be even"),
    ],
)
def test_errors(call, message):
    with pytest.raises(RuntimeError, match=message):
        call(torch.ones(8, device="vulkan"))
