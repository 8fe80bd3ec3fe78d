"""The applications of `pumice bench`, shrunk. Compiled, each agrees with eager mode."""

import pytest
import torch
from torch.utils._pytree import tree_leaves

from _pumice_bench.applications import applications, started
from _pumice_bench.runner import ERROR_BOUNDS, relative_error
from _pumice_bench.training import Recipe, Training
from support.graphs import kernels_of

APPLICATIONS = {case.name: case for case in applications(small=True)}


def start(name):
    if name in ("U-Net", "VAE decoder", "Flux blocks"):
        pytest.importorskip("diffusers")
    torch.compiler.reset()
    return started(APPLICATIONS[name], "vulkan")


def assert_agrees(run, model, dtype):
    """Each side is within its dtype's bound of the truth, and so within twice that of the other."""
    expected = [each.float() for each in tree_leaves(run(model))]
    actual, kernels = kernels_of(run, torch.compile(model))
    assert relative_error(tree_leaves(actual), expected) <= 2 * ERROR_BOUNDS[dtype]
    assert any("+" in name for name in kernels)


@pytest.mark.parametrize("name", ["U-Net", "VAE decoder", "Flux blocks", "Whisper encoder"])
@torch.no_grad()
def test_inference(name):
    model, arguments = start(name)
    assert_agrees(lambda forward: forward(*arguments), model, APPLICATIONS[name].dtype)


@pytest.mark.parametrize("name", ["LoRA step", "3-D registration step", "U-Net"])
def test_loss_and_gradients(name):
    model, arguments = start(name)
    denoising = Recipe(lambda unet, *x: unet(*x).sample.float().square().sum(), torch.optim.SGD)
    training = Training(APPLICATIONS[name].recipe or denoising, model, *arguments)

    def run(forward):
        training.forward = forward
        return training.loss_and_gradient()

    assert_agrees(run, model, APPLICATIONS[name].dtype)
