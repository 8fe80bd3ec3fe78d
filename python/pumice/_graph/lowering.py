"""Turns an exported program into one that uses only the engine's operators, and saves it."""

from __future__ import annotations

import json
import operator
import warnings
from typing import IO, Any

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind, TensorArgument
from torch.export.passes import move_to_device_pass
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.utils import _pytree as pytree

from pumice._graph import (
    data_dependent,
    decompositions,
    dynamic_sizes,
    int4_packing,
    operators,
    quantized_decomposed,
    quantizing,
    sparse_weights,
    state,
    strided_views,
)
from pumice._graph.layouts import base_of, is_strided
from pumice._graph.operators import DESCRIPTORS, EXPORTED, aten
from pumice._graph.schema import SYMBOLIC, named_arguments

MANIFEST = "pumice.json"
_WIDEST_HEAD_OF_SET_1 = 256
_ASSERTIONS = (
    aten._assert_async.msg,
    aten._assert_tensor_metadata.default,
    aten.sym_constrain_range_for_size.default,
)


def _objection_to(node: Node) -> str | None:
    value = node.meta.get("val")
    tensors = [leaf for leaf in pytree.tree_leaves(value) if isinstance(leaf, torch.Tensor)]
    objection = next(filter(None, map(operators.objection_to_tensor, tensors)), None)
    if node.op != "call_function" or node.target is operator.getitem:
        return objection and f"{node.name}, with {objection}"
    if isinstance(value, SYMBOLIC) and not node.meta.get("unbacked_bindings"):
        return None
    if is_strided(node):
        return f"{node.target}, on a tensor with gaps or beyond its elements"
    if node.target not in EXPORTED:
        return str(node.target)
    objection = objection or operators.objection_to_call(
        node.target, operators.traced_arguments(node)
    )
    return objection and f"{node.target}, with {objection}"


def _check_mutations(program: ExportedProgram) -> None:
    """A changed buffer becomes state, unless it is batch norm that gathers statistics."""
    gathering = aten._native_batch_norm_legit_functional.default
    is_training = any(node.target is gathering for node in program.graph.nodes)
    for spec in program.graph_signature.output_specs:
        if spec.kind == OutputKind.USER_OUTPUT:
            continue
        changes = f"cannot export a model that changes {spec.target} in place"
        if spec.kind != OutputKind.BUFFER_MUTATION:
            raise NotImplementedError(f"{changes}; only a buffer can be state")
        if is_training:
            raise NotImplementedError(f"{changes}; is it in eval() mode?")


def _check(program: ExportedProgram) -> None:
    _check_mutations(program)
    if objections := dict.fromkeys(filter(None, map(_objection_to, program.graph.nodes))):
        hint = "; is it in eval() mode?" if any("dropout" in each for each in objections) else ""
        raise NotImplementedError(f"cannot export a model that uses {'; '.join(objections)}{hint}")


def _state_defaults(node: Node) -> None:
    """PyTorch saves only the arguments that a call was given."""
    left_out = list(named_arguments(node).items())[len(node.args) :]
    node.kwargs = {name: value for name, value in left_out if value is not None} | dict(node.kwargs)


def _store_as_float16(program: ExportedProgram) -> None:
    """Vectors stay as they are: they are small, and a variance may not fit."""
    weights = program._state_dict = dict(program.state_dict)
    placeholders = {node.name: node for node in program.graph.find_nodes(op="placeholder")}
    first_call = next(node for node in program.graph.nodes if node.op != "placeholder")
    shared: dict[Any, torch.nn.Parameter] = {}
    for spec in program.graph_signature.input_specs:
        weight = weights[spec.target] if spec.kind == InputKind.PARAMETER and spec.target else None
        if weight is None or weight.dtype != torch.float32 or weight.dim() < 2:
            continue
        narrow = torch.nn.Parameter(weight.detach().half(), weight.requires_grad)
        if (narrow.isinf() & weight.isfinite()).any():
            continue
        weights[spec.target] = shared.setdefault(state.identity(weight), narrow)
        node = placeholders[spec.arg.name]
        with program.graph.inserting_before(first_call):
            wide = program.graph.call_function(
                aten._to_copy.default, (node,), {"dtype": weight.dtype}
            )
        wide.meta["val"], node.meta["val"] = node.meta["val"], node.meta["val"].half()
        wide.meta["nn_module_stack"] = first_call.meta.get("nn_module_stack", {})
        for user in [user for user in node.users if user is not wide]:
            user.replace_input_with(node, wide)
        for output in program.graph_signature.output_specs:
            if output.arg.name == node.name:
                output.arg = TensorArgument(wide.name)


