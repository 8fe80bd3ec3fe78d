"""Exports the random operators that ATen makes of simpler ones. Each rule draws as ATen does, so
that a seed gives the same numbers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from pumice._graph.operators import aten


def _normal_of_size(mean: float, std: float, size: Sequence[int], **options: Any) -> Any:
    dtype = options.get("dtype") or torch.get_default_dtype()
    like = aten.full.default(size, 0, dtype=dtype, device=options.get("device"))
    return aten.normal_functional(like, mean, std, generator=options.get("generator"))


def _normal_about(mean: Tensor, std: float = 1.0, **options: Any) -> Any:
    return aten.normal_functional(mean, 0.0, std, **options) + mean


def _normal_scaled(mean: Tensor | float, std: Tensor, **options: Any) -> Any:
    like = torch.broadcast_tensors(mean, std)[0] if isinstance(mean, Tensor) else std
    return (aten.normal_functional(like, **options) * std + mean).to(like.dtype)


RULES: dict[Any, Callable[..., Any]] = {
    aten.normal.float_float: _normal_of_size,
    aten.normal.Tensor_float: _normal_about,
    aten.normal.float_Tensor: _normal_scaled,
    aten.normal.Tensor_Tensor: _normal_scaled,
}
