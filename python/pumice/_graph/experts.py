"""Rules for Transformers' own grouped matmul, a loop that reads its offsets on the host.

Transformers traces that in float32 and float16, where PyTorch cannot trace _grouped_mm.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._ops import OperatorBase

from pumice._name import NAME

_DTYPES = (torch.float32, torch.float16, torch.bfloat16)


def _forward(rows: Tensor, weights: Tensor, offsets: Tensor) -> Any:
    return torch.ops.pumice.grouped_mm(rows, weights, offsets)


def _backward(rows: Tensor, weights: Tensor, offsets: Tensor, gradient: Tensor) -> Any:
    of_rows = _forward(gradient, weights.mT, offsets)
    # The gradient of the weights must be laid out as they are.
    if weights.stride(1) == 1:
        return of_rows, _forward(gradient.mT, rows, offsets).mT
    return of_rows, _forward(rows.mT, gradient, offsets)


def rules(on_any_device: bool) -> dict[OperatorBase, Callable[..., Any]]:
    """None until Transformers has defined its operators."""

    def where_taken(rule: Callable[..., Any]) -> Callable[..., Any]:
        def apply(rows: Tensor, *others: Tensor) -> Any:
            is_taken = rows.dtype in _DTYPES and (on_any_device or rows.device.type == NAME)
            return rule(rows, *others) if is_taken else NotImplemented

        return apply

    named: dict[str, Callable[..., Any]] = {
        "grouped_mm_fallback": _forward,
        "grouped_mm_fallback_backward": _backward,
    }
    return {
        getattr(torch.ops.transformers, name).default: where_taken(rule)
        for name, rule in named.items()
        if hasattr(torch.ops.transformers, name)
    }
