"""Splits a linear layer whose two halves gate each other, as in GEGLU and SwiGLU.

The gate then becomes the epilogue of the second half, and the doubled result is never stored.
"""

from __future__ import annotations

from typing import Any, cast

from torch import Tensor
from torch.fx import Graph, Node

from pumice._graph.operators import aten, value_of
from pumice._graph.splicing import trace_before

_PRODUCTS = (aten.mm.default, aten.addmm.default)
_RESHAPES = (aten.view.default, aten._unsafe_view.default)
_GATES = (aten.gelu.default, aten.silu.default, aten.sigmoid.default, aten.relu.default)


def _half_taken(node: Node, width: int) -> int | None:
    """Where the half of the last dimension starts that a slice takes, if it takes one."""
    if node.target is not aten.slice.Tensor or len(node.args) != 4:
        return None
    _, dim, start, end = node.args
    if dim not in (-1, value_of(node).dim() - 1) or not isinstance(end, int):
        return None
    halves = ((0, width // 2), (width // 2, width))
    return start if isinstance(start, int) and (start, min(end, width)) in halves else None


def _gates(gate: Node, other: Node) -> bool:
    if len(gate.users) != 1 or len(other.users) != 1:
        return False
    (activation,), (product,) = gate.users, other.users
    return (
        activation.target in _GATES
        and product.target is aten.mul.Tensor
        and list(activation.users) == [product]
    )


def _half(start: int, end: int, sizes: list[Any], *operands: Tensor) -> Any:
    *bias, rows, weight = operands
    part = aten.slice(weight, 1, start, end)
    if bias:
        return aten.view(aten.addmm(aten.slice(bias[0], 0, start, end), rows, part), sizes)
    return aten.view(aten.mm(rows, part), sizes)


def _split(product: Node) -> bool:
    width = value_of(product).shape[-1]
    if not isinstance(width, int) or width % 2 or product.kwargs:
        return False
    if len(product.args) == 3 and [*value_of(product.all_input_nodes[0]).shape] != [width]:
        return False
    whole, sizes = product, [-1, width]
    if len(product.users) == 1 and (user := next(iter(product.users))).target in _RESHAPES:
        whole, sizes = user, cast(list[Any], user.args[1])
    if len(whole.users) != 2 or sizes[-1:] != [width]:
        return False
    first, second = whole.users
    halves = {_half_taken(each, width): each for each in (first, second)}
    if {*halves} != {0, width // 2} or not (_gates(first, second) or _gates(second, first)):
        return False
    for start in (0, width // 2):
        arguments = start, start + width // 2, [*sizes[:-1], width // 2], *product.args
        halves[start].replace_all_uses_with(trace_before(halves[start], _half, *arguments))
    return True


def rewrite(graph: Graph) -> None:
    products = [node for node in graph.nodes if node.target in _PRODUCTS]
    if sum(map(_split, products)):
        graph.eliminate_dead_code()
