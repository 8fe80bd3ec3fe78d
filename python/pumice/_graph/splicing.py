"""Puts what a Python function does into a graph that is already traced."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._guards import detect_fake_mode
from torch.fx import Node
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._pytree import tree_leaves, tree_map_only

from pumice._graph.operators import value_of

# What export and the partitioner must know of where a node comes from.
_INHERITED = ("nn_module_stack", "partitioner_tag", "recompute", "ac_graph_id")


def trace_before(node: Node, function: Callable[..., Any], *arguments: Any) -> Any:
    """Inserts the calls that `function` makes, and returns its results. Nodes stand for tensors."""
    inputs = [*dict.fromkeys(each for each in tree_leaves(arguments) if isinstance(each, Node))]

    def call(*values: Any) -> Any:
        given = dict(zip(inputs, values, strict=True))
        return function(*tree_map_only(Node, given.__getitem__, arguments))

    examples = [*map(value_of, inputs)]
    with detect_fake_mode(examples), enable_python_dispatcher(), torch.no_grad():  # type: ignore[union-attr]
        traced = make_fx(call)(*examples).graph
    copies = dict(zip(traced.find_nodes(op="placeholder"), inputs, strict=True))
    with node.graph.inserting_before(node):
        results = node.graph.graph_copy(traced, copies)
    inherited = {key: node.meta[key] for key in _INHERITED if key in node.meta}
    for copy in set(copies.values()).difference(inputs):
        copy.meta = {"val": value_of(copy), "nn_module_stack": {}} | inherited
    return results


def become(node: Node, other: Node) -> None:
    """The node makes the other's call, and keeps its name and its layout, which others rely on."""
    node.target, node.args, node.kwargs = other.target, other.args, other.kwargs
