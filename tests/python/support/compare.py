"""Runs a function on the device and on the CPU, and compares."""

import torch
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

HALVES = (torch.float16, torch.bfloat16)
FLOATS = (torch.float32, *HALVES)
INTEGERS = (torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)
DTYPES = (*FLOATS, *INTEGERS, torch.bool)


def name_of(value):
    """A short pytest id."""
    return getattr(value, "__name__", str(value).removeprefix("torch."))


def whole_storage(tensor):
    return torch.empty(0, dtype=tensor.dtype, device=tensor.device).set_(tensor.untyped_storage())


def to_device(tree):
    """Unlike .to(), keeps each tensor's strides, offset and surrounding memory."""

    def move(tensor):
        storage = whole_storage(tensor.detach()).to("vulkan")
        return storage.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())

    return tree_map_only(torch.Tensor, move, tree)


def widened(tree):
    """The same values, with 16-bit floats as float32."""

    def widen(value):
        if isinstance(value, torch.Tensor):
            return value.float() if value.dtype in HALVES else value.clone()
        return torch.float32 if isinstance(value, torch.dtype) and value in HALVES else value

    return tree_map(widen, tree)


def reference(function, args, kwargs):
    """The CPU's answer. Its 16-bit kernels can be coarse, so those run in float32 and round once.

    The CPU's run on the original dtypes still decides the dtypes and shapes of the results.
    """
    has_halves = any(
        getattr(value, "dtype", value) in HALVES
        for value in tree_leaves((args, kwargs))
        if isinstance(value, torch.Tensor | torch.dtype)
    )
    copies = tree_map_only(torch.Tensor, torch.clone, (args, kwargs))
    if not has_halves:
        return function(*copies[0], **copies[1])
    wide = function(*widened(args), **widened(kwargs))
    try:
        narrow = function(*copies[0], **copies[1])
    except RuntimeError as error:  # a 16-bit kernel that CUDA has and the CPU lacks
        if not isinstance(error, NotImplementedError) and "not implemented for" not in str(error):
            raise
        half = next(t.dtype for t in tree_leaves(args) if getattr(t, "dtype", None) in HALVES)
        narrow = tree_map_only(
            torch.Tensor, lambda t: t.to(half) if t.is_floating_point() else t, wide
        )
    return tree_map(lambda w, n: w.to(n.dtype) if isinstance(w, torch.Tensor) else w, wide, narrow)


def assert_same(actual, expected, **tolerance):
    """Shape, dtype and values. Floats get torch.testing's default tolerance; NaN equals NaN."""
    actual_leaves, expected_leaves = tree_leaves(actual), tree_leaves(expected)
    assert len(actual_leaves) == len(expected_leaves)
    for got, wanted in zip(actual_leaves, expected_leaves, strict=True):
        is_float = isinstance(wanted, torch.Tensor) and wanted.is_floating_point()
        torch.testing.assert_close(
            got, wanted, check_device=False, equal_nan=True, **(tolerance if is_float else {})
        )


def check(function, *args, tolerance=None, **kwargs):
    """`function` of CPU tensors must give the reference's answer on the device, and stay there."""
    expected = reference(function, args, kwargs)
    actual = function(*to_device(args), **to_device(kwargs))
    assert all(t.is_vulkan for t in tree_leaves(actual) if isinstance(t, torch.Tensor))
    assert_same(actual, expected, **(tolerance or {}))
    return actual


def check_writes(function, target, *args, tolerance=None, **kwargs):
    """`function(target, ...)` writes into the view `target`, and into no memory around it."""

    def whole(storage, *args, **kwargs):
        view = storage.as_strided(target.shape, target.stride(), target.storage_offset())
        function(view, *args, **kwargs)
        return storage

    check(whole, whole_storage(target), *args, tolerance=tolerance, **kwargs)
