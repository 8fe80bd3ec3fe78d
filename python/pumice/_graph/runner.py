"""Runs one subgraph of a traced graph on the engine."""

from __future__ import annotations

import warnings
import weakref
from dataclasses import dataclass
from typing import Any

import sympy
import torch
from torch.fx import Node
from torch.fx.node import map_arg

from pumice import _C
from pumice._graph.layouts import in_order
from pumice._graph.operators import aten
from pumice._graph.schema import SYMBOLIC, write_graph

_run_graph = torch.ops.pumice.run_graph.default._op
# Dynamo has already traced each subclass's __torch_function__, which would now wrap every result.
_as_plain_tensors = torch._C.DisableTorchFunctionSubclass


def eager_target(node: Node) -> Any:
    """Real strides may differ from traced ones, so a view may have to copy."""
    is_reshape = node.target in (aten.view.default, aten._unsafe_view.default)
    return aten.reshape.default if is_reshape else node.target


def warn_of_eager_run(reason: object) -> None:
    warnings.warn(f"part of a compiled graph will run eagerly: {reason}", stacklevel=1)


@dataclass(eq=False)
class Runner:
    device: int
    symbols: list[sympy.Symbol]
    inputs: list[Node]
    nodes: list[Node]
    outputs: dict[Node, list[int] | None]
    tunes: bool

    def __post_init__(self) -> None:
        self.__name__ = "run_on_engine"  # for FX's generated code
        self._has_warned = False
        self._number: int | None = None
        try:
            self._number = _C.add_program(
                write_graph(self.symbols, self.inputs, self.nodes, self.outputs),
                [place for place, node in enumerate(self.inputs) if node.meta.get("is_weight")],
            )
        except RuntimeError as reason:  # such as an expression too long to write, or to read
            self._warn(reason)
        else:
            weakref.finalize(self, _C.remove_program, self._number)

    def __call__(self, inputs: list[torch.Tensor], sizes: list[int]) -> list[torch.Tensor]:
        if self._number is None:
            return self._run_eagerly(inputs, sizes)
        try:
            if sizes and max(map(abs, sizes)) >= 2**63:
                raise NotImplementedError("an integer has more than 64 bits")
            with _as_plain_tensors():
                results: list[torch.Tensor] = _run_graph(
                    self._number, self.device, inputs, sizes, self.tunes
                )
            return results
        except NotImplementedError as refusal:  # of this call alone
            reason = str(refusal)
        # A call that is simply wrong gets eager mode's error, and no warning.
        results = self._run_eagerly(inputs, sizes)
        self._warn(reason)
        return results

    def _warn(self, reason: object) -> None:
        if not self._has_warned:
            self._has_warned = True
            warn_of_eager_run(reason)

    def _run_eagerly(self, inputs: list[torch.Tensor], sizes: list[int]) -> list[torch.Tensor]:
        values = dict(zip(self.inputs, inputs, strict=True))
        known = dict(zip(self.symbols, map(sympy.Integer, sizes), strict=True))

        def look_up(node: Node) -> Any:
            value = values.get(node, node.meta["val"])
            return (
                value.node.pytype(value.node.expr.xreplace(known))
                if isinstance(value, SYMBOLIC)
                else value
            )

        with _as_plain_tensors():
            for node in self.nodes:
                values[node] = eager_target(node)(
                    *map_arg(node.args, look_up), **map_arg(node.kwargs, look_up)
                )
        return [
            values[node] if order is None else in_order(values[node], order)
            for node, order in self.outputs.items()
        ]
