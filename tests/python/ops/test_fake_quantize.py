"""Fake quantization and its observers, for quantization-aware training."""

import copy
import math

import pytest
import torch
from torch import nn
from torch.ao import quantization as ao

import pumice
from support.compare import assert_same, name_of, to_device
from support.graphs import Function, kernels_of, run_exported

aten = torch.ops.aten
EXACT = {"rtol": 0, "atol": 0}
pytestmark = pytest.mark.filterwarnings(
    "ignore:torch.ao.quantization is deprecated", "ignore:Please use quant_min and quant_max"
)


def with_ties(scale):
    """A row for each scale: each half step from below the range to above it, and some noise."""
    halves = torch.arange(-24, 24) / 2 * scale[:, None]
    return torch.cat([halves, torch.randn(len(scale), 16) * 4 * scale[:, None]], 1)


def check_exactly(function, *args):
    assert_same(function(*to_device(args)), function(*args), **EXACT)


SCALES = torch.tensor([0.25, 0.1, 3e-3, 7.0])
ZERO_POINTS = torch.tensor([0, 1, -3, 7], dtype=torch.int32)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=name_of)
def test_per_tensor_rounds_ties_and_clamps_as_the_cpu(dtype):
    specials = torch.tensor([[math.nan, math.inf, -math.inf, 6e4]])
    for scale, zero_point in zip(SCALES.split(1), ZERO_POINTS.split(1), strict=True):
        x = torch.cat([with_ties(scale), specials], 1).to(dtype)
        by_numbers = aten.fake_quantize_per_tensor_affine_cachemask
        check_exactly(by_numbers, x, scale.item(), zero_point.item(), -8, 7)
        for enabled in torch.tensor([[0], [1]]):
            by_tensors = aten._fake_quantize_per_tensor_affine_cachemask_tensor_qparams
            check_exactly(by_tensors, x, scale, zero_point, enabled, -8, 7)


@pytest.mark.parametrize("zero_points", [ZERO_POINTS, ZERO_POINTS + 0.25], ids=["whole", "float"])
def test_per_channel_on_either_axis(zero_points):
    x, function = with_ties(SCALES), aten.fake_quantize_per_channel_affine_cachemask
    check_exactly(function, x, SCALES, zero_points, 0, -8, 7)
    check_exactly(function, x.T[None], SCALES, zero_points, 2, -8, 7)
    check_exactly(function, x[:, :0], SCALES, zero_points, 0, -8, 7)


def test_bad_arguments_are_refused():
    x, scales, zero_points = to_device((with_ties(SCALES), SCALES, ZERO_POINTS))
    with pytest.raises(RuntimeError, match="`zero_point` must be between"):
        torch.fake_quantize_per_tensor_affine(x, 0.1, 9, -8, 7)
    with pytest.raises(RuntimeError, match="`zero_point` must be between"):
        torch.fake_quantize_per_channel_affine(x, scales, zero_points, 0, 0, 7).cpu()
    with pytest.raises(RuntimeError, match="not consistent with input"):
        torch.fake_quantize_per_channel_affine(x, scales, zero_points, 1, -8, 7)
    with pytest.raises(RuntimeError, match="less than or equal to `quant_max`"):
        torch.fake_quantize_per_tensor_affine(x, scales[:1], zero_points[:1], 7, -8)
    on, state = torch.ones(1, dtype=torch.int64, device="vulkan"), (scales.clone(), scales.clone())
    with pytest.raises(RuntimeError, match="must have 3 elements each, not 4"):
        torch.fused_moving_avg_obs_fake_quant(
            x[:3], on, on, *state, scales, zero_points, 0.1, 0, 255, 0, True
        )


def learned_gradients(x, scale, zero_point, weights):
    leaves = [each.detach().requires_grad_() for each in (x, scale, zero_point)]
    if len(scale) > 1:
        out = torch._fake_quantize_learnable_per_channel_affine(*leaves, 0, -8, 7, 0.5)
    else:
        out = torch._fake_quantize_learnable_per_tensor_affine(*leaves, -8, 7, 0.5)
    return out, *torch.autograd.grad(out, leaves, weights)


@pytest.mark.parametrize("channels", [slice(None), slice(0, 1), slice(1, 2), slice(2, 3)], ids=str)
def test_learned_scales_and_zero_points_get_the_cpus_gradients(channels):
    scales = torch.tensor([0.25, 0.5, 2.0, 0.125])[channels]
    zero_points = torch.tensor([0.5, 2.7, -3.2, 30.0])[channels]
    x = with_ties(scales)
    arguments = x, scales, zero_points, torch.randn_like(x)
    actual, expected = learned_gradients(*to_device(arguments)), learned_gradients(*arguments)
    assert_same(actual[:2], expected[:2], **EXACT)
    assert_same(actual[2:], expected[2:])


def observed(batches, switches, levels, is_per_channel, is_symmetric):
    """Everything that the fused observer gives and keeps, after each batch."""
    device = batches.device
    extremes = [[], []] if is_per_channel else [math.inf, -math.inf]
    state = [torch.tensor(each, device=device) for each in (*extremes, [1.0])]
    state.append(torch.zeros(1, dtype=torch.int32, device=device))
    seen = []
    for x, on in zip(batches, switches, strict=True):
        seen += aten._fused_moving_avg_obs_fq_helper(
            x, on[:1], on[1:], *state, 0.3, *levels, 0, is_per_channel, is_symmetric
        )
        seen += [each.clone() for each in state]
    return seen


