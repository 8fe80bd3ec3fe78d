"""Runs functions through torch.compile and through pumice-run."""

import numpy as np
import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import pumice
from support.compare import assert_same, reference, to_device
from support.process import run


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


class Stateful(nn.Module):
    """`step` takes this module, whose buffers it may change, and then the inputs."""

    def __init__(self, step, **buffers):
        super().__init__()
        self.step = step
        for name, value in buffers.items():
            self.register_buffer(name, value)

    def forward(self, *inputs):
        return self.step(self, *inputs)


class Dispatched(TorchDispatchMode):
    """Collects the operators that reach PyTorch's dispatcher."""

    def __init__(self):
        super().__init__()
        self.names = set()

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        self.names.add(str(op))
        return op(*args, **(kwargs or {}))


def kernels_of(function, *inputs):
    """The result, and the names of the kernels that a call takes once it is compiled."""
    function(*inputs)
    with pumice.profile() as log:
        result = function(*inputs)
    return result, [each.name for each in log.runs if each.name != "poison"]


def check_compiled(function, *inputs, **tolerance):
    """Against the CPU. Returns the kernels' names."""
    torch.compiler.reset()
    result, kernels = kernels_of(torch.compile(function, fullgraph=True), *to_device(inputs))
    assert_same(result, reference(function, inputs, {}), **tolerance)
    return kernels


def assert_near(actual, expected, relative_error=2e-4):
    """Floats within a share of the largest magnitude, and the rest exactly."""
    for got, wanted in zip(tree_leaves(actual), tree_leaves(expected), strict=True):
        is_inexact = wanted.is_floating_point() or wanted.is_complex()
        allowed = relative_error * wanted.abs().max().item() if is_inexact else 0
        torch.testing.assert_close(got, wanted, rtol=0, atol=allowed, check_device=False)


def pumice_run(*arguments, check=True):
    return run("pumice-run", *arguments, check=check)


def run_exported(path, inputs, outputs=1, *options):
    """Beside the model, it leaves in0.npy, out0.npy and so on."""
    given = [path.with_name(f"in{number}.npy") for number in range(len(inputs))]
    made = [path.with_name(f"out{number}.npy") for number in range(outputs)]
    for file, tensor in zip(given, inputs, strict=True):
        np.save(file, tensor.numpy())
    pumice_run(path, *options, *(["--input", *given] if given else []), "--output", *made)
    return [torch.from_numpy(np.load(file)) for file in made]


def run_in_turn(path, runs, like):
    """Runs a model that has state on each tuple of inputs. `like` has a leaf for each output."""
    return run_exported(path, tree_leaves(runs), len(tree_leaves(like)))
