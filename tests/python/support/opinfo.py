"""Runs PyTorch's own OpInfo samples: functional, in-place and out=."""

import os

import pytest
import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map_only

from support.compare import DTYPES, assert_same, name_of, reference, to_device

OPS = {op.full_name: op for op in op_db}


def opinfo_cases(names, dtypes=DTYPES):
    """Parametrises a test by `op` and `dtype`, over what the CPU or CUDA supports.

    A test names fewer `dtypes` to compile fewer kernels; --all-dtypes adds the rest.
    """
    if os.environ.get("PUMICE_TEST_ALL_DTYPES"):
        dtypes = dict.fromkeys((*dtypes, *DTYPES))
    return pytest.mark.parametrize(
        ("op", "dtype"),
        [
            pytest.param(OPS[name], dtype, id=f"{name}-{name_of(dtype)}")
            for name in names
            for dtype in dtypes
            if dtype in OPS[name].supported_dtypes("cpu")
            or (dtype.is_floating_point and dtype in OPS[name].supported_dtypes("cuda"))
        ],
    )


def _on_device(sample):
    args, kwargs = to_device(((sample.input, *sample.args), sample.kwargs))
    return args, {**kwargs, "device": "vulkan"} if "device" in kwargs else kwargs


def _with_gaps(tensor):
    """An uninitialised out= argument of this shape that is not contiguous."""
    return torch.empty(*tensor.shape, 2, dtype=tensor.dtype, device="vulkan")[..., 1]


def _check_out(op, sample, expected, tolerance):
    args, kwargs = _on_device(sample)
    out = tree_map_only(torch.Tensor, _with_gaps, expected)
    op(*args, **kwargs, out=out if isinstance(out, torch.Tensor) else tuple(out))
    assert_same(out, expected, **tolerance)


def _check_in_place(op, sample, expected, tolerance):
    (first, *rest), kwargs = _on_device(sample)
    target = _with_gaps(first).copy_(first)
    op.inplace_variant(target, *rest, **kwargs)
    assert_same(target, expected, **tolerance)


def _fits_in_place(sample, expected):
    return (
        isinstance(sample.input, torch.Tensor)
        and isinstance(expected, torch.Tensor)
        and (expected.shape, expected.dtype) == (sample.input.shape, sample.input.dtype)
    )


def check_opinfo(op, dtype, tolerance=None, keep=lambda sample: True):
    """`keep` leaves out samples that need another operator; at least one must remain."""
    tolerance = tolerance or {}
    samples = [sample for sample in op.sample_inputs("cpu", dtype) if keep(sample)]
    assert samples
    for sample in samples:
        expected = reference(op, (sample.input, *sample.args), sample.kwargs)
        args, kwargs = _on_device(sample)
        try:
            actual = op(*args, **kwargs)
            assert all(t.is_vulkan for t in tree_leaves(actual) if isinstance(t, torch.Tensor))
            assert_same(actual, expected, **tolerance)
            if op.supports_out:
                _check_out(op, sample, expected, tolerance)
            if op.inplace_variant and _fits_in_place(sample, expected):
                _check_in_place(op, sample, expected, tolerance)
        except Exception as error:
            raise AssertionError(f"{op.full_name} of {sample.summary()}") from error
