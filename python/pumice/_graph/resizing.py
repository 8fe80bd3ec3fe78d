"""Keeps `interpolate` whole under torch.compile, where PyTorch would turn it into indexing."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch._C import DispatchKey
from torch._ops import OpOverload
from torch._prims_common import suggest_memory_format

from pumice._graph.operators import COMPILED, aten

_KEY = DispatchKey.AutogradPrivateUse1


def _resize(op: OpOverload, x: torch.Tensor, size: Sequence[int] | None, *rest: Any) -> Any:
    *options, factors = rest
    if size is None:
        size = [torch.sym_int(old * by) for old, by in zip(x.shape[2:], factors, strict=True)]
    return op(x, size, *options, *(factors or ()))


def _trace_gradient(gradient: torch.Tensor, _: Any, input_size: Sequence[int], *__: Any) -> Any:
    layout = suggest_memory_format(gradient)
    return gradient.new_empty(input_size).to(memory_format=layout)


def keep_whole() -> None:
    """PyTorch's rules are for every device's autograd key, so this device's key overrides them."""
    for by_factors in COMPILED:
        if by_factors._overloadname != "vec" or by_factors.has_kernel_for_dispatch_key(_KEY):
            continue
        op = getattr(aten, by_factors._opname).default
        by_factors.py_impl(_KEY)(partial(_resize, op))
        op.py_impl(_KEY)(partial(op._op_dk, DispatchKey.Autograd))
        # PyTorch traces some of the gradients only with fixed sizes.
        backward = getattr(aten, f"{op._opname}_backward").default
        if DispatchKey.Meta not in backward.py_kernels:
            backward.py_impl(DispatchKey.Meta)(_trace_gradient)
