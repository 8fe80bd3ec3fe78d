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

from pumice import _C

Json = dict[str, Any]

DTYPE_NUMBERS = {getattr(torch, name): number for name, number in _C.DTYPE_NUMBERS.items()}
SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)


def named_arguments(node: Node) -> dict[str, Any]:
    """In the order of the operator's schema, with its defaults filled in."""
    op: Any = node.target
    return {
        each.name: node.args[place]
        if place < len(node.args)
        else node.kwargs.get(each.name, each.default_value)
        for place, each in enumerate(op._schema.arguments)
    }


class _Writer:
    def __init__(self) -> None:
        self.tensors: Json = {}
        self.numbers: Json = {}

    def size(self, size: Any) -> Json:
        if isinstance(size, SYMBOLIC):
            return {"as_expr": {"expr_str": sympy.srepr(size.node.expr)}}
        if isinstance(size, float) and not math.isfinite(size):
            return {"as_float": json.dumps(size)}
        return {"as_float" if isinstance(size, float) else "as_int": size}

    def define(self, name: str, tensor: torch.Tensor) -> Json:
        sizes = [*map(self.size, tensor.shape)]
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
            self.numbers[given.name] = self.size(value)
            return {"as_sym_int": {"as_name": given.name}}
        if isinstance(given, int | float):
            return self.size(given)
        if isinstance(given, complex):
            real, imaginary = (self.size(part)["as_float"] for part in (given.real, given.imag))
            return {"as_complex": {"real": real, "imag": imaginary}}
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

    def call(self, op: Any, arguments: dict[str, Any], results: list[Json]) -> Json:
        inputs = [{"name": name, "arg": self.argument(each)} for name, each in arguments.items()]
        return {"target": f"torch.ops.{op}", "inputs": inputs, "outputs": results}

    def graph(self, **lists: list[Any]) -> str:
        return json.dumps(lists | {"tensor_values": self.tensors, "sym_int_values": self.numbers})


class _ExampleWriter(_Writer):
    """Takes traced values in place of nodes, and fixes each dynamic size as it was traced."""

    def size(self, size: Any) -> Json:
        if not isinstance(size, SYMBOLIC):
            return super().size(size)
        # A size that depends on data has no example. Any will do but 0 and 1, which are special.
        return super().size(2 if size.node.hint is None else size.node.hint)

    def argument(self, given: Any) -> Json:
        if isinstance(given, torch.Tensor):
            return self.define(str(len(self.tensors)), given)
        return self.size(given) if isinstance(given, SYMBOLIC) else super().argument(given)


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
    return writer.graph(
        symbols=[*map(str, symbols)],
        inputs=[node.name for node in inputs],
        nodes=[
            writer.call(node.target, named_arguments(node), writer.results(node))
            for node in nodes
            if node.target is not operator.getitem
        ],
        outputs=[{"name": node.name, "order": order} for node, order in outputs.items()],
    )


def write_example_call(op: Any, arguments: dict[str, Any]) -> str:
    """A graph of one call, without its results, for its descriptor to judge."""
    writer = _ExampleWriter()
    call = writer.call(op, arguments, [])
    return writer.graph(symbols=[], inputs=[*writer.tensors], nodes=[call], outputs=[])
