"""The layouts that tensors had when a graph was traced, for whoever may depend on them."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch.fx import GraphModule, Node

from pumice._graph.operators import COMPILED, aten, is_view
from pumice._graph.partition import value_of

_STRIDED = (aten.as_strided, aten.as_strided_, aten.as_strided_copy, aten.as_strided_scatter)


def _as_traced(sizes: Sequence[Any]) -> list[Any]:
    """Each size as it was traced, or None for one that depends on data."""
    return [each.node.hint if isinstance(each, torch.SymInt) else each for each in sizes]


def _was_dense(tensor: torch.Tensor) -> bool:
    sizes, strides = _as_traced(tensor.shape), _as_traced(tensor.stride())
    if None in sizes + strides:
        return False
    last = sum((size - 1) * stride for size, stride in zip(sizes, strides, strict=True))
    return bool(last + 1 == math.prod(sizes))


def traced_order(tensor: torch.Tensor) -> list[int]:
    strides = _as_traced(tensor.stride())
    if None in strides:
        return list(range(tensor.dim()))
    return sorted(range(tensor.dim()), key=lambda dim: -strides[dim])


def _in_order(tensor: torch.Tensor, order: list[int]) -> torch.Tensor:
    return tensor.permute(order).contiguous().permute([*map(order.index, range(len(order)))])


def _sees_strides(node: Node) -> bool:
    """Whether a node's result may depend on strides. Any custom operator's might."""
    if node.op != "call_function" or node.target in COMPILED:
        return False
    op: Any = node.target
    return getattr(op, "namespace", None) != "aten" or op.overloadpacket in _STRIDED


def restore_saved(module: GraphModule) -> None:
    """The forward pass saves tensors in the engine's layouts, which few operators can tell."""
    for saved in module.graph.find_nodes(op="placeholder"):
        tensor, readers = value_of(saved), [saved]
        for reader in readers:
            readers += reader.users if reader is saved or is_view(reader) else ()
        if (
            isinstance(tensor, torch.Tensor)
            and any(map(_sees_strides, readers))
            and _was_dense(tensor)
        ):
            with module.graph.inserting_after(saved):
                restored = module.graph.call_function(_in_order, (saved, traced_order(tensor)))
            restored.meta["val"] = tensor
            saved.replace_all_uses_with(restored, partial(operator.is_not, restored))
