"""torch.optim with foreach and fused kernels, gradient clipping, and GradScaler."""

import math

import pytest
import torch
from torch.optim import SGD, Adam, AdamW

import pumice
from support.compare import HALVES, assert_same, name_of

SIZES = (3, 0, 9000)


def draw(dtype=torch.float32):
    return [torch.randn(size).to(dtype) for size in SIZES]


def train(make, device, dtype=torch.float32, steps=3, drawn_as=None):
    torch.manual_seed(1)
    weights = [each.to(device, dtype) for each in draw(drawn_as or dtype)]
    optimizer = make(weights)
    for _ in range(steps):
        for weight, gradient in zip(weights, draw(drawn_as or dtype), strict=True):
            weight.grad = gradient.to(device, dtype)
        optimizer.step()
    return weights


@pytest.mark.parametrize("fused", [None, True], ids=["foreach", "fused"])
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (SGD, {}),
        (SGD, {"momentum": 0.9, "dampening": 0.2, "weight_decay": 0.1, "maximize": True}),
        (SGD, {"momentum": 0.9, "nesterov": True}),
        (Adam, {"weight_decay": 0.1, "betas": (0.0, 0.5), "amsgrad": True, "maximize": True}),
        (AdamW, {"weight_decay": 0.1}),
    ],
    ids=name_of,
)
def test_steps_match_the_cpu(kind, options, fused):
    actual = train(lambda weights: kind(weights, lr=0.1, fused=fused, **options), "vulkan")
    assert_same(actual, train(lambda weights: kind(weights, lr=0.1, **options), "cpu"))


@pytest.mark.parametrize("dtype", HALVES, ids=name_of)
def test_a_fused_step_in_16_bits_rounds_once(dtype):
    actual = train(lambda weights: AdamW(weights, lr=0.1, fused=True), "vulkan", dtype, steps=1)
    wide = train(lambda weights: AdamW(weights, lr=0.1), "cpu", steps=1, drawn_as=dtype)
    assert_same(actual, [each.to(dtype) for each in wide])


def test_fused_steps_in_float64():
    actual = train(lambda weights: Adam(weights, fused=True), "vulkan", torch.float64)
    assert_same(actual, train(Adam, "cpu", torch.float64), rtol=1e-13, atol=1e-13)


@pytest.mark.parametrize("kind", [SGD, AdamW], ids=name_of)
@pytest.mark.parametrize("place", ["cpu", "vulkan"])
def test_a_tensor_as_learning_rate(kind, place):
    rate = torch.tensor(0.25, device=place)
    actual = train(lambda weights: kind(weights, lr=rate, fused=True), "vulkan")
    assert_same(actual, train(lambda weights: kind(weights, lr=0.25), "cpu"))


@pytest.mark.parametrize(("fused", "dispatches"), [(None, 8), (True, 2)])
def test_dispatches_do_not_grow_with_the_number_of_tensors(fused, dispatches):
    weights = [torch.ones(10, device="vulkan") for _ in range(20)]
    for weight in weights:
        weight.grad = weight.clone()
    optimizer = AdamW(weights, fused=fused)
    optimizer.step()
    with pumice.profile() as log:
        optimizer.step()
    assert sum(run.name != "poison" for run in log.runs) == dispatches


def test_a_fused_step_refuses_a_gradient_of_another_layout():
    weight = torch.ones(3, 3, device="vulkan")
    weight.grad = weight.clone().t()
    with pytest.raises(RuntimeError, match="gradients to be dense"):
        SGD([weight], fused=True).step()


def test_clipping():
    def clip(device):
        torch.manual_seed(1)
        weights = [torch.zeros(size, device=device) for size in SIZES]
        for weight, gradient in zip(weights, draw(), strict=True):
            weight.grad = gradient.to(device)
        norm = torch.nn.utils.clip_grad_norm_(weights, 50.0)
        torch.nn.utils.clip_grad_value_(weights, 0.5)
        return norm, [weight.grad for weight in weights]

    assert_same(clip("vulkan"), clip("cpu"))


@pytest.mark.parametrize("fused", [None, True], ids=["foreach", "fused"])
@pytest.mark.parametrize(("kind", "options"), [(SGD, {"momentum": 0.9}), (AdamW, {})], ids=name_of)
def test_grad_scaler_skips_overflows_and_adapts(kind, options, fused):
    def run(device, fused):
        torch.manual_seed(1)
        weight = torch.randn(9000).to(device).requires_grad_()
        optimizer = kind([weight], lr=0.1, fused=fused, **options)
        scaler = torch.amp.GradScaler(device, init_scale=1024.0, growth_interval=2)
        scales = []
        for first in (math.inf, 1, 1, 1, math.nan, 1):
            x = torch.randn(9000)
            x[0] = first
            optimizer.zero_grad()
            scaler.scale((weight * x.to(device)).sum()).backward()
            scaler.step(optimizer)
            scaler.update()
            scales.append(scaler.get_scale())
        assert scales == [512, 512, 1024, 1024, 512, 512]
        return weight.detach(), weight.grad

    assert_same(run("vulkan", fused), run("cpu", None))


def test_unscaling_a_strided_gradient():
    storage = torch.tensor([2, math.inf, 4, 8], device="vulkan")
    found, half = torch.zeros((), device="vulkan"), torch.tensor(0.5, device="vulkan")
    torch._amp_foreach_non_finite_check_and_unscale_([storage[::2]], found, half)
    assert storage.tolist() == [1, math.inf, 2, 8] and found.item() == 0


def test_the_scale_never_grows_to_infinity():
    scale, streak = torch.tensor(2.0**127).vulkan(), torch.tensor(0, dtype=torch.int32).vulkan()
    torch._amp_update_scale_(scale, streak, torch.zeros_like(scale), 2, 0.5, 1)
    assert (scale.item(), streak.item()) == (2.0**127, 0)
