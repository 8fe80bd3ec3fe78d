"""Partitions a traced graph into subgraphs for the engine, and nodes that run eagerly between them.

Views and arithmetic on sizes are "free" nodes, which belong to neither: each user recomputes them.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

import sympy
import torch
from torch.fx import Graph, Node
from torch.utils._pytree import tree_leaves

from pumice._graph import layouts, operators
from pumice._graph.operators import COMPILED, aten, value_of
from pumice._graph.schema import SYMBOLIC
from pumice._name import NAME
from pumice._vulkan.devices import get_device_properties

# These add in any order. In deterministic mode their eager kernels sort, warn or raise.
_ATOMIC = (
    aten.embedding_dense_backward.default,
    aten.grid_sampler_2d_backward.default,
    aten.grid_sampler_3d_backward.default,
    aten.index_add.default,
)
# These only move bits, whatever the dtype.
_COPIES = (aten.cat.default, aten.clone.default, *operators.FILLS)


@dataclass(eq=False)
class Subgraph:
    device: torch.device
    nodes: list[Node] = field(default_factory=list)


def symbols_of(node: Node) -> set[sympy.Symbol]:
    """The symbols in a node's sizes, or in its value. The engine's graphs hold no strides."""
    return {
        symbol
        for leaf in tree_leaves(value_of(node))
        for size in (leaf.shape if isinstance(leaf, torch.Tensor) else [leaf])
        if isinstance(size, SYMBOLIC)
        for symbol in size.node.expr.free_symbols
    }


def _used_results(node: Node) -> list[Any]:
    value = value_of(node)
    return [*map(value_of, node.users)] if isinstance(value, list | tuple) else [value]


def is_tensor(node: Node) -> bool:
    return isinstance(value_of(node), torch.Tensor)


def ancestors(node: Node, looks_through: Callable[[Node], bool]) -> Iterator[Node]:
    """Each once. A chain of nodes may be longer than Python's stack is deep."""
    seen, unvisited = set(), [node]
    while unvisited:
        for operand in unvisited.pop().all_input_nodes:
            if operand not in seen:
                seen.add(operand)
                yield operand
                if looks_through(operand):
                    unvisited.append(operand)


def readers_of(node: Node) -> Iterator[Node]:
    """Of the node or of its views."""
    for user in node.users:
        yield from readers_of(user) if operators.is_view(user) else [user]


def _lacks_float64_for(node: Node, tensors: list[torch.Tensor]) -> bool:
    """Flux finds its positions so. In a plan, those few nodes would make all of it run eagerly."""
    only_moves = node.target in _COPIES or operators.is_view(node)
    needing = [torch.complex128] if only_moves else [torch.complex128, torch.float64]
    return any(
        each.dtype in needing and not get_device_properties(each.device).float64 for each in tensors
    )


def _is_update(node: Node) -> bool:
    is_write = node.target in COMPILED and operators.mutated_argument(node)
    return bool(is_write) and len(node.all_input_nodes) == 2


def _stores_a_scatter(node: Node) -> bool:
    if not _is_update(node):
        return False
    source = node.all_input_nodes[-1].target
    return source in COMPILED and operators.DESCRIPTORS[source].changes_part


