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
from pumice._graph.operators import aten
from pumice._graph.schema import SYMBOLIC, write_graph

_run_graph = torch.ops.pumice.run_graph.default._op


def eager_target(node: Node) -> Any:
    """Real strides may differ from traced ones, so a view may have to copy."""
    is_reshape = node.target in (aten.view.default, aten._unsafe_view.default)
    return aten.reshape.default if is_reshape else node.target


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
        self._number: int | None = None
        try:
            self._number = _C.add_program(
                write_graph(self.symbols, self.inputs, self.nodes, self.outputs)
            )
        except NotImplementedError as reason:
            self._give_up(reason)
        else:
            weakref.finalize(self, _C.remove_program, self._number)

    def __call__(self, inputs: list[torch.Tensor], sizes: list[int]) -> list[torch.Tensor]:
        if self._number is not None:
            try:
                results: list[torch.Tensor] = _run_graph(
                    self._number, self.device, inputs, sizes, self.tunes
                )
                return results
            except NotImplementedError as reason:
                self._give_up(reason)
        return self._run_eagerly(inputs, sizes)

    def _give_up(self, reason: Exception) -> None:
        warnings.warn(f"part of a compiled graph will run eagerly: {reason}", stacklevel=1)
        self._number = None

    def _run_eagerly(self, inputs: list[torch.Tensor], sizes: list[int]) -> list[torch.Tensor]:
        values = dict(zip(self.inputs, inputs, strict=True))
        known = dict(zip(self.symbols, sizes, strict=True))

        def look_up(node: Node) -> Any:
            value = values.get(node, node.meta["val"])
            return (
                value.node.pytype(value.node.expr.subs(known))
                if isinstance(value, SYMBOLIC)
                else value
            )

        for node in self.nodes:
            values[node] = eager_target(node)(
                *map_arg(node.args, look_up), **map_arg(node.kwargs, look_up)
            )
        return [values[node] for node in self.outputs]
