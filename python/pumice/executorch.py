"""The ExecuTorch delegate. Importing this also adds the back end to ExecuTorch's Python runtime."""

from __future__ import annotations

import ctypes
import io
import operator
from collections import Counter
from pathlib import Path
from typing import Any

import torch
from executorch.exir.backend.backend_details import BackendDetails, PreprocessResult
from executorch.exir.backend.partitioner import DelegationSpec, Partitioner, PartitionResult
from executorch.exir.backend.utils import tag_constant_data
from torch._export.verifier import Verifier
from torch.export import ExportedProgram
from torch.fx import Node
from torch.fx.passes.infra.partitioner import CapabilityBasedPartitioner
from torch.fx.passes.operator_support import create_op_support
from torch.utils._pytree import tree_leaves, tree_structure

from pumice._graph import decompositions, dynamic_sizes, lowering, operators, quantized_decomposed
from pumice._graph.operators import COMPILED, EXPORTED, KEPT_WHOLE, aten
from pumice._graph.schema import SYMBOLIC

__all__ = ["PumicePartitioner"]

_EQUIVALENTS = {
    "aten::view_copy": aten.reshape.default,
    "dim_order_ops::_to_dim_order_copy": aten._to_copy.default,
    "dim_order_ops::_clone_dim_order": aten.clone.default,
    "dim_order_ops::_empty_dim_order": aten.empty.memory_format,
}
# ExecuTorch has no way to seed a delegate, so it draws random numbers itself.
_SHARED = (EXPORTED & COMPILED) - {aten.multinomial.default}
_TAKEN = {*_SHARED, *decompositions.REWRITTEN, *_EQUIVALENTS.values()}


def _aten_operator(node: Node) -> Any:
    """The edge dialect wraps ATen's operators, makes views copy, and spells layouts its own way."""
    op = getattr(node.target, "_op", None)
    if not isinstance(op, torch._ops.OpOverload):
        return node.target
    if op._schema.name in _EQUIVALENTS or torch.Tag.view_copy not in op.tags:
        return _EQUIVALENTS.get(op._schema.name, op)
    view = getattr(aten, op._opname.removesuffix("_copy"))
    return getattr(view, op._overloadname, None) or view.default


def _is_supported(_: Any, node: Node) -> bool:
    if node.op != "call_function":
        return False
    if node.target is operator.getitem:
        return _is_supported(_, node.all_input_nodes[0])
    if isinstance(node.meta.get("val"), SYMBOLIC):
        return not node.meta.get("unbacked_bindings")
    op = _aten_operator(node)
    values = tree_leaves([each.meta.get("val") for each in (node, *node.all_input_nodes)])
    return (
        (op in _TAKEN or quantized_decomposed.is_lowered(op))
        and not any(operators.objection_to_tensor(x) for x in values if torch.is_tensor(x))
        and not operators.objection_to_call(
            op, operators.traced_arguments(node), may_decompose=True
        )
    )


def _refuse_shaders(program: ExportedProgram) -> None:
    """ExecuTorch's runtime loads a delegate with no word from its caller."""
    shaders = (torch.ops.pumice.shader.default, torch.ops.pumice.shader_.default)
    if any(_aten_operator(node) in shaders for node in program.graph.nodes):
        raise NotImplementedError(
            "a .pte file cannot carry a kernel from torch.vulkan.compile_shader; use pumice.export"
        )


def _tag_state(program: ExportedProgram) -> None:
    """A delegate owns a changed buffer that nothing else sees. ExecuTorch keeps any other, and
    passes it in and out at each run."""
    signature = program.graph_signature
    nodes = {node.name: node for node in program.graph.nodes}
    inputs = {buffer: nodes[name] for name, buffer in signature.inputs_to_buffers.items()}
    outputs = Counter(spec.arg.name for spec in signature.output_specs)
    for name, buffer in signature.buffers_to_mutate.items():
        old, new = inputs[buffer], nodes[name]
        users = [new, *old.users, *(user for user in new.users if user.op != "output")]
        tags = {user.meta.get("delegation_tag") for user in users}
        is_private = new.op != "placeholder" and outputs[name] == 1
        if old.users and is_private and len(tags) == 1 and None not in tags:
            old.meta["delegation_tag"] = tags.pop()


class PumiceBackend(BackendDetails):  # type: ignore[misc]
    @staticmethod
    def preprocess(edge_program: ExportedProgram, compile_specs: Any) -> PreprocessResult:
        for node in edge_program.graph.nodes:
            node.target = _aten_operator(node)
            node.kwargs = {key: value for key, value in node.kwargs.items() if key != "dim_order"}
        edge_program.graph_module.recompile()
        program = edge_program._update(
            edge_program.graph_module, edge_program.graph_signature, verifiers=[Verifier]
        )
        signature = program.module_call_graph[0].signature
        assert signature is not None
        signature.in_spec = tree_structure((tuple(program.graph_signature.user_inputs), {}))
        signature.out_spec = tree_structure(tuple(program.graph_signature.user_outputs))
        lowered, archive = lowering.lower(program), io.BytesIO()
        dynamic_sizes.allow_one(lowered)
        lowering.save(lowered, archive)
        return PreprocessResult(archive.getvalue())


class PumicePartitioner(Partitioner):  # type: ignore[misc]
    """For `to_edge_transform_and_lower`. It takes what `pumice.export` can, but for random
    numbers, torchvision's operators, and those whose results have sizes that depend on data."""

    def ops_to_not_decompose(self, ep: ExportedProgram) -> tuple[list[Any], None]:
        _refuse_shaders(ep)
        # Given a filter, ExecuTorch retraces attention with other strides, and later views fail.
        return KEPT_WHOLE, None

    def partition(self, exported_program: ExportedProgram) -> PartitionResult:
        _refuse_shaders(exported_program)
        partitioner = CapabilityBasedPartitioner(
            exported_program.graph_module,
            create_op_support(_is_supported),
            allows_single_node_partition=True,
        )
        tags = {}
        for part in partitioner.propose_partitions():
            tags[tag := f"pumice{part.id}"] = DelegationSpec(PumiceBackend.__name__, [])
            for node in part.nodes:
                node.meta["delegation_tag"] = tag
        tag_constant_data(exported_program)
        _tag_state(exported_program)
        return PartitionResult(exported_program, tags)


def _load_back_end() -> None:
    """Making a .pte file needs no back end, so a build without one is no error."""
    for library in Path(__file__).parent.glob("*pumice_executorch.*"):
        import executorch.runtime  # noqa: F401  (it finds the runtime that the library needs)

        ctypes.CDLL(str(library))


_load_back_end()
