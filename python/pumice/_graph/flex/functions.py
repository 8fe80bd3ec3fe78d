"""Finds the part of a traced mask, score or gradient function that must run for each score.

What comes before that part depends on no score or position, so the outer graph can compute it once.
What comes after it works on the summed gradients of captured tensors.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sympy
import torch
import torch._dynamo._trace_wrapped_higher_order_op  # defines zeros_and_scatter
from torch import Tensor
from torch._subclasses.fake_tensor import unset_fake_temporarily
from torch.fx import GraphModule, Node
from torch.fx.experimental.symbolic_shapes import guard_scalar
from torch.fx.node import map_arg
from torch.utils._sympy.symbol import SymT, symbol_is_type

from pumice._graph import operators
from pumice._graph.flex.operators import SCORE_PARAMETERS
from pumice._graph.operators import COMPILED, aten, value_of
from pumice._graph.partition import ancestors, is_tensor, symbols_of
from pumice._graph.runner import eager_target
from pumice._graph.schema import SYMBOLIC, write_graph

_SCATTER = torch.ops.flex_lib.zeros_and_scatter.default
_SAME = (aten.alias.default, aten.clone.default, aten.detach.default)

Sizes = dict[sympy.Symbol, int]


class UnfusableError(Exception):
    pass


def _is_number(node: Any) -> bool:
    return isinstance(node, Node) and is_tensor(node) and value_of(node).dim() == 0


def _original(node: Any) -> Any:
    while node.target in _SAME:
        node = node.args[0]
    return node


def _evaluated(size: Any, sizes: Sizes) -> Any:
    if not isinstance(size, SYMBOLIC):
        return size
    known = {symbol: sympy.Integer(value) for symbol, value in sizes.items()}
    return size.node.pytype(size.node.expr.xreplace(known))


def _is_python_float(value: torch.SymFloat) -> bool:
    """One that has changed between calls. The engine's symbols are integers."""
    return any(symbol_is_type(each, SymT.FLOAT) for each in value.node.expr.free_symbols)


def _make_full(node: Node, number: Any) -> None:
    like = value_of(node)
    node.op, node.target = "call_function", aten.full.default
    node.args, node.kwargs = ([], number), {"dtype": like.dtype, "device": like.device}


def _simplify(module: GraphModule) -> None:
    """Makes numbers of constants, and `x[i, j]` of `x[i][j]`, in its gradient too."""
    node: Any
    for node in module.graph.nodes:
        if isinstance(value := value_of(node), torch.SymFloat) and _is_python_float(value):
            # Dynamo then guards it. To the kernel it is an argument all the same.
            node.replace_all_uses_with(guard_scalar(value))
        elif node.op == "get_attr" and _is_number(node):
            with unset_fake_temporarily():
                _make_full(node, getattr(module, node.target).item())
        elif node.target is aten.index.Tensor:
            inner = _original(node.args[0])
            if inner.target is aten.index.Tensor and all(map(_is_number, inner.args[1])):
                node.args = inner.args[0], [*inner.args[1], *node.args[1]]
        elif node.target is _SCATTER:
            shape, indices, terms = node.args
            inner = _original(terms)
            if inner.target is _SCATTER and all(map(_is_number, indices)):
                node.args = shape, [*indices, *inner.args[1]], inner.args[2]


