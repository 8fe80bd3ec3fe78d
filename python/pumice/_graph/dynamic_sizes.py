"""What an exported program takes for granted of its dynamic sizes."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import sympy
import torch
from torch.export import ExportedProgram
from torch.utils._pytree import tree_leaves
from torch.utils._sympy.value_ranges import ValueRanges

from pumice._graph.operators import aten, value_of

# Where PyTorch works out the sizes and strides of results.
_SHAPE_RULES = (
    "_decomp",
    "_meta_registrations.py",
    "_ops.py",
    "_prims",
    "_prims_common",
    "_refs",
    "_subclasses",
)


def varying(program: ExportedProgram) -> dict[tuple[str, int], Any]:
    """Each dynamic size, by its input's name and its dimension."""
    return {
        (node.name, dim): size
        for node in program.graph.find_nodes(op="placeholder")
        for dim, size in enumerate(getattr(node.meta.get("val"), "shape", ()))
        if isinstance(size, torch.SymInt) and size.node.expr.free_symbols
    }


def _derived_ranges(program: ExportedProgram) -> dict[Any, Any]:
    """Those of sizes such as `2 * n + 1`."""
    return {
        size: bounds
        for size, bounds in program.range_constraints.items()
        if not size.is_Symbol and len(size.free_symbols) == 1 and size.diff().is_Integer
    }


def mend_loaded(program: ExportedProgram) -> None:
    """PyTorch's loader records a derived size as if it were a symbol, and cannot retrace it."""
    for shapes in {size.node.shape_env for size in varying(program).values()}:
        examples = shapes.backed_var_to_val
        for size in _derived_ranges(program):
            (root,) = size.free_symbols
            if size in examples:
                examples.setdefault(root, (examples.pop(size) - size.subs(root, 0)) // size.diff())
            shapes.var_to_range.pop(size, None)


def widen_roots(lowered: ExportedProgram, original: ExportedProgram) -> None:
    """PyTorch keeps the least that was asked for with a derived size, and starts its `n` at 2."""
    ranges = lowered.range_constraints
    for size, bounds in _derived_ranges(original).items():
        (root,) = size.free_symbols
        if root in ranges and ranges[root].lower == 2:
            least = sympy.ceiling((bounds.lower - size.subs(root, 0)) / size.diff())
            ranges[size], ranges[root] = bounds, ValueRanges(min(least, 2), ranges[root].upper)


def allow_one(lowered: ExportedProgram) -> None:
    """ExecuTorch starts each range at 2, whatever was asked for, and itself checks only the end."""
    ranges = lowered.range_constraints
    for size, bounds in ranges.items():
        if size.is_Symbol and bounds.lower == 2:
            ranges[size] = ValueRanges(1, bounds.upper)


def _only_rules_out_0_or_1(guard: Any) -> bool:
    """Shape rules ask this of most sizes, to choose strides. Only `squeeze` makes more of it."""
    file = Path(getattr(guard.sloc.framework_loc, "filename", ""))
    asked = guard.expr
    return any(
        file.is_relative_to(Path(torch.__file__).with_name(each)) for each in _SHAPE_RULES
    ) and any(
        isinstance(asked, relation) and asked.rhs == number
        for relation, number in ((sympy.Ge, 2), (sympy.Gt, 1), (sympy.Ne, 1), (sympy.Ne, 0))
    )


def _squeezed_sizes(program: ExportedProgram) -> Iterator[Any]:
    for node in program.graph.nodes:
        if getattr(node.target, "overloadpacket", None) is aten.squeeze:
            shape = value_of(node.args[0]).shape
            sizes = [shape[dim] for dim in tree_leaves(node.args[1:]) if shape] or shape
            yield from (size.node.expr for size in sizes if isinstance(size, torch.SymInt))


def conditions(program: ExportedProgram) -> list[str]:
    """Beyond the ranges of the symbols."""
    sizes = [*varying(program).values()]
    if not sizes:
        return []
    shapes = sizes[0].node.shape_env
    symbols = set().union(*(size.node.expr.free_symbols for size in sizes))
    found = [
        shapes.simplify(each.expr) for each in shapes.guards if not _only_rules_out_0_or_1(each)
    ]
    found += [sympy.Ne(size, 1) for size in _squeezed_sizes(program) if not size.is_Symbol]
    # The reader takes a range from 2 without an end for Dim.AUTO's, which allows 1.
    for size, bounds in _derived_ranges(program).items():
        found.append(sympy.Ge(size, bounds.lower))
    return [
        sympy.srepr(each) for each in dict.fromkeys(found) if set() < each.free_symbols <= symbols
    ]
