"""Refuses int4 weights that CUDA packed, as the eager kernel does, before a graph misreads them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import torch
from torch._subclasses.fake_tensor import unset_fake_temporarily
from torch.fx import Graph, Node

_packet = torch.ops.aten._weight_int4pack_mm
_TARGETS = (torch._weight_int4pack_mm, _packet, _packet.default)


def check(graph: Graph, weights: Mapping[str, Any]) -> None:
    """`weights` has the real values of placeholders, by their names."""
    for node in graph.nodes:
        if node.target not in _TARGETS or len(node.args) != 4:
            continue
        packed, group, scales = (
            weights.get(each.name) if isinstance(each, Node) else each for each in node.args[1:]
        )
        if isinstance(group, int) and {type(packed), type(scales)} <= {
            torch.Tensor,
            torch.nn.Parameter,
        }:
            with unset_fake_temporarily():
                torch.ops.pumice.refuse_cuda_packing(packed, group, scales)
