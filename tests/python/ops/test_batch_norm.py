import copy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from support.compare import FLOATS, HALVES, assert_same, check, name_of, to_device
from support.exact import check_with_gradients
from support.opinfo import check_opinfo, opinfo_cases
from support.process import run_python
from support.strategies import shapes, tensors

aten = torch.ops.aten
both_modes = pytest.mark.parametrize("training", [False, True], ids=["inference", "training"])


def parameters(channels, dtype=torch.float32):
    """Weight, bias, running mean and running variance."""
    return [*torch.randn(3, channels).to(dtype), (torch.rand(channels) + 0.5).to(dtype)]


def batch_norm(x, weight, bias, mean, variance, training):
    """Every result, and the running statistics as they are left."""
    results = torch.native_batch_norm(x, weight, bias, mean, variance, training, 0.3, 1e-5)
    return *results, mean, variance


def check_batch_norm(x, weight, bias, mean, variance, training):
    """The CPU's dtypes and strides, and its values from float64, which it need not round early."""
    arguments = (x, weight, bias, mean, variance)
    actual = batch_norm(*to_device(arguments), training)
    narrow = batch_norm(*copy.deepcopy(arguments), training)
    wide = batch_norm(*(t if t is None else t.double() for t in arguments), training)
    dtypes = [each.dtype for each in narrow]
    assert {each.dtype for each in actual[1:3]} == {torch.promote_types(x.dtype, torch.float32)}
    assert_same(*([t.to(d) for t, d in zip(each, dtypes, strict=True)] for each in (actual, wide)))
    assert actual[0].dtype == x.dtype
    assert actual[0].is_contiguous() == narrow[0].is_contiguous()
    return actual[0]


@opinfo_cases(
    ["native_batch_norm", "_native_batch_norm_legit", "nn.functional.batch_norm"], [torch.float32]
)
def test_opinfo(op, dtype):
    if dtype in HALVES and "native" in op.name:  # the statistics that these save are float32
        for sample in op.sample_inputs("cpu", dtype):
            check(lambda *arguments: op(*arguments)[0], sample.input, *sample.args)
    else:
        check_opinfo(op, dtype)


@both_modes
@given(data=st.data())
def test_any_view_and_parameters(training, data):
    dtype = data.draw(st.sampled_from(FLOATS))
    shape = data.draw(shapes(min_dims=2, max_dims=5, min_side=3))
    x = data.draw(tensors(shape, dtype, may_expand=not training))
    parameter_dtype = data.draw(st.sampled_from([dtype, torch.float32]))
    weight, bias, mean, variance = (t[::2] for t in parameters(2 * shape[1], parameter_dtype))
    weight, bias = (data.draw(st.sampled_from([t, None])) for t in (weight, bias))
    check_batch_norm(x, weight, bias, mean, variance, training)


@both_modes
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=name_of)
@pytest.mark.parametrize("shape", [(3, 8, 72, 72), (2, 136, 7, 7), (5, 3, 33, 33)], ids=str)
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last], ids=name_of)
def test_each_layout(training, dtype, shape, layout):
    x = (torch.randn(shape) + 2).to(dtype, memory_format=layout)
    out = check_batch_norm(x, *parameters(shape[1], dtype), training)
    assert out.is_contiguous(memory_format=layout)


@pytest.mark.parametrize("dtype", HALVES, ids=name_of)
def test_training_normalises_by_unrounded_statistics(dtype):
    x = (torch.randn(64, 4) + 50).to(dtype)
    out = torch.nn.functional.batch_norm(to_device(x), None, None, training=True)
    assert out.cpu().float().mean(0).abs().max() < 1e-3


def test_training_without_running_statistics():
    check(
        lambda x: aten._native_batch_norm_legit(x, None, None, True, 0.1, 1e-5), torch.randn(6, 3)
    )


def test_constant_channel_without_epsilon():
    check(lambda x: aten._native_batch_norm_legit(x, None, None, True, 0.1, 0.0), torch.ones(6, 3))


@both_modes
def test_module_and_its_gradients(training):
    x, gradient = torch.randn(2, 4, 3, 5, 5)

    def step(device):
        module = torch.nn.BatchNorm2d(3).train(training).to(device)
        leaf = x.to(device, copy=True).requires_grad_()
        out = module(leaf)
        out.backward(gradient.to(device))
        return out, leaf.grad, module.weight.grad, module.bias.grad, *module.buffers()

    assert_same(step("vulkan"), step("cpu"))


@pytest.mark.parametrize("shape", [(9, 8, 64, 64), (3, 16, 14, 14), (2, 9, 7, 7)], ids=str)
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last], ids=name_of)
def test_gradients_as_under_autocast(shape, layout):
    x = (torch.randn(shape) + 2).to(torch.float16, memory_format=layout)
    weight, bias, *running = parameters(shape[1])

    def normalise(x, weight, bias):
        statistics = (t.to(weight, copy=True) for t in running)
        return torch.nn.functional.batch_norm(x, *statistics, weight, bias, training=True)

    check_with_gradients(normalise, x, weight, bias)


@both_modes
def test_gradient_of_another_layout_and_frozen_parameters(training):
    x = torch.randn(2, 16, 5, 5).to(memory_format=torch.channels_last)
    running = parameters(16)[2:]

    def normalise(x):
        statistics = (t.to(x, copy=True) for t in running)
        return torch.nn.functional.batch_norm(x, *statistics, training=training)

    check_with_gradients(normalise, x, upstream=torch.randn(x.shape))


def test_update_stats():
    def update(x, mean, variance):
        return *torch.batch_norm_update_stats(x, mean, variance, 0.3), mean, variance

    check(update, torch.randn(4, 3, 5), *parameters(3)[2:])


def test_running_statistics_survive_the_cpu_fallback():
    code = """
        module = torch.nn.BatchNorm1d(2, momentum=1).double().to("vulkan")
        module(torch.tensor([[1.0, 2.0], [3.0, 8.0]]).double().to("vulkan"))
        assert module.running_mean.tolist() == [2, 5]
    """
    run_python(code, PUMICE_LIMITS="float64=0", PUMICE_FALLBACK="quiet")


@pytest.mark.parametrize(
    ("position", "replacement", "message"),
    [
        (0, torch.ones(2), "weight should contain 3 elements not 2"),
        (3, torch.ones(4), "running_var should contain 3 elements not 4"),
        (1, torch.ones(3).half(), "expected scalar type Float but found Half"),
        (2, None, "both be None or neither"),
    ],
)
def test_bad_parameters_are_errors(position, replacement, message):
    arguments = parameters(3)
    arguments[position] = replacement
    with pytest.raises((RuntimeError, ValueError), match=message):
        batch_norm(*to_device([torch.ones(2, 3), *arguments]), False)
