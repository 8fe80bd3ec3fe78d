"""Rewrites `as_strided` and its scatter for export, where tensors have no storage to address."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch._dispatch.python import enable_python_dispatcher
from torch.fx import Graph, Node
from torch.fx.node import map_arg

from pumice._graph.layouts import as_traced, base_of, traced_order, was_dense
from pumice._graph.operators import aten, value_of
from pumice._graph.schema import named_arguments


def _geometry(tensor: torch.Tensor) -> list[Any]:
    """As text, so that two dynamic sizes do not pass for equal because their examples were."""
    dims = zip(tensor.shape, tensor.stride(), strict=True)
    steps = [(str(size), None if str(size) == "1" else str(stride)) for size, stride in dims]
    return [*steps, str(tensor.storage_offset())]


class _Window:
    """The elements that a call addresses, as indices into the flattened tensor that holds them."""

    def __init__(self, node: Node, base: Node) -> None:
        self.node, self.base = node, base
        self.arguments = named_arguments(node)
        self.order = traced_order(value_of(base))
        offset, given = self.arguments["storage_offset"], self.arguments["self"]
        if offset is None:
            offset = value_of(given).storage_offset()
            offset = (
                offset
                if isinstance(offset, int)
                else self.call(aten.sym_storage_offset.default, given)
            )
        self.offset = offset

    def call(self, op: Any, *args: Any, **kwargs: Any) -> Node:
        with self.node.graph.inserting_before(self.node):
            made = self.node.graph.call_function(op, args, kwargs)
        with value_of(self.base).fake_mode, enable_python_dispatcher():
            made.meta = self.node.meta | {"val": op(*map_arg(args, value_of), **kwargs)}
        return made

    def lies_within_base(self) -> bool:
        base = value_of(self.base)
        if base.dtype != value_of(self.node).dtype:
            return False
        geometry = [self.arguments["size"], self.arguments["stride"], [self.offset]]
        sizes, strides, (offset,) = map(as_traced, map_arg(geometry, value_of))
        start = base.storage_offset()
        if None in [*sizes, *strides, offset] or not was_dense(base) or not isinstance(start, int):
            return False
        last = offset + sum((size - 1) * step for size, step in zip(sizes, strides, strict=True))
        return bool(start <= offset and last < start + math.prod(as_traced(base.shape)))

    def flattened_base(self) -> Node:
        ordered = self.call(aten.permute.default, self.base, self.order)
        dense = self.call(aten.clone.default, ordered, memory_format=torch.contiguous_format)
        return self.call(aten.view.default, dense, [-1])

    def indices(self) -> Node:
        index = self.call(
            aten.full.default, [], -value_of(self.base).storage_offset(), dtype=torch.int64
        )
        index = self.call(aten.add.Tensor, index, self.offset)
        for size, stride in zip(self.arguments["size"], self.arguments["stride"], strict=True):
            steps = self.call(aten.mul.Tensor, self.call(aten.arange.start_step, 0, size), stride)
            index = self.call(aten.add.Tensor, self.call(aten.unsqueeze.default, index, -1), steps)
        return index

    def gather(self) -> None:
        _become(self.node, aten.index.Tensor, self.flattened_base(), [self.indices()])

    def scatter(self) -> None:
        changed = self.call(
            aten.index_put.default, self.flattened_base(), [self.indices()], self.arguments["src"]
        )
        sizes = [
            size
            if isinstance(size := value_of(self.base).shape[dim], int)
            else self.call(aten.sym_size.int, self.base, dim)
            for dim in self.order
        ]
        inverse = [*map(self.order.index, range(len(self.order)))]
        _become(
            self.node, aten.permute.default, self.call(aten.view.default, changed, sizes), inverse
        )


def _become(node: Node, op: Any, *args: Any) -> None:
    """The node keeps its name, and the layout that it was traced with."""
    node.target, node.args, node.kwargs = op, args, {}


def rewrite(graph: Graph) -> None:
    """Leaves a call that reaches memory which is no tensor's, such as a gap in an input."""
    views = graph.find_nodes(op="call_function", target=aten.as_strided.default)
    scatters = graph.find_nodes(op="call_function", target=aten.as_strided_scatter.default)
    bases = {node: base_of(node) for node in views} | {node: node.args[0] for node in scatters}
    for node, base in bases.items():
        given = node.args[0]
        if node in views and _geometry(value_of(node)) == _geometry(value_of(given)):
            _become(node, aten.alias.default, given)  # as pooling restates a channels-last result
        elif (window := _Window(node, base)).lies_within_base():
            (window.gather if node in views else window.scatter)()
