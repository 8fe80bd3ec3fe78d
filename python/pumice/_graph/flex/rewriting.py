"""Replaces FlexAttention's higher-order operators by the engine's, which hold their functions."""

from __future__ import annotations

import itertools
import operator
import warnings
from typing import Any

import sympy
import torch
from torch._higher_order_ops.flex_attention import flex_attention, flex_attention_backward
from torch.fx import GraphModule, Node
from torch.fx.experimental.symbolic_shapes import statically_known_true

from pumice._graph import operators
from pumice._graph.flex.functions import Function, Functions, UnfusableError
from pumice._graph.flex.operators import FUNCTIONS, SCORE_PARAMETERS, unfused_backward
from pumice._graph.operators import aten, value_of
from pumice._name import NAME

_numbers = itertools.count()


class _Rewrite:
    """Of one node. Until it succeeds, it only adds nodes that nothing uses."""

    def __init__(self, module: GraphModule, node: Node) -> None:
        self.module = module
        self.node = node
        self.copies: dict[Node, Any] = {}  # of the functions' nodes, in the outer graph
        self.functions: dict[str, Function] = {}
        arguments: Any = node.args
        self.query, self.key, self.value = arguments[:3]
        self.block_mask, self.scale, self.options, self.captured, of_mask = arguments[-5:]
        self._read("mask", self.block_mask[-1], SCORE_PARAMETERS - 1, of_mask)

    def forward(self) -> None:
        self._read("score", self.node.args[3], SCORE_PARAMETERS, self.captured)
        call = self._call(torch.ops.pumice.flex_attention.default, value_of(self.node))
        for item in [*self.node.users]:
            # An eager call returns the maxima to a caller that drops them.
            if item.args[1] == 2 and not self.options.get("OUTPUT_MAX"):
                rows = self._add(aten.select.int, (self.query, 3, 0), value_of(self.query)[..., 0])
                item.replace_all_uses_with(self._zeros(value_of(item), rows))
        self.node.replace_all_uses_with(call)

    def backward(self) -> None:
        arguments: Any = self.node.args
        out, logsumexp, grad, logsumexp_grad, score, joint = arguments[3:9]
        self._read("score", score, SCORE_PARAMETERS, self.captured)
        function = self._read("gradient", joint, SCORE_PARAMETERS + 1, self.captured)
        traced = value_of(self.node)[:3]
        batches = value_of(self.query).size(0)
        values = [each.new_empty(batches, *each.shape[1:]) for each in traced]
        call = self._call(
            torch.ops.pumice.flex_attention_backward.default,
            [*values, *map(value_of, function.scatters)],
            *(len(function.scatters), out, logsumexp),
            *(grad or self._zeros(value_of(out), out), logsumexp_grad),
        )
        gradients = [self._item(call, place) for place in range(len(traced))]
        for place, operand in ((1, self.key), (2, self.value)):
            if self._is_shared(operand):
                summed = gradients[place], [0], True
                gradients[place] = self._add(aten.sum.dim_IntList, summed, traced[place])
        for place, scatter in enumerate(function.scatters, len(traced)):
            self.copies[scatter] = self._item(call, place)
        of_captured = [each and self._copy(function, each) for each in function.gradients]

        item: Any
        for item in self.node.users:
            if (place := item.args[1]) < len(traced):
                item.replace_all_uses_with(gradients[place])
                continue
            for inner in item.users:
                if inner.users:
                    inner.replace_all_uses_with(
                        of_captured[inner.args[1]]
                        or self._zeros(value_of(inner), self.captured[inner.args[1]])
                    )

    def _read(self, name: str, attribute: Any, parameters: int, captured: Any) -> Function:
        function = Function(getattr(self.module, attribute.target), parameters)
        placeholders = [*function.module.graph.find_nodes(op="placeholder")]
        self.copies.update(zip(placeholders[parameters:], captured, strict=True))
        self.functions[name] = function
        return function

    def _add(self, target: Any, arguments: Any, value: Any, **options: Any) -> Node:
        node: Node = self.module.graph.call_function(target, arguments, options)
        node.meta = self.node.meta | {"val": value}
        return node

    def _item(self, call: Node, place: int) -> Node:
        return self._add(operator.getitem, (call, place), value_of(call)[place])

    def _zeros(self, value: torch.Tensor, like: Node) -> Node:
        return self._add(aten.full_like.default, (like, 0), value, dtype=value.dtype)

    def _copy(self, function: Function, node: Node) -> Any:
        """Has the outer graph compute one of a function's nodes."""
        if node in self.copies:
            return self.copies[node]
        if node in function.varying:
            raise UnfusableError("a function that works on a whole tensor")
        graph = self.module.graph
        if node.op == "get_attr":
            name = f"_flex_constant{next(_numbers)}"
            self.module.register_buffer(name, getattr(function.module, str(node.target)))
            copy = graph.get_attr(name)
        else:
            copy = graph.node_copy(node, lambda operand: self._copy(function, operand))
        copy.meta = self.node.meta | {"val": value_of(node)}
        self.copies[node] = copy
        return copy

    def _on_device(self, node: Node) -> Node:
        """A function may capture a number in a tensor on the CPU."""
        value, device = value_of(node), value_of(self.query).device
        if value.device == device:
            return node
        return self._add(aten._to_copy.default, (node,), value.to(device), device=device)

    def _source_of(self, symbol: sympy.Symbol) -> Node:
        nodes: list[Node] = [*self.module.graph.nodes]
        for node in nodes[: nodes.index(self.node)]:
            if isinstance(value := value_of(node), torch.SymInt) and value.node.expr == symbol:
                return node
        raise UnfusableError("a function that reads a number out of a tensor")

    def _is_shared(self, operand: Node) -> bool:
        """Whether one batch of keys or values serves all of the queries'."""
        own, batches = (value_of(each).size(0) for each in (operand, self.query))
        return statically_known_true(own == 1) and not statically_known_true(batches == 1)

    def _for_each_batch(self, operand: Node) -> Node:
        if not self._is_shared(operand):
            return operand
        size = batches = value_of(self.query).size(0)
        if isinstance(batches, torch.SymInt):
            size = self._add(aten.sym_size.int, (self.query, 0), batches)
        value = value_of(operand).expand(batches, -1, -1, -1)
        return self._add(aten.expand.default, (operand, [size, -1, -1, -1]), value)

    def _call(self, op: Any, value: Any, *more: Any) -> Node:
        symbols = sorted(set().union(*map(Function.symbols, self.functions.values())), key=str)
        number = next(_numbers)
        arguments = [
            *(self.query, self._for_each_batch(self.key), self._for_each_batch(self.value)),
            *(self.scale, *self.block_mask[2:6], [*self.block_mask[-3:-1]]),
            *(number, [*map(self._source_of, symbols)]),
        ]
        for function in self.functions.values():
            tensors = [self._on_device(self._copy(function, each)) for each in function.tensors]
            arguments += [function.text(symbols), tensors]
        call = self._add(op, (*arguments, *more), value)
        if reason := operators.objection_to_call(op, operators.traced_arguments(call)):
            raise UnfusableError(reason)
        FUNCTIONS[number] = call.meta["flex_functions"] = Functions(self.functions, symbols)
        return call


def rewrite(module: GraphModule) -> None:
    """A node that stays runs by PyTorch's unfused math."""
    calls = [
        node
        for node in module.graph.nodes
        if node.target in (flex_attention, flex_attention_backward)
        and value_of(node.args[0]).device.type == NAME
    ]
    for node in calls:
        is_forward = node.target is flex_attention
        try:
            with module.graph.inserting_before(node):
                replace = _Rewrite.forward if is_forward else _Rewrite.backward
                replace(_Rewrite(module, node))
        except UnfusableError as reason:
            warnings.warn(
                f"FlexAttention will store all of its scores: its kernel cannot take {reason}",
                stacklevel=1,
            )
            node.target = node.target if is_forward else unfused_backward
    if calls:
        module.graph.eliminate_dead_code()
