"""Finds the nodes of a lowered graph that read a parameter as a layer, a table or experts."""

from __future__ import annotations

import enum
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.fx import Graph, Node
from torch.fx.experimental.symbolic_shapes import statically_known_true, sym_eq

from pumice._graph.operators import aten, value_of
from pumice._graph.schema import SYMBOLIC, named_arguments

_DTYPES = (torch.float32, torch.float16, torch.bfloat16)
_MIN_SIDE = 8  # a thinner matrix saves next to nothing
_COPIES = (aten.alias.default, aten.clone.default, aten._to_copy.default)
_RESHAPES = (aten.view.default, aten._unsafe_view.default, aten.expand.default)
_OTHER_VIEWS = (
    aten.permute.default,
    aten.select.int,
    aten.slice.Tensor,
    aten.squeeze.dim,
    aten.squeeze.dims,
    aten.unsqueeze.default,
)
_GROUPED = (aten._grouped_mm.default, torch.ops.pumice.grouped_mm.default)
# The names of each product's two factors.
FACTORS: dict[Any, tuple[str, str]] = {
    aten.mm.default: ("self", "mat2"),
    aten.bmm.default: ("self", "mat2"),
    aten.addmm.default: ("mat1", "mat2"),
    aten.baddbmm.default: ("batch1", "batch2"),
    **dict.fromkeys(_GROUPED, ("self", "mat2")),
}


class Kind(enum.Enum):
    LINEAR = enum.auto()
    TABLE = enum.auto()
    GROUPED = enum.auto()
    GATHERED = enum.auto()


@dataclass
class Layer:
    node: Node
    kind: Kind
    matrix: Tensor  # [n, k] or [experts, n, k]: a view of the parameter
    path: list[Node]  # from the parameter's placeholder to the node's operand
    input: Node  # for a table, the indices
    choice: Node | None = None  # the experts' offsets or indices
    is_left: bool = False  # whether the weight is the left factor


def are_equal(first: Sequence[Any], second: Sequence[Any]) -> bool:
    """Without a guard on any dynamic size."""
    return statically_known_true(sym_eq(tuple(first), tuple(second)))


def _path_to(operand: Node, parameters: Mapping[Node, Tensor]) -> list[Node] | None:
    path = [operand]
    while path[0].target in (*_COPIES, *_RESHAPES, *_OTHER_VIEWS, aten.index.Tensor):
        path.insert(0, path[0].all_input_nodes[0])
    is_float = all(getattr(value_of(node), "dtype", None) in _DTYPES for node in path)
    return path if path[0] in parameters and is_float else None


def _follow(path: list[Node], tensor: Tensor) -> tuple[Tensor, Node | None] | None:
    """What the path makes of the parameter, less any casts. If it gathers matrices, this is their
    table instead, and the indices. A batch of one matrix has a size of 1."""
    indices = None
    for node in path[1:]:
        sizes, has_dynamic_sizes = value_of(node).shape, len(node.all_input_nodes) > 1
        is_transpose = node.target is aten.permute.default and node.args[1] == [0, 2, 1]
        if node.target in _COPIES:
            continue
        if node.target is aten.index.Tensor:
            chosen = named_arguments(node)["indices"]
            if indices or tensor.dim() != 3 or len(chosen) != 1 or value_of(chosen[0]).dim() != 1:
                return None
            indices = chosen[0]
        elif (
            node.target in _RESHAPES and len(sizes) > 2 and are_equal(sizes[-2:], tensor.shape[-2:])
        ):
            if indices is None and tensor.shape[:-2].numel() == 1:
                tensor = tensor.view([1] * (len(sizes) - 2) + [*tensor.shape[-2:]])
            elif not are_equal(sizes, value_of(node.all_input_nodes[0]).shape):
                return None
        elif has_dynamic_sizes or (indices and not is_transpose):
            return None
        else:
            try:
                view: Any = node.target
                tensor = view(tensor, *node.args[1:], **node.kwargs)
            except RuntimeError:  # a reshape that needed the copy before it
                return None
    return tensor, indices


def _as_layer(
    node: Node, weight: Node, other: Node, parameters: Mapping[Node, Tensor], is_left: bool = False
) -> Layer | None:
    path = _path_to(weight, parameters)
    followed = path and _follow(path, parameters[path[0]].detach())
    if not path or not followed:
        return None
    (tensor, choice), arguments = followed, named_arguments(node)
    if tensor.numel() == 0 or min(tensor.shape[-2:]) < _MIN_SIDE:
        return None
    if node.target is aten.embedding.default:
        return Layer(node, Kind.TABLE, tensor, path, other) if choice is None else None
    if arguments.get("alpha", 1) != 1 or arguments.get("beta", 1) != 1:
        return None
    matrix, given = tensor if is_left else tensor.mT, value_of(other)
    if node.target in _GROUPED:
        fits = not (is_left or choice or arguments.get("bias")) and given.dim() < matrix.dim()
        return Layer(node, Kind.GROUPED, matrix, path, other, arguments["offs"]) if fits else None
    if choice:
        fits = statically_known_true(given.shape[2 if is_left else 1] == 1)
        return Layer(node, Kind.GATHERED, matrix, path, other, choice, is_left) if fits else None
    if matrix.dim() == 3 and len(matrix) > 1:
        return None
    return Layer(node, Kind.LINEAR, matrix.squeeze(0), path, other, None, is_left)


def find(graph: Graph, parameters: Mapping[Node, Tensor]) -> list[Layer]:
    layers = []
    for node in graph.nodes:
        if node.target is aten.embedding.default:
            arguments = named_arguments(node)
            layers.append(_as_layer(node, arguments["weight"], arguments["indices"], parameters))
        elif node.target in FACTORS:
            left, right = map(named_arguments(node).__getitem__, FACTORS[node.target])
            layers.append(
                _as_layer(node, right, left, parameters)
                or _as_layer(node, left, right, parameters, is_left=True)
            )
    return [layer for layer in layers if layer]


def find_routers(graph: Graph) -> set[Node]:
    """The products whose results a top-k ranks, as when it chooses experts."""
    ranked: set[Node] = set()
    for node in reversed(graph.nodes):
        if node.target is aten.topk.default or (node in ranked and node.target not in FACTORS):
            ranked.update(node.all_input_nodes)
    return {node for node in ranked if node.target in FACTORS}


def find_factors(graph: Graph, stored: Collection[Node]) -> set[Node]:
    """The stored tensors of which a product's factor is made, in whatever way."""
    sources = {node: {node} for node in stored}
    found: set[Node] = set()
    for node in graph.nodes:
        operands = [n for n in node.all_input_nodes if not isinstance(value_of(n), SYMBOLIC)]
        if node.target in FACTORS:
            for factor in map(named_arguments(node).__getitem__, FACTORS[node.target]):
                found.update(sources.get(factor, ()))
        elif node.target is aten.index.Tensor and value_of(operands[0]).dim() == 3:
            sources[node] = sources.get(operands[0], set())
        elif node.op == "call_function" and all(each in sources for each in operands):
            sources[node] = set().union(*map(sources.__getitem__, operands))
    return found
