"""Which calls of a traced graph the engine can take."""

from __future__ import annotations

from typing import Any

import torch
from torch._ops import OpOverload
from torch.fx import Node

from pumice import _C

aten = torch.ops.aten

# The numbers are those of torch.export's schema.
DTYPE_NUMBERS = {
    torch.uint8: 1,
    torch.int8: 2,
    torch.int16: 3,
    torch.int32: 4,
    torch.int64: 5,
    torch.float16: 6,
    torch.float32: 7,
    torch.float64: 8,
    torch.bool: 12,
    torch.bfloat16: 13,
}
SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)


def _overload(name: str) -> OpOverload:
    packet, overload = name.split(".")
    found: OpOverload = getattr(getattr(aten, packet), overload)
    return found


_VERSIONS = {_overload(name): since for name, since in _C.graph_operators().items()}
COMPILED = frozenset(_VERSIONS)
EXPORTED = frozenset(op for op, since in _VERSIONS.items() if since > 0)


def named_arguments(node: Node) -> dict[str, Any]:
    """In the order of the operator's schema, with its defaults filled in."""
    op: Any = node.target
    return {
        each.name: node.args[place]
        if place < len(node.args)
        else node.kwargs.get(each.name, each.default_value)
        for place, each in enumerate(op._schema.arguments)
    }


def objection_to_tensor(tensor: torch.Tensor) -> str | None:
    if tensor.dtype not in DTYPE_NUMBERS:
        return f"the dtype {tensor.dtype}"
    if tensor.layout != torch.strided or tensor.is_nested:
        return "a tensor that is not strided"
    return f"over {_C.MAX_RANK} dimensions" if tensor.dim() > _C.MAX_RANK else None


def objection_to_arguments(node: Node) -> str | None:
    """What keeps the engine from a call of one of its own operators."""
    arguments = named_arguments(node)
    if arguments.get("dropout_p"):
        return "dropout"
    if arguments.get("training") is False:
        return "training=False"
    if any(isinstance(value, complex) for value in arguments.values()):
        return "a complex number"
    indices = arguments.get("indices")
    if isinstance(indices, list | tuple) and any(
        index is not None and index.meta["val"].dtype in (torch.bool, torch.uint8)
        for index in indices
    ):
        return "a mask for an index"
    if "upsample" in str(node.target) and not node.meta["val"].is_floating_point():
        return None if "nearest" in str(node.target) else "integer pixels"
    return None
