"""The applications of `pumice bench`, shrunk. Compiled, each agrees with eager mode."""

import copy

import pytest
import torch
from torch.utils._pytree import tree_leaves

from _pumice_bench.applications import applications, started
from _pumice_bench.runner import ERROR_BOUNDS, is_right, relative_error
from _pumice_bench.training import Recipe, Training
from support.graphs import kernels_of

APPLICATIONS = {case.name: case for case in applications(small=True)}


def check(name, results):
    """By the benchmark's rule: near the CPU's float32, or at most twice as far as eager mode is."""
    if APPLICATIONS[name].group == "diffusion":
        pytest.importorskip("diffusers")
    torch.compiler.reset()
    model, arguments = started(APPLICATIONS[name], "vulkan")
    wide = [x.cpu().float() if x.is_floating_point() else x.cpu() for x in arguments]
    on_cpu = copy.deepcopy(model).cpu().float()
    exact = tree_leaves(results(on_cpu, on_cpu, wide))
    eager = [x.cpu() for x in tree_leaves(results(model, model, arguments))]
    actual, kernels = kernels_of(results, model, torch.compile(model), arguments)
    error = relative_error([x.cpu() for x in tree_leaves(actual)], exact)
    assert is_right(error, ERROR_BOUNDS[APPLICATIONS[name].dtype], eager, exact), error
    assert any("+" in kernel for kernel in kernels)


@pytest.mark.parametrize("name", ["U-Net", "VAE decoder", "Flux blocks", "Whisper encoder"])
@torch.no_grad()
def test_inference(name):
    check(name, lambda _, forward, arguments: forward(*arguments))


@pytest.mark.parametrize("name", ["LoRA step", "3-D registration step", "U-Net"])
def test_loss_and_gradients(name):
    denoising = Recipe(lambda unet, *x: unet(*x).sample.float().square().sum(), torch.optim.SGD)

    def results(model, forward, arguments):
        training = Training(APPLICATIONS[name].recipe or denoising, model, *arguments)
        training.forward = forward
        return training.loss_and_gradient()

    check(name, results)
