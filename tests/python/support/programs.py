"""Runs a whole program on the device and on the CPU, and compares."""

import functools
import inspect

import torch
from torch import nn
from torch.utils._pytree import tree_leaves

# Of a result's largest magnitude. Rounding builds up over layers and optimizer steps.
RELATIVE_ERROR = 2e-4


def assert_same_program(program, relative_error=RELATIVE_ERROR):
    """`program(device)` draws its random numbers on the CPU, and leaves its results on `device`."""
    results = {}
    for device in ("cpu", "vulkan"):
        torch.manual_seed(0)
        results[device] = tree_leaves(program(device))
    assert results["cpu"]
    for place, (got, wanted) in enumerate(zip(results["vulkan"], results["cpu"], strict=True)):
        assert got.is_vulkan
        assert wanted.numel() > 0
        allowed = relative_error * wanted.abs().max().item() if wanted.is_floating_point() else 0
        torch.testing.assert_close(
            got.cpu(), wanted, rtol=0, atol=allowed, msg=lambda text, n=place: f"result {n}: {text}"
        )


def program(function):
    """Makes a test of a function whose first parameter is the device."""

    def test(**parameters):
        assert_same_program(functools.partial(function, **parameters))

    signature = inspect.signature(function)
    test.__signature__ = signature.replace(parameters=list(signature.parameters.values())[1:])
    return test


def with_statistics_of(images, model):
    """In eval mode. With batch norm's initial statistics, outputs barely depend on the input."""
    for layer in model.eval().modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.train().momentum = 1.0
    with torch.no_grad():
        model(images)
    return model.eval()


def joined(tensors):
    return torch.cat([tensor.detach().flatten() for tensor in tensors])


def gradients(model):
    return joined(weight.grad for weight in model.parameters() if weight.grad is not None)


def descend(optimizer, steps, loss_of, before_step=lambda: None):
    """The loss at each step."""
    losses = []
    for _ in range(steps):
        optimizer.zero_grad()
        losses.append(loss_of())
        losses[-1].backward()
        before_step()
        optimizer.step()
    return joined(losses)
