"""Packs the weights of a lowered program's linear layers, and makes it read them in place."""

from __future__ import annotations

import itertools
import math
import warnings
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, InputSpec, TensorArgument
from torch.fx import Node
from torch.fx.node import map_arg

from pumice._graph import linear_layers, state
from pumice._graph.linear_layers import Kind, Layer, are_equal
from pumice._graph.operators import aten, value_of
from pumice._graph.schema import named_arguments
from pumice._quantized import quantizers

_MOST_NAMES = 4  # in a warning


class _Replacer:
    """Puts calls of the quantized operators before a layer's node."""

    def __init__(self, layer: Layer) -> None:
        self.layer, self.node = layer, layer.node

    def call(self, op: Any, *arguments: Any, **options: Any) -> Node:
        with self.node.graph.inserting_before(self.node):
            made = self.node.graph.call_function(op, arguments, options)
        with value_of(self.node).fake_mode:
            made.meta["val"] = op(*map_arg(arguments, value_of), **options)
        made.meta["nn_module_stack"] = self.node.meta.get("nn_module_stack", {})
        return made

    def dense(self, tensor: Node) -> Node:
        """A clone costs the engine nothing, and PyTorch needs it before a view."""
        return self.call(aten.clone.default, tensor, memory_format=torch.contiguous_format)

    def leading_sizes(self, tensor: Node, count: int) -> list[Any]:
        return [
            size if isinstance(size, int) else self.call(aten.sym_size.int, tensor, dim)
            for dim, size in enumerate(value_of(tensor).shape[:count])
        ]

    def transposed(self, tensor: Node) -> Node:
        *batch, rows, columns = range(value_of(tensor).dim())
        return self.call(aten.permute.default, tensor, [*batch, columns, rows])

    def result(self, weight: Sequence[Any]) -> Node:
        return self.look_up(weight) if self.layer.kind is Kind.TABLE else self.multiply(weight)

    def look_up(self, weight: Sequence[Any]) -> Node:
        indices, dtype = self.layer.input, value_of(self.node).dtype
        flat = self.call(aten.view.default, self.dense(indices), [-1])
        rows = self.call(torch.ops.pumice.quantized_embedding.default, flat, *weight, dtype)
        sizes = self.leading_sizes(indices, value_of(indices).dim())
        return self.call(aten.view.default, rows, [*sizes, self.layer.matrix.shape[1]])

    def multiply(self, weight: Sequence[Any]) -> Node:
        layer, ops = self.layer, torch.ops.pumice
        *_, n, k = layer.matrix.shape
        given = self.transposed(layer.input) if layer.is_left else layer.input
        is_batched = value_of(given).dim() == 3
        rows = self.call(aten.view.default, self.dense(given), [-1, k]) if is_batched else given
        arguments = named_arguments(self.node)
        addend = arguments["self"] if "beta" in arguments else None
        if layer.kind is Kind.GROUPED:
            out = self.call(ops.quantized_grouped_mm.default, rows, *weight, layer.choice)
        elif layer.kind is Kind.GATHERED:
            out = self.call(ops.quantized_gathered_mm.default, rows, *weight, layer.choice)
        elif addend and not layer.is_left and are_equal(value_of(addend).shape, [n]):
            out, addend = self.call(ops.quantized_mm.default, rows, *weight, addend), None
        else:
            out = self.call(ops.quantized_mm.default, rows, *weight, None)
        if is_batched:
            out = self.call(aten.view.default, out, [*self.leading_sizes(given, 2), n])
        if layer.is_left:
            out = self.dense(self.transposed(out))
        return self.call(aten.add.Tensor, out, addend) if addend else out


def _stored(program: ExportedProgram, kinds: Iterable[InputKind]) -> dict[Node, str]:
    placeholders = {node.name: node for node in program.graph.find_nodes(op="placeholder")}
    specs = program.graph_signature.input_specs
    return {placeholders[s.arg.name]: s.target for s in specs if s.kind in kinds and s.target}


