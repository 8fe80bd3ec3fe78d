"""Runs OpInfo's samples on the CPU and on the device."""

import os
from typing import NamedTuple
from unittest import mock

import torch
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from scoreboard.entries import GRADIENT_COLUMNS, dtype_of
from scoreboard.judge import assert_same_answer, assert_same_form, widened
from scoreboard.special import (
    HOST_ARGUMENTS,
    NEED_FLOAT64,
    comparable,
    has_no_single_answer,
    shared_choices,
)
from support.compare import whole_storage


class Result(NamedTuple):
    outcome: str  # pass, fallback (and right), error or wrong
    detail: str = ""


def _copied(tree, device):
    """Keeps each tensor's strides, offset and surrounding memory."""

    def copy(tensor):
        if tensor.layout != torch.strided or tensor.is_conj() or tensor.is_neg():
            moved = tensor.detach().to(device, copy=True)
        else:
            storage = whole_storage(tensor.detach()).to(device, copy=True)
            moved = storage.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())
        return moved.requires_grad_(tensor.requires_grad)

    return tree_map_only(torch.Tensor, copy, tree)


def _arguments(op, sample, device):
    args, kwargs = _copied(
        ((sample.input, *sample.args), sample.kwargs | shared_choices(op, sample)), device
    )
    on_host = HOST_ARGUMENTS.get(op.name, ())
    args = [_copied(x, "cpu") if place in on_host else x for place, x in enumerate(args)]
    return args, {**kwargs, "device": device} if "device" in kwargs else kwargs


def _tensors(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def _gradients(outputs, inputs):
    """Of the sum of the outputs, under weights that are the same on every device."""
    outputs = [output for output in _tensors(outputs) if output.requires_grad]
    inputs = [tensor for tensor in _tensors(inputs) if tensor.requires_grad]
    if not outputs:
        return []
    generator = torch.Generator().manual_seed(0)

    def weight(output):
        drawn_as = torch.complex64 if output.is_complex() else torch.float32
        drawn = torch.randn(output.shape, generator=generator, dtype=drawn_as)
        return drawn.to(output.dtype).to(output.device)

    weights = [weight(output) for output in outputs]
    return torch.autograd.grad(outputs, inputs, weights, materialize_grads=True)


def _run(op, sample, column, args, kwargs):
    outputs = op(*args, **kwargs)
    if isinstance(outputs, tuple):  # PyTorch's named results differ in type by device
        outputs = tuple(outputs)
    if column in GRADIENT_COLUMNS:
        return _gradients(sample.output_process_fn_grad(outputs), (args, kwargs))
    return comparable(op, outputs, args, kwargs)


def _check(op, sample, column):
    """Returns whether the CPU has an answer to compare with."""
    try:
        expected = _run(op, sample, column, *_arguments(op, sample, "cpu"))
    except (RuntimeError, TypeError, ValueError):
        return False
    actual = tree_map(
        lambda x: x.cpu() if isinstance(x, torch.Tensor) else x,
        _run(op, sample, column, *_arguments(op, sample, "vulkan")),
    )
    torch.vulkan.synchronize()
    if has_no_single_answer(op, sample):
        assert_same_form(actual, expected)
    else:
        wider = widened(_arguments(op, sample, "cpu"))
        if op.name in NEED_FLOAT64:
            wider = widened(wider)
        assert_same_answer(actual, expected, lambda: _run(op, sample, column, *wider))
    return True


def _check_all(op, column, samples, fallback):
    compared = 0
    with mock.patch.dict(os.environ, PUMICE_FALLBACK=fallback):
        for sample in samples:
            try:
                compared += _check(op, sample, column)
            except AssertionError as error:
                return Result("wrong", f"{error}\nof {sample.summary()}")
            except Exception as error:
                return Result("error", f"{error}\nof {sample.summary()}")
    return Result("pass") if compared else Result("error", "the CPU ran none of the samples")


def score(op, column, max_samples=None):
    torch.manual_seed(0)
    samples = list(
        op.sample_inputs("cpu", dtype_of(column), requires_grad=column in GRADIENT_COLUMNS)
    )
    if max_samples is not None:
        samples = samples[:: len(samples) // max_samples + 1]
    strict = _check_all(op, column, samples, "error")
    if "PUMICE_FALLBACK=error forbids" not in strict.detail:
        return strict
    lenient = _check_all(op, column, samples, "quiet")
    return Result("fallback", strict.detail) if lenient.outcome == "pass" else lenient
