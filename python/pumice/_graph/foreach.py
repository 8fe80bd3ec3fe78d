"""Rules that take the _foreach_ operators apart, into a call for each tensor.

An optimizer's dozen passes over its lists then fuse into one chain a parameter, which updates that
parameter and its state in place.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch._ops import OperatorBase
from torch.utils._pytree import tree_leaves

from pumice._graph.operators import aten
from pumice._name import NAME

_AS_IN_TORCH = "abs add clamp_max clamp_min div exp lerp mul neg pow reciprocal rsqrt sign sqrt sub"


def _extreme(of_tensors: Callable[..., Any], by_number: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x, other: (of_tensors if isinstance(other, Tensor) else by_number)(x, other)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(torch, name) for name in _AS_IN_TORCH.split()},
    "addcdiv": lambda x, first, second, value=1: torch.addcdiv(x, first, second, value=value),
    "addcmul": lambda x, first, second, value=1: torch.addcmul(x, first, second, value=value),
    "copy": aten.copy,
    "maximum": _extreme(torch.maximum, torch.clamp_min),
    "minimum": _extreme(torch.minimum, torch.clamp_max),
    "zero": torch.zeros_like,
}

# These take the number for each tensor from one tensor on the host.
_LEFT_WHOLE = (aten._foreach_addcdiv.Tensor, aten._foreach_addcmul.Tensor)


def _for_each(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    tensors = filter(torch.is_tensor, tree_leaves(arguments))
    lengths = {len(each) for each in arguments if isinstance(each, list | tuple)}
    if len(lengths) != 1 or {each.device.type for each in tensors} != {NAME}:
        return NotImplemented
    count = lengths.pop()
    lists = (each if isinstance(each, list | tuple) else [each] * count for each in arguments)
    return [function(*operands, **options) for operands in zip(*lists, strict=True)]


def _functional_overloads(name: str) -> list[OperatorBase]:
    packet = getattr(aten, f"_foreach_{name}")
    overloads = (getattr(packet, each) for each in packet.overloads())
    return [op for op in overloads if not op._schema.is_mutable and op not in _LEFT_WHOLE]


RULES: dict[OperatorBase, Callable[..., Any]] = {
    op: partial(_for_each, function)
    for name, function in _FUNCTIONS.items()
    for op in _functional_overloads(name)
}
