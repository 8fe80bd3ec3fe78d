"""Asks the engine's operator descriptors (src/graph/ir/operator.h) which calls it can take."""

from __future__ import annotations

import functools
from typing import Any

import torch
from torch._ops import OpOverload
from torch.fx import Node
from torch.fx.node import map_arg
from torch.utils._pytree import tree_leaves

from pumice import _C
from pumice._graph import training_operators  # noqa: F401 (descriptors name its operators)
from pumice._graph.flex import operators as flex_operators  # noqa: F401
from pumice._graph.schema import DTYPE_NUMBERS, named_arguments, write_example_call

aten = torch.ops.aten


def _overload(name: str) -> OpOverload:
    found: OpOverload = functools.reduce(getattr, name.split("."), torch.ops)  # type: ignore[arg-type]
    return found


# Keyed by Any, as a node's target may be anything.
DESCRIPTORS: dict[Any, _C.Operator] = {}
EXPORTED: set[Any] = set()


def find_declared() -> None:
    """torchvision declares its operators as it is imported, which may be later, or never."""
    for name, descriptor in _C.graph_operators().items():
        library, operator, _ = name.split(".")
        if library != "torchvision" or hasattr(torch.ops.torchvision, operator):
            DESCRIPTORS[_overload(name)] = descriptor
    EXPORTED.update(op for op, descriptor in DESCRIPTORS.items() if descriptor.since > 0)


find_declared()
COMPILED = frozenset(op for op, each in DESCRIPTORS.items() if not each.is_only_exported)
KEPT_WHOLE = [op for op, descriptor in DESCRIPTORS.items() if descriptor.keep_whole]
FILLS = (aten.full.default, aten.full_like.default)


def value_of(node: Node) -> Any:
    return node.meta.get("val")


def is_view(node: Node) -> bool:
    return bool(getattr(DESCRIPTORS.get(node.target, node.target), "is_view", False))


def is_widening_cast(node: Node) -> bool:
    """From one float to a wider one, on one device."""
    if node.target is not aten._to_copy.default:
        return False
    old, new = value_of(node.all_input_nodes[0]), value_of(node)
    are_floats = old.is_floating_point() and new.is_floating_point()
    return bool(are_floats and old.itemsize < new.itemsize and old.device == new.device)


def mutated_argument(node: Node) -> Node | None:
    """What a call of one of the engine's operators writes in place."""
    name = DESCRIPTORS[node.target].mutates
    return named_arguments(node)[name] if name else None


def is_complex(value: Any) -> bool:
    """Of a tensor, a dtype or a number."""
    dtype = value.dtype if isinstance(value, torch.Tensor) else value
    return dtype.is_complex if isinstance(dtype, torch.dtype) else isinstance(value, complex)


def objection_to_tensor(tensor: torch.Tensor) -> str | None:
    if tensor.dtype not in DTYPE_NUMBERS:
        return f"the dtype {tensor.dtype}"
    if tensor.layout != torch.strided or tensor.is_nested:
        return "a tensor that is not strided"
    return f"over {_C.MAX_RANK} dimensions" if tensor.dim() > _C.MAX_RANK else None


def objection_to_call(
    op: Any, arguments: dict[str, Any], may_decompose: bool = False
) -> str | None:
    """Why the engine cannot take a call. `may_decompose` excuses one that export can rewrite."""
    if op not in DESCRIPTORS:
        return None
    if not DESCRIPTORS[op].takes_complex and any(map(is_complex, tree_leaves(arguments))):
        return "complex numbers"
    if not DESCRIPTORS[op].may_object:
        return None
    for tensor in filter(torch.is_tensor, tree_leaves(arguments)):
        if reason := objection_to_tensor(tensor):
            return reason
    objection = _C.find_objection(write_example_call(op, arguments))
    return objection.reason if objection and not (may_decompose and objection.decomposes) else None


def traced_arguments(node: Node) -> dict[str, Any]:
    """With the values that its operands had when it was traced."""
    return dict(map_arg(named_arguments(node), value_of))
