"""Lowers the quantize and dequantize nodes that PyTorch's export-time quantization leaves.

A layer that reads dequantized operands takes their integers instead. What remains is elementwise,
and so becomes the epilogue of those layers.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Container
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.fx import Graph, Node
from torch.fx.experimental.symbolic_shapes import statically_known_true, sym_eq
from torch.fx.node import map_arg

from pumice._graph import affine
from pumice._graph.affine import Quantized
from pumice._graph.operators import aten, value_of
from pumice._graph.schema import named_arguments
from pumice._graph.splicing import become, trace_before

with contextlib.suppress(ImportError):  # it defines the operators, which a saved program names
    import torch.ao.quantization.fx._decomposed

_QUANTIZERS = ("quantize_per_tensor", "quantize_per_channel")
_DEQUANTIZERS = ("dequantize_per_tensor", "dequantize_per_channel")
_CHOOSERS = ("choose_qparams", "choose_qparams_symmetric")
_BYTES = (torch.int8, torch.uint8)
_RESHAPES = (aten.view.default, aten._unsafe_view.default, aten.expand.default)
_OTHER_VIEWS = (aten.unsqueeze.default, aten.squeeze.dims, aten.select.int, aten.slice.Tensor)
_COPIES = (aten.alias.default, aten.clone.default)


def _name_of(op: Any) -> str | None:
    return op._opname if getattr(op, "namespace", None) == "quantized_decomposed" else None


def is_lowered(op: Any) -> bool:
    return _name_of(op) in (*_QUANTIZERS, *_DEQUANTIZERS, *_CHOOSERS)


def _is_same(first: Any, second: Any) -> bool:
    return statically_known_true(sym_eq(tuple(first), tuple(second)))


def _replace(node: Node, function: Callable[..., Any], *arguments: Any) -> None:
    become(node, trace_before(node, function, *arguments, value_of(node).dtype))


def _without_batch(node: Node) -> Node | None:
    """The matrix that `matmul` has expanded for bmm, if it has."""
    batched = value_of(node)
    while node.target in _RESHAPES:
        node = node.all_input_nodes[0]
        if not _is_same(value_of(node).shape[-2:], batched.shape[1:]):
            return None
        if value_of(node).dim() == 2:
            return node
    return None


class _Rewriter:
    def __init__(self, zeros: Container[Node]) -> None:
        self.zeros = zeros

    def _parse(self, node: Node) -> Quantized:
        """The operands of a quantizer or a dequantizer."""
        arguments = named_arguments(node)
        values, scale, zero_point = [*arguments.values()][:3]
        # A chosen scale is float64 only in name, and not every device has that type.
        if isinstance(scale, Node) and scale.target is aten._to_copy.default:
            source = scale.all_input_nodes[0]
            if (value_of(source).dtype, value_of(scale).dtype) == (torch.float32, torch.float64):
                scale = source
        axis = arguments["axis"] % value_of(values).dim() if "axis" in arguments else None
        is_zero = zero_point is None or zero_point in self.zeros
        return Quantized(values, scale, 0 if is_zero else zero_point, axis)

    def _find(self, node: Node) -> Quantized | None:
        """The bytes from which a node is dequantized, with any views between applied to them."""
        if _name_of(node.target) in _DEQUANTIZERS:
            found = self._parse(node)
            return found if value_of(found.values).dtype in _BYTES else None
        is_permutation = node.target is aten.permute.default
        if not is_permutation and node.target not in (*_RESHAPES, *_OTHER_VIEWS, *_COPIES):
            return None
        source = node.all_input_nodes[0]
        inner = self._find(source)
        if inner is None or not _is_same(*(value_of(n).stride() for n in (inner.values, source))):
            return None
        axis = inner.axis
        if axis is not None and not is_permutation and node.target not in _COPIES:
            return None
        if axis is not None and is_permutation:
            dims = named_arguments(node)["dims"]
            axis = [dim % len(dims) for dim in dims].index(axis)
        with node.graph.inserting_before(node):
            view = node.graph.node_copy(node, lambda n: inner.values if n is source else n)
        with value_of(source).fake_mode:
            view.meta["val"] = view.target(*map_arg(view.args, value_of), **view.kwargs)  # type: ignore[operator]
        return inner._replace(values=view, axis=axis)

    def _operand(self, node: Node, *axes: int) -> Quantized | None:
        """The same, if integer arithmetic can take it: per tensor, or along one of `axes`."""
        found = self._find(node)
        if found is None or found.axis not in (None, *axes):
            return None
        zero_point = value_of(found.zero_point) if isinstance(found.zero_point, Node) else None
        return None if torch.is_tensor(zero_point) and zero_point.is_floating_point() else found

    def _matmul(self, node: Node) -> None:
        *bias, left, right = (each for each in node.args if isinstance(each, Node))
        matrix = _without_batch(right) if node.target is aten.bmm.default else right
        is_plain = all(named_arguments(node).get(name, 1) == 1 for name in ("alpha", "beta"))
        if is_plain and matrix and (weight := self._operand(matrix, 1)):
            x = self._operand(left) or left
            _replace(node, affine.matmul, x, weight, bias[0] if bias else None)

    def _convolution(self, node: Node) -> None:
        given = named_arguments(node)
        images, weight = self._operand(given["input"]), self._operand(given["weight"], 0)
        if images and weight and not given["transposed"]:
            axes = value_of(node).dim() - 2
            lists = (given[name] for name in ("stride", "padding", "dilation"))
            geometry = (*([*each] * (axes // len(each)) for each in lists), given["groups"])
            _replace(node, affine.convolution, images, weight, given["bias"], geometry)

    def rewrite_layer(self, node: Node) -> None:
        if node.target in (aten.mm.default, aten.addmm.default, aten.bmm.default):
            self._matmul(node)
        elif node.target is aten.convolution.default:
            self._convolution(node)
        elif node.target is aten.embedding.default:
            table = self._find(node.all_input_nodes[0])
            if table and table.axis in (None, 0):
                _replace(node, affine.embedding, table, node.args[1])

    def rewrite_elementwise(self, node: Node) -> None:
        if _name_of(node.target) in _DEQUANTIZERS:
            _replace(node, affine.dequantize, self._parse(node))
        elif _name_of(node.target) in _QUANTIZERS:
            bounds = (named_arguments(node)[name] for name in ("quant_min", "quant_max"))
            _replace(node, affine.quantize, self._parse(node), *bounds)


def _rewrite_choice(node: Node) -> None:
    if _name_of(node.target) in _CHOOSERS:
        is_symmetric = _name_of(node.target) == "choose_qparams_symmetric"
        arguments = named_arguments(node).values()
        results = trace_before(node, affine.choose_qparams, *arguments, is_symmetric)
        for item in [*node.users]:
            become(item, results[item.args[1]])


def rewrite(graph: Graph, zeros: Container[Node] = ()) -> None:
    """`zeros` are the zero points that are known to be all 0, which saves a layer some work."""
    if not any(is_lowered(node.target) for node in graph.nodes):
        return
    rewriter = _Rewriter(zeros)
    for step in (_rewrite_choice, rewriter.rewrite_layer, rewriter.rewrite_elementwise):
        for node in [*graph.nodes]:
            step(node)
        graph.eliminate_dead_code()


def _drop_unused_weights(program: ExportedProgram) -> None:
    """A quantized model still holds the floats that its weights were made from."""
    signature = program.graph_signature
    changed = set(signature.buffers_to_mutate.values())
    program._state_dict, program._constants = dict(program.state_dict), dict(program.constants)
    placeholders = program.graph.find_nodes(op="placeholder")
    for node, spec in [*zip(placeholders, signature.input_specs, strict=True)]:
        if spec.target and spec.target not in changed and not node.users:
            program.graph.erase_node(node)
            signature.input_specs.remove(spec)
            program.state_dict.pop(spec.target, None)
            program.constants.pop(spec.target, None)


def rewrite_program(program: ExportedProgram) -> None:
    nodes = [node for node in program.graph.nodes if is_lowered(node.target)]
    if not nodes:
        return
    signature, tensors = program.graph_signature, {**program.constants, **program.state_dict}
    changed = set(signature.buffers_to_mutate.values())
    constants: dict[str, Any] = {
        spec.arg.name: tensors[spec.target]
        for spec in signature.input_specs
        if spec.target in tensors and spec.target not in changed
    }
    zero_points = {node.args[2] for node in nodes}
    known = (each for each in zero_points if isinstance(each, Node) and each.name in constants)
    rewrite(program.graph, {each for each in known if not constants[each.name].any()})
    _drop_unused_weights(program)
