"""Exports sizes that depend on data. The engine finds them by nonzero, nms and item()."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.fx import Graph, Node
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.utils._pytree import tree_leaves

from pumice._graph.operators import aten, value_of
from pumice._graph.partition import symbols_of

Indices = Sequence[Tensor | None]


def _is_mask(index: Tensor | None) -> bool:
    return index is not None and index.dtype in (torch.bool, torch.uint8) and index.dim() > 0


def _by_positions(op: Any, tensor: Tensor, indices: Indices, *rest: Any, **options: Any) -> Any:
    if not any(map(_is_mask, indices)):
        return NotImplemented
    positions: list[Tensor | None] = []
    for index in indices:
        positions += aten.nonzero(index).unbind(1) if _is_mask(index) else [index]
    return op(tensor, positions, *rest, **options)


def index(tensor: Tensor, indices: Indices) -> Any:
    return _by_positions(aten.index.Tensor, tensor, indices)


def index_put(tensor: Tensor, indices: Indices, *rest: Any, **options: Any) -> Any:
    return _by_positions(aten.index_put.default, tensor, indices, *rest, **options)


def _masked_select(tensor: Tensor, mask: Tensor) -> Any:
    values, flags = (each.reshape(-1) for each in torch.broadcast_tensors(tensor, mask))
    return index(values, [flags])


def _masked_scatter(tensor: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    """Ranks count from 1, so that there is something to look up though the source be empty."""
    flags = mask.expand(tensor.shape)
    ranks = flags.reshape(-1).cumsum(0).view(tensor.shape)
    padded = torch.cat([source.new_zeros(1), source.reshape(-1)])
    return torch.where(flags, padded[ranks], tensor)


RULES: dict[Any, Callable[..., Any]] = {
    aten.index.Tensor: index,
    aten.masked_scatter.default: _masked_scatter,
    aten.masked_select.default: _masked_select,
}


def drop_needless_assertions(graph: Graph) -> None:
    """A view at a position that depends on data gets a symbol for its offset in storage, which
    the engine neither knows nor needs. PyTorch 2.11 also asserts what has become a plain True."""
    sources = [n for n in graph.nodes if n.op == "placeholder" or _gives_data(n)]
    known = set().union(*map(symbols_of, sources))
    for node in graph.find_nodes(op="call_function", target=aten._assert_scalar.default):
        if any(value_of(each) is True or symbols_of(each) - known for each in node.all_input_nodes):
            graph.erase_node(node)


def warn_of_least_boxes(graph: Graph) -> None:
    """torchvision tells a plain torch.export so, and the trace may have relied on it."""
    for node in graph.nodes:
        is_nms = str(node.target) == "torchvision.nms.default"
        if is_nms and statically_known_true(value_of(node).shape[0] >= 2):
            warnings.warn(
                "it was traced as if nms keeps at least 2 boxes, so a run with fewer fails; "
                "pumice.export allows any number",
                stacklevel=2,
            )


def _gives_data(node: Node) -> bool:
    is_item = node.target is aten._local_scalar_dense.default
    return is_item or any(map(torch.is_tensor, tree_leaves(value_of(node))))