def _resolve_lazy_tensors(program: ExportedProgram) -> None:
    """PyTorch saves a tensor's memory, without the bits that conjugate or negate it."""
    program._state_dict = dict(program.state_dict)
    for store in (program.state_dict, program.constants):
        for name, value in store.items():
            if isinstance(value, torch.Tensor) and (value.is_conj() or value.is_neg()):
                resolved = value.detach().clone()
                is_parameter = isinstance(value, torch.nn.Parameter)
                store[name] = torch.nn.Parameter(resolved, False) if is_parameter else resolved


def _output_names(program: ExportedProgram) -> list[str]:
    """Such as "logits" for that key of a dictionary, and "output.1" for an item of a tuple."""
    specs = [s for s in program.graph_signature.output_specs if s.kind == OutputKind.USER_OUTPUT]
    try:
        tree = pytree.tree_unflatten(range(len(specs)), program.call_spec.out_spec)
        paths = [path for path, _ in pytree.tree_leaves_with_path(tree)]
    except (TypeError, ValueError):  # a class that was registered without its keys
        paths = [(pytree.SequenceKey(place),) for place in range(len(specs))]
    names = []
    for spec, path in zip(specs, paths, strict=True):
        keys = [str(key).strip(".[]'") for key in path]
        is_named = bool(keys) and not isinstance(path[0], pytree.SequenceKey)
        if isinstance(spec.arg, TensorArgument):
            names.append(".".join(keys if is_named else ["output", *keys]))
    return names


def _count_in_float(program: ExportedProgram) -> None:
    """The CPU's histc takes no integers, by which a model on the device counts experts' tokens."""
    graph = program.graph
    for node in graph.find_nodes(op="call_function", target=aten.histc.default):
        if (dtype := node.meta["val"].dtype).is_floating_point:
            continue
        with graph.inserting_before(node):
            wide = graph.call_function(aten.to.dtype, (node.args[0], torch.float32))
            counts = graph.call_function(aten.histc.default, (wide, *node.args[1:]), node.kwargs)
        wide.meta["val"] = node.all_input_nodes[0].meta["val"].float()
        counts.meta["val"] = node.meta["val"].float()
        node.target, node.args, node.kwargs = aten.to.dtype, (counts, dtype), {}
    program.graph_module.recompile()


def _on_the_cpu(program: ExportedProgram) -> ExportedProgram:
    """PyTorch's pass alone would untie weights."""
    _count_in_float(program)
    first_names: dict[Any, str] = {}
    firsts = {
        name: first_names.setdefault(state.identity(weight), name)
        for name, weight in program.state_dict.items()
        if isinstance(weight, torch.nn.Parameter)
    }
    moved = move_to_device_pass(program, "cpu")
    moved.state_dict.update({name: moved.state_dict[first] for name, first in firsts.items()})
    return moved


def _functional(program: ExportedProgram) -> ExportedProgram:
    sparse_weights.drop_unused(program)
    state.merge_aliases(program)
    overlaps = state.find_overlaps(program)  # which moving would hide
    copies = program.graph.find_nodes(op="call_function", target=aten.index_copy_.default)
    has_state = any(base_of(node.all_input_nodes[0]).op == "placeholder" for node in copies)
    rules = decompositions.for_export(has_state or bool(state.names(program)))
    try:
        made: ExportedProgram = _on_the_cpu(program).run_decompositions(rules)
    except AssertionError:  # how PyTorch meets a write to one of two inputs that overlap
        state.refuse_overlaps(overlaps, program.graph_signature.buffers)
        raise
    state.refuse_overlaps(overlaps, state.names(made))
    return made


