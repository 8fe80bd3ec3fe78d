"""Finds where to cut a pass of training into several plans, so that it needs less memory.

A plan holds its inputs, its outputs and its arena from start to end. In one plan the backward pass
would hold every saved tensor beside every gradient. Between two plans, whatever is dead is freed.
"""

from __future__ import annotations

import bisect
import itertools
import math
import operator
from typing import NamedTuple

import torch
from torch.fx import Graph, Node

from pumice._graph.layouts import as_traced, base_of
from pumice._graph.operators import FILLS, aten, value_of
from pumice._graph.partition import is_tensor, readers_of

# A plan may need this much more than freeing each tensor after its last use would. Each cut costs a
# call on the host, and may split a chain.
_SPARE_SHARE = 1 / 32
_MIN_SPARE_BYTES = 16 << 20

# No chain fuses into the start of these, so a cut before one parts little that belongs together.
_BOUNDARIES = (
    aten.addmm.default,
    aten.bmm.default,
    aten.convolution.default,
    aten.convolution_backward.default,
    aten.mm.default,
)


class _Lifetime(NamedTuple):
    """In places of the graph's nodes. An input is made at -1, and an output is never dead."""

    first: int
    last: int
    size: int


def _is_chain(node: Node) -> bool:
    is_cast = node.target is aten._to_copy.default
    return is_cast or torch.Tag.pointwise in getattr(node.target, "tags", ())


def _takes_memory(node: Node) -> bool:
    """Roughly: what only passes from one elementwise operator to another is fused away."""
    if node.op == "placeholder":
        return not node.name.startswith("primals")  # which their owner keeps anyway
    if node.op != "call_function" or node.target in FILLS or base_of(node) is not node:
        return False
    return not _is_chain(node) or not all(map(_is_chain, readers_of(node)))


def _lifetimes(places: dict[Node, int]) -> list[_Lifetime]:
    lifetimes = []
    for node in places:
        if is_tensor(node) and _takes_memory(node):
            maker = node.all_input_nodes[0] if node.target is operator.getitem else node
            first = -1 if node.op == "placeholder" else places[maker]
            last = max(map(places.__getitem__, readers_of(node)), default=first)
            count = math.prod(size or 0 for size in as_traced(value_of(node).shape))
            lifetimes.append(_Lifetime(first, last, count * value_of(node).itemsize))
    return lifetimes


def _largest_live_set(lifetimes: list[_Lifetime]) -> int:
    births = ((each.first, each.size) for each in lifetimes)
    deaths = ((each.last + 1, -each.size) for each in lifetimes)
    return max(itertools.accumulate((size for _, size in sorted([*births, *deaths])), initial=0))


def _needed_by_plan(lifetimes: list[_Lifetime], start: int, end: int) -> int:
    alive = [each for each in lifetimes if each.first < end and each.last >= start]
    arena = [each for each in alive if each.first >= start and each.last < end]
    held = sum(each.size for each in alive) - sum(each.size for each in arena)
    return held + _largest_live_set(arena)


def find_cuts(graph: Graph) -> set[Node]:
    """The nodes that each start a plan. Each plan is as long as the spare memory allows."""
    nodes = [*graph.nodes]
    lifetimes = _lifetimes({node: place for place, node in enumerate(nodes)})
    least = _largest_live_set(lifetimes)
    allowed = least + max(least * _SPARE_SHARE, _MIN_SPARE_BYTES)
    ends = [place for place, node in enumerate(nodes) if node.target in _BOUNDARIES]
    output = len(nodes) - 1
    cuts = [0]
    while ends and _needed_by_plan(lifetimes, cuts[-1], output) > allowed:
        fitting = bisect.bisect(
            ends, allowed, key=lambda end: _needed_by_plan(lifetimes, cuts[-1], end)
        )
        taken = max(fitting, 1)
        cuts.append(ends[taken - 1])
        del ends[:taken]
    return {nodes[place] for place in cuts[1:]}
