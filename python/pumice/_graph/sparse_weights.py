"""A .pt2 file holds only strided tensors, so an exported model leaves its sparse ones behind."""

from __future__ import annotations

import torch
from torch.export import ExportedProgram


def drop_unused(program: ExportedProgram) -> None:
    """Raises NotImplementedError, naming it, for one that the model uses."""
    signature = program.graph_signature
    placeholders = {node.name: node for node in program.graph.find_nodes(op="placeholder")}
    for spec in list(signature.input_specs):
        node = placeholders[spec.arg.name]
        value = node.meta.get("val")
        if not isinstance(value, torch.Tensor) or value.layout in (torch.strided, torch.jagged):
            continue
        if node.users or spec.target is None:
            raise NotImplementedError(
                f"cannot export this model: {spec.target or node.name} is a sparse tensor, "
                "which an exported model cannot take or hold; make it dense"
            )
        program.graph.erase_node(node)
        signature.input_specs.remove(spec)
        program.state_dict.pop(spec.target, None)
        program.constants.pop(spec.target, None)
    program.graph_module.recompile()
