"""Finds the graphs that AOTAutograd gets wrong.

They change an input in place, and address its storage with `as_strided`. AOTAutograd may put a
dense tensor in the input's place, and it writes back only the input's own elements.
"""

from __future__ import annotations

from typing import Any

import torch
from torch.fx import Graph, Node

from pumice._graph import layouts
from pumice._graph.operators import aten, value_of

# An input keeps its sizes and strides through AOTAutograd, but neither its name nor its place.
Layout = tuple[tuple[Any, ...], tuple[Any, ...]]


class LostStorageError(Exception):
    pass


def example_of(node: Node) -> Any:
    return node.meta.get("example_value", node.meta.get("val"))


def _layout_of(tensor: torch.Tensor) -> Layout:
    return (*layouts.as_traced(tensor.shape),), (*layouts.as_traced(tensor.stride()),)


def _share_storage(first: torch.Tensor, second: torch.Tensor) -> bool:
    is_strided = first.layout == second.layout == torch.strided
    return is_strided and first.untyped_storage()._cdata == second.untyped_storage()._cdata


def _states_offset(node: Node) -> bool:
    """No guard holds an input to the offset that it was traced with."""
    return len(node.args) > 3 or node.kwargs.get("storage_offset") is not None


def find_addressed(graph: Graph) -> set[Layout]:
    """The inputs of Dynamo's graph for which `as_strided` may reach beyond their own elements."""
    inputs = [*filter(torch.is_tensor, map(example_of, graph.find_nodes(op="placeholder")))]
    return {
        _layout_of(tensor)
        for node in graph.nodes
        if str(getattr(node.target, "__name__", node.target)).startswith("as_strided")
        and node.op in ("call_function", "call_method")
        for tensor in inputs
        if _share_storage(tensor, example_of(node.all_input_nodes[0]))
        and (_states_offset(node) or not layouts.filled_its_storage(tensor))
    }


def _keeps_storage(changed: Node, value: Node) -> bool:
    *scatters, first = layouts.sources_of(value)
    return first is changed and not any(map(layouts.is_strided, scatters))


def check_changes(graph: Graph, addressed: set[Layout], has_outer_changes: bool) -> None:
    """Takes AOTAutograd's graph. `has_outer_changes`: it leaves some changes to its caller."""
    if addressed and has_outer_changes:
        raise LostStorageError
    for node in graph.find_nodes(op="call_function", target=aten.copy_.default):
        changed, value = node.args[:2]
        if _layout_of(value_of(changed)) in addressed and not _keeps_storage(changed, value):
            raise LostStorageError
    # A custom operator that changes a view finds it by a traced offset, which a scatter has lost.
    for node in graph.nodes:
        for base in node.kwargs.get("_all_bases", ()):
            *scatters, first = layouts.sources_of(base)
            if scatters and layouts.as_traced([value_of(first).storage_offset()]) != [0]:
                raise LostStorageError
