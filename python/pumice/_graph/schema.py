"""Writes part of a traced graph as the engine reads it: in the JSON of torch.export's schema, with
its own lists of symbols, inputs and outputs."""

from __future__ import annotations

import json
import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any

import sympy
import torch
from torch.fx import Node

from pumice._graph.operators import DTYPE_NUMBERS, SYMBOLIC, named_arguments

Json = dict[str, Any]


def _size(size: Any) -> Json:
    if isinstance(size, SYMBOLIC):
        return {"as_expr": {"expr_str": sympy.srepr(size.node.expr)}}
    if isinstance(size, float) and not math.isfinite(size):
        return {"as_float": json.dumps(size)}
    return {"as_float" if isinstance(size, float) else "as_int": size}


class _Writer:
    def __init__(self) -> None:
        self.tensors: Json = {}
        self.numbers: Json = {}

    def define(self, name: str, tensor: torch.Tensor) -> Json:
        sizes = [*map(_size, tensor.shape)]
        self.tensors[name] = {"dtype": DTYPE_NUMBERS[tensor.dtype], "sizes": sizes}
        return {"as_tensor": {"name": name}}

    def argument(self, given: Any) -> Json:
        if isinstance(given, list | tuple):
            # An item of this kind of list is itself an argument, of any kind.
            return {"as_optional_tensors": [*map(self.argument, given)]}
        if isinstance(given, Node):
            value = given.meta["val"]
            if isinstance(value, torch.Tensor):
                return {"as_tensor": {"name": given.name}}
            if value is None:
                return {"as_none": True}
            self.numbers[given.name] = _size(value)
            return {"as_sym_int": {"as_name": given.name}}
        if isinstance(given, int | float):
            return _size(given)
        return {"as_string": given} if isinstance(given, str) else {"as_none": True}

    def results(self, node: Node) -> list[Json]:
        value = node.meta["val"]
        if isinstance(value, torch.Tensor):
            return [self.define(node.name, value)]
        names = {user.args[1]: user.name for user in node.users}
        # Some kernels write a result whether it is used or not.
        return [
            self.define(names.get(place, f"{node.name}.{place}"), item)
            if isinstance(item, torch.Tensor)
            else {"as_none": True}
            for place, item in enumerate(value)
        ]

    def call(self, node: Node) -> Json:
        inputs = [{"name": k, "arg": self.argument(v)} for k, v in named_arguments(node).items()]
        return {
            "target": f"torch.ops.{node.target}",
            "inputs": inputs,
            "outputs": self.results(node),
        }


def write_graph(
    symbols: Iterable[sympy.Symbol],
    inputs: Sequence[Node],
    nodes: Sequence[Node],
    outputs: dict[Node, list[int] | None],
) -> str:
    """`outputs` gives the order that each must have in memory, if any."""
    writer = _Writer()
    for node in inputs:
        writer.define(node.name, node.meta["val"])
    graph = {
        "symbols": [*map(str, symbols)],
        "inputs": [node.name for node in inputs],
        "nodes": [writer.call(node) for node in nodes if node.target is not operator.getitem],
        "outputs": [{"name": node.name, "order": order} for node, order in outputs.items()],
    }
    return json.dumps(graph | {"tensor_values": writer.tensors, "sym_int_values": writer.numbers})