class Partition:
    def __init__(self, graph: Graph, cuts: Collection[Node] = ()) -> None:
        """Each of `cuts` starts a new subgraph."""
        self.steps: list[Node | Subgraph] = []
        self.subgraphs: dict[Node, Subgraph] = {}
        self.free: set[Node] = set()
        # The node that gives each symbol its value: as itself, or as the size of a dimension.
        self.sources: dict[sympy.Symbol, tuple[Node, int | None]] = {}
        self._kept_eager = layouts.needing_their_storage(graph)
        self._open: Subgraph | None = None
        self._has_mutated = False
        self._unplaced = set(graph.nodes)
        self._updates = [*filter(_is_update if cuts else _stores_a_scatter, graph.nodes)]
        for node in graph.nodes:
            if node in cuts:
                self._close()
            if node in self._unplaced:
                self._place(node)
                self._unplaced.remove(node)

    def _device_for(self, node: Node) -> torch.device | None:
        """The device on which the engine can run a node, or None if the node must run eagerly."""
        if node.target not in COMPILED or "val" not in node.meta or node in self._kept_eager:
            return None
        if node.target in _ATOMIC and torch.are_deterministic_algorithms_enabled():
            return None
        values = [*map(value_of, node.all_input_nodes), *_used_results(node)]
        tensors = [value for value in values if isinstance(value, torch.Tensor)]
        devices = {tensor.device for tensor in tensors}
        is_taken = (
            [device.type for device in devices] == [NAME]
            and all(isinstance(each, torch.Tensor | None) for each in _used_results(node))
            and value_of(node) is not None
            and all("val" in each.meta for each in node.all_input_nodes)
            and not any(map(operators.objection_to_tensor, tensors))
            and not _lacks_float64_for(node, tensors)
            and not operators.objection_to_call(node.target, operators.traced_arguments(node))
            and all(
                symbols_of(each) <= self.sources.keys() for each in (node, *node.all_input_nodes)
            )
        )
        if mutated := operators.mutated_argument(node):
            # A plan is given a copy of a lazy conjugate.
            is_taken &= mutated.op == "placeholder" and not value_of(mutated).is_conj()
        return devices.pop() if is_taken else None

    def bases(self, node: Node, through_sizes: bool = True) -> Iterator[Node]:
        """The nodes that this one depends on, looking through free nodes."""
        for operand in ancestors(
            node, lambda each: each in self.free and (through_sizes or is_tensor(each))
        ):
            if operand not in self.free:
                yield operand

    def _place(self, node: Node) -> None:
        device = self._device_for(node)
        if node.target is operator.getitem and node.args[0] in self.subgraphs:
            self._place_item(node)
        elif self._is_arithmetic(node) or (device and operators.is_view(node)):
            self.free.add(node)
        elif device:
            if self._open and self._open.device != device:
                self._close()
            self._open = self._open or Subgraph(device)
            self._add(node, self._open)
        else:
            self._place_eager(node)

    def _add(self, node: Node, subgraph: Subgraph) -> None:
        self.subgraphs[node] = subgraph
        subgraph.nodes.append(node)
        if mutated := operators.mutated_argument(node):
            self._has_mutated = True
            node.replace_all_uses_with(mutated)

    def _place_item(self, node: Node) -> None:
        if value_of(node) is None:
            node.replace_all_uses_with(None)  # type: ignore[arg-type]
            return
        self.subgraphs[node] = self.subgraphs[node.all_input_nodes[0]]
        self.subgraphs[node].nodes.append(node)

    def _is_arithmetic(self, node: Node) -> bool:
        return (
            node.op == "call_function"
            and isinstance(value_of(node), SYMBOLIC)
            and symbols_of(node) <= self.sources.keys()
            and not node.is_impure()
        )

    def _place_eager(self, node: Node) -> None:
        """An eager node goes ahead of the open subgraph if it can, so that this may still grow."""
        # Random numbers are drawn in eager mode's order, so that they are the same ones.
        is_ordered = self._has_mutated or node.is_impure() or is_random(node)
        must_wait = is_ordered and node.op != "placeholder"
        if must_wait or any(self.subgraphs.get(base) is self._open for base in self.bases(node)):
            self._close()
        self.steps.append(node)
        value = value_of(node)
        sizes = (
            enumerate(value.shape)
            if isinstance(value, torch.Tensor) and not value.is_nested
            else [(None, value)]
        )
        for dim, size in sizes:
            if isinstance(size, torch.SymInt) and size.node.expr.is_Symbol:
                self.sources.setdefault(size.node.expr, (node, dim))

    def _take_updates(self, subgraph: Subgraph) -> None:
        """Inputs are written at a graph's end, but a scatter is in place only within one plan.
        Nor should each batch norm's new statistics have to cross a cut."""
        for update in self._updates:
            changed, source = update.all_input_nodes
            if (
                update in self._unplaced
                and self.subgraphs.get(source) is subgraph
                and self._unplaced & {*readers_of(changed), *readers_of(source)} == {update}
                and self._device_for(update) == subgraph.device
            ):
                self._add(update, subgraph)
                self._unplaced.remove(update)

    def _close(self) -> None:
        if self._open:
            self._take_updates(self._open)
            self.steps.append(self._open)
        self._open = None
        self._has_mutated = False


def is_random(node: Node) -> bool:
    return torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())