def lower(
    program: ExportedProgram, float16_weights: bool = False, bits: int | None = None
) -> ExportedProgram:
    """`bits` is the width that linear weights are quantized to."""
    operators.find_declared()
    varying = dynamic_sizes.varying(program).keys()
    lowered = _functional(program)
    for node in list(lowered.graph.nodes):
        if node.target in _ASSERTIONS:
            lowered.graph.erase_node(node)
    data_dependent.drop_needless_assertions(lowered.graph)
    stored = {**lowered.state_dict, **lowered.constants}
    specs = lowered.graph_signature.input_specs
    int4_packing.check(lowered.graph, {s.arg.name: stored.get(s.target or "") for s in specs})
    quantized_decomposed.rewrite_program(lowered)
    strided_views.rewrite(lowered.graph)
    lowered.graph.eliminate_dead_code()
    dynamic_sizes.widen_roots(lowered, program)
    _check(lowered)
    data_dependent.warn_of_least_boxes(lowered.graph)
    for name, dim in sorted(varying - dynamic_sizes.varying(lowered).keys()):
        warnings.warn(
            f"PyTorch's decompositions have fixed dimension {dim} of {name}", stacklevel=2
        )
    if bits:
        quantizing.quantize(lowered, bits)
    if float16_weights:
        _store_as_float16(lowered)
    _resolve_lazy_tensors(lowered)
    state.store_apart(lowered)
    for node in lowered.graph.nodes:
        # A file that is shipped should not hold its author's paths and source.
        for key in ("stack_trace", "from_node"):
            node.meta.pop(key, None)
        if node.target in EXPORTED:
            _state_defaults(node)
    lowered.graph_module.recompile()
    lowered.example_inputs = None  # they would be pickled
    return lowered


def _has_wide_heads(node: Node) -> bool:
    if node.target is not aten.scaled_dot_product_attention.default:
        return False
    arguments = operators.traced_arguments(node)
    widths = (arguments[name].shape[-1] for name in ("query", "value"))
    return not all(statically_known_true(width <= _WIDEST_HEAD_OF_SET_1) for width in widths)


def _interpolates_bytes(node: Node) -> bool:
    kind = getattr(node.target, "overloadpacket", None)
    is_filter = kind in (aten.upsample_bilinear2d, aten.upsample_bicubic2d)
    return is_filter and node.meta["val"].dtype == torch.uint8


def _has_dtype_of_set_2(node: Node) -> bool:
    """Complex or float8."""
    tensors = filter(torch.is_tensor, pytree.tree_leaves(node.meta.get("val")))
    return any(x.is_complex() or (x.is_floating_point() and x.itemsize == 1) for x in tensors)


def _operator_set(lowered: ExportedProgram) -> int:
    """The earliest that has all that the program uses, so that most releases can read its file."""
    nodes = lowered.graph.nodes
    needs_2 = state.names(lowered) or any(
        _has_wide_heads(n) or _interpolates_bytes(n) or _has_dtype_of_set_2(n) for n in nodes
    )
    least = 2 if needs_2 else 1
    return max([least, *(DESCRIPTORS[n.target].since for n in nodes if n.target in EXPORTED)])


def save(lowered: ExportedProgram, file: IO[bytes]) -> None:
    """The file must be open for reading too."""
    manifest = {
        "operator_set": _operator_set(lowered),
        "outputs": _output_names(lowered),
        "conditions": dynamic_sizes.conditions(lowered),
    }
    torch.export.save(lowered, file, extra_files={MANIFEST: json.dumps(manifest)})
    state.untie_zeros(lowered, file)