@pytest.mark.parametrize("levels", [(0, 255), (-128, 127), (-127, 127), (0, 15)], ids=str)
@pytest.mark.parametrize("is_symmetric", [False, True], ids=["affine", "symmetric"])
def test_the_fused_observer_chooses_the_cpus_levels(levels, is_symmetric):
    batches = torch.randn(5, 400, 2, 3) * torch.logspace(-7, 4, 400)[:, None, None]
    batches[:, 0::5, 1] = -batches[:, 0::5, 0]  # whose zero point is a near-tie
    batches[:, 1::5].abs_()
    batches[:, 2::10].abs_().neg_()
    batches[:, 3] = 0
    switches = torch.tensor([[1, 1], [1, 0], [0, 1], [0, 0], [1, 1]])
    for is_per_channel in (True, False):
        check_exactly(observed, batches, switches, levels, is_per_channel, is_symmetric)


OBSERVERS = ["MinMax", "MovingAverageMinMax", "PerChannelMinMax", "MovingAveragePerChannelMinMax"]


@pytest.mark.parametrize("name", [*OBSERVERS, "Histogram"])
@pytest.mark.parametrize("library", ["torch.ao.quantization", "torchao.quantization.pt2e"])
def test_each_observer_gives_the_cpus_levels(library, name):
    package = pytest.importorskip(library)
    options = {"bins": 32} if name == "Histogram" else {}
    observer = getattr(package, f"{name}Observer")
    on_cpu = package.FakeQuantize(observer, **options)
    on_device = copy.deepcopy(on_cpu).vulkan()
    for spread in (1, 3):
        x = torch.randn(4, 64) * spread
        assert_same(on_device(x.vulkan()), on_cpu(x))
    assert_same(on_device.calculate_qparams(), on_cpu.calculate_qparams())


def test_compiled_it_is_one_kernel_with_its_neighbour_and_exports(tmp_path):
    def function(x, scales, zero_points):
        x = torch.fake_quantize_per_channel_affine(x * 2, scales, zero_points, 0, -8, 7)
        x = torch.fake_quantize_per_tensor_affine(x, 0.2, 1, -8, 7)
        return torch.fake_quantize_per_tensor_affine(x, scales[:1], zero_points[1:2], -4, 3)

    def with_gradient(function, x, *others):
        out = function(x.requires_grad_(), *others)
        return out, torch.autograd.grad(out, x, torch.ones_like(x))

    inputs = with_ties(SCALES) / 2, SCALES, ZERO_POINTS
    compiled = torch.compile(function, fullgraph=True)
    result, kernels = kernels_of(compiled, *to_device(inputs))
    assert_same(result, function(*inputs), **EXACT)
    assert len([name for name in kernels if not name.startswith("reciprocal")]) == 1, kernels
    pumice.export(Function(function), inputs, tmp_path / "model.pt2")
    assert_same(run_exported(tmp_path / "model.pt2", inputs), function(*inputs), **EXACT)
    expected = with_gradient(function, *inputs)
    assert_same(with_gradient(compiled, *to_device(inputs)), expected, **EXACT)


def test_learned_levels_compile():
    def function(x, scales, zero_points):
        x = torch._fake_quantize_learnable_per_channel_affine(x, scales, zero_points, 0, -8, 7)
        return torch._fake_quantize_learnable_per_tensor_affine(
            x, scales[:1], zero_points[2:3], -4, 3
        )

    def with_gradients(function, *inputs):
        leaves = [each.detach().requires_grad_() for each in inputs]
        out = function(*leaves)
        return out, torch.autograd.grad(out.sum(), leaves)

    inputs = torch.randn(4, 64), SCALES, ZERO_POINTS + 0.3
    compiled = torch.compile(function, fullgraph=True)
    assert_same(with_gradients(compiled, *to_device(inputs)), with_gradients(function, *inputs))


def test_the_fused_observer_compiles():
    def step(x, on, *state):
        return torch.fused_moving_avg_obs_fake_quant(x * 2, on, on, *state, 0.3, 0, 255, 0, True)

    extremes = torch.full([4], math.inf), torch.full([4], -math.inf)
    state = torch.ones(1, dtype=torch.int64), *extremes, SCALES.clone(), ZERO_POINTS.clone()
    on_device, compiled = to_device(state), torch.compile(step, fullgraph=True)
    for x in torch.randn(2, 4, 64):
        assert_same(
            (compiled(x.vulkan(), *on_device), on_device), (step(x, *state), state), **EXACT
        )


def test_quantization_aware_training_follows_the_cpu():
    layers = ao.QuantStub(), nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 4), ao.DeQuantStub()
    on_cpu = nn.Sequential(*layers)
    on_cpu.qconfig = ao.get_default_qat_qconfig("x86")
    ao.prepare_qat(on_cpu, inplace=True)
    on_device = copy.deepcopy(on_cpu).vulkan()
    x, target = torch.randn(16, 8), torch.randn(16, 4)

    def train(model, x, target):
        optimizer, losses = torch.optim.SGD(model.parameters(), 0.2), []
        for _ in range(6):
            optimizer.zero_grad()
            losses.append(nn.functional.mse_loss(model(x), target))
            losses[-1].backward()
            optimizer.step()
        return torch.stack(losses)

    expected = train(on_cpu, x, target)
    assert_same(train(on_device, x.vulkan(), target.vulkan()), expected)
    assert_same(on_device.state_dict(), on_cpu.state_dict())
    assert expected[-1] < 0.95 * expected[0]
