"""Makes one `cat` of the gradients of slices that tile their tensor, as rotary embedding's do.

Autograd puts each into a tensor of zeros, and adds those up.
"""

from __future__ import annotations

from typing import NamedTuple

from torch.fx import Graph, Node
from torch.fx.experimental.symbolic_shapes import statically_known_true, sym_eq

from pumice._graph.operators import aten, value_of
from pumice._graph.schema import named_arguments


class _Part(NamedTuple):
    dim: int
    start: int
    end: int
    values: Node


def _parts(node: object) -> list[_Part] | None:
    """Of a sum whose terms are each zero outside one slice of a fixed size."""
    if not isinstance(node, Node) or node.target not in (
        aten.add.Tensor,
        aten.slice_scatter.default,
    ):
        return None
    given = named_arguments(node)
    if node.target is aten.add.Tensor:
        last = _parts(given["other"]) if given["alpha"] == 1 else None
        first = _parts(given["self"]) if last else None
        return first + last if first and last else None
    whole = given["self"]
    is_zero = whole.target is aten.full.default and named_arguments(whole)["fill_value"] == 0
    dim = given["dim"] % value_of(node).dim()
    bounds, size = (given["start"], given["end"]), value_of(node).size(dim)
    are_fixed = all(isinstance(each, int | None) for each in (*bounds, size))
    if not is_zero or not are_fixed or given["step"] != 1:
        return None
    start, end, _ = slice(*bounds).indices(size)
    return [_Part(dim, start, end, given["src"])]


def _tile(parts: list[_Part], total: Node) -> bool:
    whole, dim = value_of(total), parts[0].dim

    def fits(part: _Part) -> bool:
        values = value_of(part.values)
        sizes = [*whole.shape[:dim], part.end - part.start, *whole.shape[dim + 1 :]]
        is_alike = part.dim == dim and values.dtype == whole.dtype and values.dim() == whole.dim()
        return is_alike and statically_known_true(sym_eq([*values.shape], sizes))

    starts, ends = [part.start for part in parts], [part.end for part in parts]
    return (
        starts == [0, *ends[:-1]]
        and statically_known_true(ends[-1] == whole.size(dim))
        and all(map(fits, parts))
    )


def rewrite(graph: Graph) -> None:
    for node in graph.find_nodes(op="call_function", target=aten.add.Tensor):
        parts = sorted(_parts(node) or [], key=lambda part: part.start)
        if parts and _tile(parts, node):
            node.target, node.kwargs = aten.cat.default, {}
            node.args = ([part.values for part in parts], parts[0].dim)
