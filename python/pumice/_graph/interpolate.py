"""Keeps `interpolate` whole under torch.compile, where PyTorch would turn it into indexing."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch._C import DispatchKey
from torch._ops import OpOverload
from torch._prims_common import suggest_memory_format

from pumice._graph.operators import COMPILED, KEPT_WHOLE

_KEY = DispatchKey.AutogradPrivateUse1


def _resize(op: OpOverload, x: torch.Tensor, size: Sequence[int] | None, *rest: Any) -> Any:
    *options, factors = rest
    if size is None:
        size = [torch.sym_int(old * by) for old, by in zip(x.shape[2:], factors, strict=True)]
    return op(x, size, *options, *(factors or ()))


def _trace_gradient(gradient: torch.Tensor, _: Any, input_size: Sequence[int], *__: Any) -> Any:
    layout = suggest_memory_format(gradient)
    return gradient.new_empty(input_size).to(memory_format=layout)


def _takes(op: OpOverload, argument: str) -> bool:
    return any(each.name == argument for each in op._schema.arguments)


def keep_whole() -> None:
    """PyTorch's rules are for every device's autograd key, so this device's key overrides them."""
    for by_factors in KEPT_WHOLE:
        if _takes(by_factors, "scale_factors") and not by_factors.has_kernel_for_dispatch_key(_KEY):
            op = by_factors.overloadpacket.default
            by_factors.py_impl(_KEY)(partial(_resize, op))
            op.py_impl(_KEY)(partial(op._op_dk, DispatchKey.Autograd))
    # PyTorch traces some of the gradients only with fixed sizes.
    for backward in COMPILED:
        is_gradient = _takes(backward, "output_size") and _takes(backward, "input_size")
        if is_gradient and DispatchKey.Meta not in backward.py_kernels:
            backward.py_impl(DispatchKey.Meta)(_trace_gradient)