def _add_buffer(program: ExportedProgram, beside: Node, name: str, tensor: Tensor) -> Node:
    """It follows the parameters, where PyTorch expects a buffer."""
    numbered = (f"{name}_{number}" for number in itertools.count(2))
    names = itertools.chain([name], numbered)
    name = next(n for n in names if n not in program.state_dict and n not in program.constants)
    last = [*_stored(program, [InputKind.PARAMETER])][-1]
    with program.graph.inserting_after(last):
        node: Node = program.graph.placeholder(f"b_{name}")
    node.target = node.name
    node.meta["val"] = value_of(beside).fake_mode.from_tensor(tensor, static_shapes=True)
    specs = program.graph_signature.input_specs
    place = [spec.arg.name for spec in specs].index(last.name) + 1
    specs.insert(place, InputSpec(InputKind.BUFFER, TensorArgument(node.name), name, True))
    program.state_dict[name] = tensor
    return node


def _replace(
    program: ExportedProgram, layers: Sequence[Layer], name: str, format: str
) -> dict[Node, Node]:
    """The layers share one matrix. Gives the node that stands for each one's."""
    packed, parameter = quantizers.quantize(layers[0].matrix, format), layers[0].path[0]
    data = _add_buffer(program, parameter, f"{name}_{format}", packed.data)
    scales = [_add_buffer(program, parameter, f"{name}_scales", each) for each in packed.scales]
    weight = data, scales, *packed[2:]
    return {layer.node: _Replacer(layer).result(weight) for layer in layers}


def _warn(names: Iterable[str], what: str) -> None:
    names = [*dict.fromkeys(names)]
    rest = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
    if names:
        warnings.warn(f"{what}: {', '.join(names[:_MOST_NAMES])}{rest}", stacklevel=6)


def quantize(program: ExportedProgram, bits: int) -> None:
    program._state_dict = dict(program.state_dict)
    graph, names = program.graph, _stored(program, [InputKind.PARAMETER])
    parameters = {node: program.state_dict[name] for node, name in names.items()}
    stored = _stored(program, [InputKind.PARAMETER, InputKind.BUFFER, InputKind.CONSTANT_TENSOR])
    factors = linear_layers.find_factors(graph, stored)
    layers = linear_layers.find(graph, parameters)

    # A parameter that something else reads has to stay, so packing it would only add to the file.
    owners = {node: state.identity(weight) for node, weight in parameters.items()}
    owners |= {node: owners[layer.path[0]] for layer in layers for node in layer.path}
    readers = {*owners, *(layer.node for layer in layers)}
    kept = {owner for node, owner in owners.items() if not readers.issuperset(node.users)}
    sharing = defaultdict(list)
    for layer in layers:
        if owners[layer.path[0]] not in kept:
            sharing[state.identity(layer.matrix)].append(layer)

    routers, widened = linear_layers.find_routers(graph), defaultdict(list)
    results: dict[Node, Node] = {}
    for group in sharing.values():
        matrix, name = group[0].matrix, names[group[0].path[0]]
        if not math.isfinite(quantizers.peak_of(matrix)):
            raise ValueError(f"cannot quantize {name}, which holds NaN or an infinity")
        is_delicate = any(each.kind is Kind.TABLE or each.node in routers for each in group)
        width = 8 if is_delicate else bits
        if width == 4 and (objection := quantizers.objection_to_4_bits(matrix)):
            width = 8
            widened[objection].append(name)
        results |= _replace(program, group, name, quantizers.format_for(matrix, width))
    # Only now, since one layer's result may be another's input.
    with program.graph_module._set_replace_hook(program.graph_signature.get_replace_hook()):
        for old, new in results.items():
            old.replace_all_uses_with(new)

    graph.eliminate_dead_code()
    packed = {owners[group[0].path[0]] for group in sharing.values()}
    unused = [node for node in parameters if owners[node] in packed and not node.users]
    dropped = {node.name for node in unused}
    signature = program.graph_signature
    signature.input_specs = [spec for spec in signature.input_specs if spec.arg.name not in dropped]
    for node in unused:
        graph.erase_node(node)
        del program.state_dict[names[node]]

    for objection, some in widened.items():
        _warn(some, f"these weights are stored in int8, because {objection}")
    left = [n for n, weight in parameters.items() if n in factors and n.users and weight.dim() > 1]
    _warn(
        map(names.__getitem__, left),
        "these weights are not quantized, being very thin or not just a layer's matrix",
    )
    if not sharing and not left:
        warnings.warn("the model has no linear layer or embedding to quantize", stacklevel=5)
