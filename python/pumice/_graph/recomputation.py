"""Splits a joint graph into the forward and the backward pass, by PyTorch's min-cut partitioner.

That saves the fewest bytes from which the backward pass can recompute the rest inside its chains.
It assumes Inductor, so this file tells it where the engine differs.
"""

from __future__ import annotations

import operator
from collections.abc import Iterator
from typing import Any

import torch
from functorch.compile import min_cut_rematerialization_partition
from torch._functorch import config
from torch._functorch._aot_autograd.descriptors import InputMutationAOTOutput
from torch.fx import Graph, GraphModule, Node
from torch.utils.checkpoint import CheckpointPolicy

from pumice._graph.layouts import as_traced, base_of
from pumice._graph.operators import (
    COMPILED,
    DESCRIPTORS,
    FILLS,
    aten,
    is_view,
    is_widening_cast,
    value_of,
)
from pumice._graph.partition import is_random, is_tensor, readers_of
from pumice._graph.schema import named_arguments

_EQUALITIES = (aten.eq.Tensor, aten.ne.Tensor)
_PRODUCTS = (
    aten.mm.default,
    aten.bmm.default,
    aten.convolution_backward.default,
    aten._scaled_dot_product_fused_attention_overrideable_backward.default,
)


def _merge_equal_nodes(graph: Graph) -> None:
    """So that a value is saved once. PyTorch's own pass would also merge some random operators."""
    returned = {base_of(each) for each in graph.output_node().all_input_nodes}
    seen: dict[Any, Node] = {}
    for node in graph.nodes:
        descriptor = DESCRIPTORS.get(node.target)
        if descriptor and descriptor.mutates:
            seen.clear()
        if not descriptor or descriptor.mutates or is_random(node) or not is_tensor(node):
            continue
        # A filled tensor takes no memory, until a later plan shares it.
        if node.target not in FILLS or value_of(node).dim() == 0:
            marks = map(node.meta.get, ("recompute", "ac_graph_id", "partitioner_tag"))
            # As text, 0 differs from 0.0, -0.0 and False.
            twin = seen.setdefault((node.target, repr((node.args, node.kwargs)), *marks), node)
            if twin is not node and base_of(node) not in returned:
                node.replace_all_uses_with(twin)
                graph.erase_node(node)


def _read_signs_from_results(graph: Graph) -> None:
    """Leaky ReLU keeps each sign, and the next layer saves its result anyway."""
    returned = {base_of(each) for each in graph.output_node().all_input_nodes}
    for node in graph.find_nodes(op="call_function", target=aten.leaky_relu_backward.default):
        _, operand, slope, _ = node.args
        if not isinstance(operand, Node) or not isinstance(slope, float | int) or slope < 0:
            continue
        for user in operand.users:
            is_its_call = user.target is aten.leaky_relu.default and user not in returned
            if is_its_call and named_arguments(user)["negative_slope"] == slope and user < node:
                node.update_arg(1, user)
                break


def _changed_inputs(graph: Graph) -> list[Node]:
    """Those that the graph changes. Where its caller makes the change, any input may be one."""
    outputs = graph.output_node().meta.get("desc", ())
    if any(isinstance(each, InputMutationAOTOutput) for each in outputs):
        return [*graph.find_nodes(op="placeholder")]
    copies = graph.find_nodes(op="call_function", target=aten.copy_.default)
    return [base_of(each.all_input_nodes[0]) for each in copies]


def _unfit_to_recompute(graph: Graph) -> Iterator[Node]:
    for node in graph.nodes:
        if isinstance(node.target, torch._ops.OpOverload) and node.target not in COMPILED:
            yield node
        # A chain rounds less than memory does, so a value need not equal its recomputed self.
        # The gradient of a maximum would then find no element.
        if node.target in _EQUALITIES:
            operands = map(base_of, node.all_input_nodes)
            yield from (each for each in operands if value_of(each).is_floating_point())
    for changed in _changed_inputs(graph):
        yield from readers_of(changed)
    # A caller may change an input between the passes, unless the gradient itself needs it.
    for given in graph.find_nodes(op="placeholder"):
        readers = [*readers_of(given)]
        if not any(map(_is_backward, readers)):
            yield from readers


def _mark(graph: Graph) -> None:
    for node in _unfit_to_recompute(graph):
        if node.op == "call_function" and is_tensor(node) and not is_view(node):
            node.meta.setdefault("recompute", CheckpointPolicy.MUST_SAVE)
    for node in graph.nodes:
        # Checkpointing keeps random results: PyTorch can redraw them only on its own devices.
        if is_random(node):
            for each in (node, *(user for user in node.users if user.target is operator.getitem)):
                each.meta["recompute"] = CheckpointPolicy.MUST_SAVE
        # PyTorch would save it, as its reader cannot fuse it. One more copy saves half or more.
        elif _only_enlarges(node) and any(map(_is_backward_product, readers_of(node))):
            node.meta.setdefault("recompute", CheckpointPolicy.MUST_RECOMPUTE)


def _only_enlarges(node: Node) -> bool:
    """As a cast to float32 does, and the repetition of key heads."""
    if node.target is aten.clone.default:
        return 0 in as_traced(value_of(node.all_input_nodes[0]).stride())
    return is_widening_cast(node)


def _is_backward(node: Node) -> bool:
    return node.meta.get("partitioner_tag") == "is_backward"


def _is_backward_product(node: Node) -> bool:
    return node.target in _PRODUCTS and _is_backward(node)


def split_passes(joint: GraphModule, inputs: Any, **options: Any) -> Any:
    # The partitioner does not know that this is a view.
    for node in joint.graph.find_nodes(op="call_function", target=aten._unsafe_view.default):
        node.target = aten.view.default
    _merge_equal_nodes(joint.graph)
    _read_signs_from_results(joint.graph)
    _mark(joint.graph)
    # A saved view would be made by a call on the host, and might be a copy in the engine's layout.
    with config.patch(cse=False, recompute_views=True):
        return min_cut_rematerialization_partition(joint, inputs, **options)
