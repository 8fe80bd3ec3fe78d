"""The layouts that tensors had when a graph was traced, for whoever may depend on them.

The engine makes dense tensors, in orders of its own. Most operators cannot tell.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import torch
from torch.fx import Graph, Node

from pumice._graph.operators import COMPILED, aten, is_view, value_of

_STRIDED = (aten.as_strided, aten.as_strided_, aten.as_strided_copy, aten.as_strided_scatter)

# The result of each is a copy of its first argument's whole storage, gaps and offset included.
KEEPS_STORAGE = (
    aten.as_strided_scatter.default,
    aten.copy.default,
    aten.diagonal_scatter.default,
    aten.select_scatter.default,
    aten.slice_scatter.default,
)


def as_traced(sizes: Sequence[Any]) -> list[Any]:
    """Each size as it was traced, or None for one that depends on data."""
    return [each.node.hint if isinstance(each, torch.SymInt) else each for each in sizes]


def traced_order(tensor: torch.Tensor) -> list[int]:
    strides = as_traced(tensor.stride())
    if None in strides:
        return list(range(tensor.dim()))
    return sorted(range(tensor.dim()), key=lambda dim: -strides[dim])


def was_dense(tensor: Any) -> bool:
    if not isinstance(tensor, torch.Tensor) or tensor.layout != torch.strided:
        return False
    sizes, strides = as_traced(tensor.shape), as_traced(tensor.stride())
    if None in sizes + strides:
        return False
    order = traced_order(tensor)
    return all(
        sizes[dim] == 1 or strides[dim] == math.prod(sizes[inner] for inner in order[place + 1 :])
        for place, dim in enumerate(order)
    )


def filled_its_storage(tensor: torch.Tensor) -> bool:
    if not was_dense(tensor):
        return False
    elements, stored_bytes = as_traced([tensor.numel(), tensor.untyped_storage().nbytes()])
    return bool(elements * tensor.itemsize == stored_bytes)


def in_order(tensor: torch.Tensor, order: list[int]) -> torch.Tensor:
    return tensor.permute(order).contiguous().permute([*map(order.index, range(len(order)))])


def base_of(node: Node) -> Node:
    """The node whose memory this one views, or else itself."""
    while is_view(node.all_input_nodes[0] if node.target is operator.getitem else node):
        node = node.all_input_nodes[0]
    return node


def is_strided(node: Node) -> bool:
    """Whether it addresses its first argument's storage directly."""
    return getattr(node.target, "overloadpacket", None) in _STRIDED


def _is_custom(node: Node) -> bool:
    """An operator from outside ATen may look at strides."""
    is_operator = isinstance(node.target, torch._ops.OperatorBase)
    namespace = getattr(node.target, "namespace", None)
    return is_operator and node.target not in COMPILED and namespace != "aten"


def sources_of(node: Node) -> Iterator[Node]:
    """The base of a node, and then those whose storage that is a copy of."""
    yield (node := base_of(node))
    while node.target in KEEPS_STORAGE:
        yield (node := base_of(node.all_input_nodes[0]))


def _exposed(graph: Graph, outputs_too: bool = False) -> Iterator[tuple[Node, Node]]:
    """Each node that can see a layout, with each base whose layout it can see."""
    for viewer in graph.nodes:
        if is_strided(viewer):
            operands = viewer.all_input_nodes[:1]
        else:
            is_viewer = _is_custom(viewer) or (outputs_too and viewer.op == "output")
            operands = viewer.all_input_nodes if is_viewer else []
        yield from ((viewer, base) for operand in operands for base in sources_of(operand))


def needing_their_storage(graph: Graph) -> set[Node]:
    """The nodes that must run eagerly, as the engine's result would lack a gap or an offset."""
    return {
        base
        for viewer, base in _exposed(graph, outputs_too=True)
        if base.target in KEEPS_STORAGE
        and (is_strided(viewer) or not filled_its_storage(value_of(base)))
    }


def restore_in_backward(graph: Graph) -> None:
    """The forward pass saves tensors in the engine's layouts, and eager operators pass those on."""
    for base in dict.fromkeys(base for _, base in _exposed(graph)):
        tensor = value_of(base)
        if base.target not in KEEPS_STORAGE and was_dense(tensor):
            with graph.inserting_after(base):
                restored = graph.call_function(in_order, (base, traced_order(tensor)))
            restored.meta["val"] = tensor
            base.replace_all_uses_with(restored, partial(operator.is_not, restored))
