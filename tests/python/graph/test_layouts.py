"""Compiled code that can see strides, offsets or lazy negation finds what eager mode would."""

import warnings

import pytest
import torch
import torch.nn.functional as F

from support.compare import assert_same, to_device, whole_storage
from support.graphs import kernels_of

VIEWS = {
    "gaps": lambda x: x[:, :4],
    "an offset": lambda x: x[2:6],
    "both, transposed": lambda x: x[1:5, 2:6].t(),
}
EACH_VIEW = pytest.mark.parametrize("view", VIEWS.values(), ids=list(VIEWS))


def check(function, view):
    """Also compares the memory around the input."""
    x = view(torch.arange(64.0).view(8, 8))
    moved = to_device(x)
    result = torch.compile(function, fullgraph=True)(moved)
    assert_same((result, whole_storage(moved)), (function(x), whole_storage(x)))


def change_a_row(x):
    x[0] += 100
    return x.as_strided((2, 2), (8, 1)) * 1


def change_two_slices(x):
    x[1:, ::2] = -1
    x[:, 1].mul_(3)
    return x[1:].as_strided((3, 2), (7, 2)) * 1


def overwrite(x):
    return x.copy_(x * 2).as_strided((2, 3), (8, 2), 3) + 1


def scatter(x):
    return x.select_scatter(x[1] * 2, 0, 0).as_strided((2, 3), (8, 2)) + 1


@EACH_VIEW
@pytest.mark.parametrize("function", [change_a_row, change_two_slices, overwrite, scatter])
def test_as_strided_sees_the_storage_of_a_changed_input(function, view):
    check(function, view)


@EACH_VIEW
@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.add_(1).as_strided((2, 2), (8, 1), 17) * 1,
        lambda x: x.as_strided((2, 2), (8, 5)).add_(1) * 1,
    ],
    ids=["all of it changes", "a gap changes"],
)
def test_what_autograd_would_trace_wrongly_runs_eagerly(function, view):
    with pytest.warns(UserWarning, match="will run eagerly: it changes an input whose storage"):
        check(function, view)


@torch.library.custom_op("tests::bump", mutates_args=["x"])
def bump(x: torch.Tensor) -> None:
    x.add_(1)


@EACH_VIEW
def test_a_custom_operator_finds_its_part_of_a_changed_input(view):
    def function(x):
        x[0] *= 2
        bump(x[1:, 1])
        return x * 2

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*it changes an input whose storage")
        check(function, view)


def test_an_input_with_gaps_is_changed_by_a_plan_where_nothing_can_tell():
    def function(x):
        x[0] += 100
        return x * 2

    _, kernels = kernels_of(torch.compile(function), torch.ones(8, 8, device="vulkan")[:, :4])
    assert any(name.startswith("mul") for name in kernels)
    assert "transfer" not in kernels
    check(function, VIEWS["gaps"])


@EACH_VIEW
def test_an_output_keeps_its_gaps(view):
    def function(x):
        return x.slice_scatter(x[:1] + 1, 0, 0, 1)

    x = view(torch.ones(8, 8, device="vulkan"))
    assert torch.compile(function)(x).stride() == function(x).stride()


@pytest.mark.parametrize("trains", [False, True])
def test_outputs_beside_an_operator_with_effects_keep_their_strides(trains):
    x, weight = torch.randn(2, 8, 5, 5).vulkan(), torch.randn(8, 8, 2, 2).vulkan()
    compiled = torch.compile(lambda x, w, a: (torch.linalg.inv(a), F.conv2d(x, w) + 1))
    assert compiled(x, weight.requires_grad_(trains), torch.eye(3).vulkan())[1].is_contiguous()


@pytest.mark.parametrize(
    ("activation", "of_saved", "atol"),
    [(torch.relu, lambda y: y, 1e-3), (lambda y: y.abs() + 3, torch.lgamma, 1e-2)],
    ids=["as saved", "through an eager operator"],
)
def test_a_backward_pass_that_looks_at_strides_finds_eager_modes(activation, of_saved, atol):
    class Transposes(torch.autograd.Function):
        @staticmethod
        def forward(context, y):
            context.save_for_backward(y)
            return y * 2

        @staticmethod
        def backward(context, gradient):
            seen = of_saved(context.saved_tensors[0])
            return gradient * seen.as_strided(gradient.shape, (72, 9, 1, 3))

    def function(x, weight):
        return Transposes.apply(activation(F.conv2d(x, weight))).sum()

    x, weight = torch.randn(2, 8, 5, 5).vulkan().requires_grad_(), torch.randn(8, 8, 3, 3).vulkan()
    gradients = [torch.autograd.grad(f(x, weight), x) for f in (function, torch.compile(function))]
    assert_same(*gradients, rtol=1e-4, atol=atol)


def test_a_lazily_negated_input_is_read_by_a_plan_and_changed_eagerly():
    z = torch.tensor([1 + 2j]).vulkan()
    result, kernels = kernels_of(torch.compile(lambda x: x * 2 + 1), z.conj().imag)
    assert result.item() == -3 and kernels[-1] == "mul+add<float32>"
    with pytest.warns(UserWarning, match="will run eagerly: it changes an input that is negated"):
        torch.compile(lambda x: x.add_(10))(z.conj().imag)
    assert z.item() == 1 - 8j
