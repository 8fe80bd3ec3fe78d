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


def test_log_sigmoid_differentiates_without_a_buffer():
    def gradient(x):
        return torch.autograd.grad(F.logsigmoid(x.requires_grad_()), x, torch.ones_like(x))

    x = torch.linspace(-30, 30, 64)
    assert_same(gradient(x.to("vulkan")), gradient(x))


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