class Function:
    """`nodes` make `result`, and the operands of `scatters`, from `parameters` and `tensors`.

    A gradient function also has `gradients`, for each captured value a node or None.
    """

    def __init__(self, module: GraphModule, parameters: int) -> None:
        _simplify(module)
        self.module = module
        graph = module.graph
        self.parameters: list[Node] = [*graph.find_nodes(op="placeholder")][:parameters]
        self.varying = set(self.parameters)
        self.summed: set[Node] = set()
        self._constant: set[Node] = set()
        for node in graph.nodes:
            self._classify(node)

        returned: Any = graph.output_node().args[0]
        result, *rest = returned if isinstance(returned, list | tuple) else [returned]
        self.result = result or self._add_zero(value_of(self.parameters[0]).dtype)
        self.gradients = [each and self._as_sum(each) for each in rest[SCORE_PARAMETERS - 1 :]]
        summed = self._reached([*filter(None, self.gradients)], self.summed, _SCATTER)
        self.scatters = [node for node in summed if node.target is _SCATTER]
        self._outputs = [self.result]
        scatter: Any
        for scatter in self.scatters:
            _, indices, term = scatter.args
            self._outputs += [term, *indices]
        inside = self.varying | self._constant
        reached = self._reached(self._outputs, inside)
        self.tensors = [node for node in reached if node not in inside and is_tensor(node)]
        self.nodes = [node for node in reached if node in inside and node.op != "placeholder"]
        self._check()

    def _classify(self, node: Node) -> None:
        if node.op != "call_function" or isinstance(value_of(node), SYMBOLIC):
            return
        operands = [x for x in node.all_input_nodes if not isinstance(value_of(x), SYMBOLIC)]
        if node.target is _SCATTER or not self.summed.isdisjoint(operands):
            self.summed.add(node)
        elif not self.varying.isdisjoint(operands):
            self.varying.add(node)
        elif _is_number(node) and node.target in COMPILED and self._constant.issuperset(operands):
            self._constant.add(node)

    def _reached(self, roots: list[Node], through: set[Node], end: Any = None) -> list[Node]:
        def is_open(node: Node) -> bool:
            return node in through and node.target is not end

        found = set(roots).union(*(ancestors(root, is_open) for root in roots if is_open(root)))
        return [node for node in self.module.graph.nodes if node in found]

    def _add(self, target: Any, arguments: tuple[Any, ...], value: Tensor) -> Node:
        graph = self.module.graph
        with graph.inserting_before(graph.output_node()):
            node: Node = graph.call_function(target, arguments)
        node.meta["val"] = value
        self._classify(node)
        return node

    def _add_zero(self, dtype: torch.dtype) -> Node:
        value = value_of(self.parameters[0]).new_empty((), dtype=dtype)
        node = self._add(aten.full.default, ([], 0), value)
        _make_full(node, 0)
        return node

    def _as_sum(self, gradient: Node) -> Node:
        """That of a captured number is given as each score's own term."""
        if gradient not in self.varying or not _is_number(gradient):
            return gradient
        value = value_of(gradient)
        index = self._add_zero(torch.int32)
        scatter = self._add(_SCATTER, ([1], [index], gradient), value.new_empty(1))
        return self._add(aten.view.default, (scatter, []), value)

    def _check(self) -> None:
        for node in self.nodes:
            if node.target not in COMPILED:
                raise UnfusableError(f"{node.target} in a function")
            if not _is_number(node):
                raise UnfusableError(f"{node.target} of several numbers in a function")
            if reason := operators.objection_to_call(node.target, operators.traced_arguments(node)):
                raise UnfusableError(f"{reason} in a function")
        for node in (*self.nodes, *self.tensors):
            if reason := operators.objection_to_tensor(value_of(node)):
                raise UnfusableError(f"{reason} in a function")
        if not all(map(_is_number, self._outputs)):
            raise UnfusableError("a function that takes a slice of a tensor")
        if self.scatters and torch.are_deterministic_algorithms_enabled():
            raise UnfusableError("the gradient of a captured tensor in deterministic mode")

    def symbols(self) -> set[sympy.Symbol]:
        operands = (each for node in self.nodes for each in node.all_input_nodes)
        sized = [*self.scatters, *(each for each in operands if not is_tensor(each))]
        return set().union(*map(symbols_of, sized))

    def text(self, symbols: Sequence[sympy.Symbol]) -> str:
        """As graph/operators/flex_function.h reads it. An output may be listed twice."""
        graph = json.loads(write_graph(symbols, self.parameters + self.tensors, self.nodes, {}))
        outputs = [{"name": node.name, "order": None} for node in self._outputs]
        return json.dumps(graph | {"outputs": outputs})

    def run(
        self, parameters: Sequence[Tensor], tensors: Sequence[Tensor], sizes: Sizes
    ) -> list[Tensor]:
        """The result, and then what each scatter makes."""
        values = dict(zip(self.parameters + self.tensors, (*parameters, *tensors), strict=True))

        def look_up(node: Node) -> Any:
            return values[node] if node in values else _evaluated(value_of(node), sizes)

        for node in self.nodes + self.scatters:
            arguments: Any = map_arg(node.args, look_up)
            options: Any = map_arg(node.kwargs, look_up)
            values[node] = eager_target(node)(*arguments, **options)
        return [values[node] for node in (self.result, *self.scatters)]

    def empty_sums(self, sizes: Sizes) -> list[Tensor]:
        return [
            torch.empty([_evaluated(n, sizes) for n in x.shape], dtype=x.dtype, device=x.device)
            for x in map(value_of, self.scatters)
        ]


@dataclass(eq=False)
class Functions:
    """Those of one call."""

    by_name: dict[str, Function]
    symbols: list[sympy.Symbol]
