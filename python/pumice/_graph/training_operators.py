"""Defines the operators of Pumice's own that only torch.compile uses. The functions here serve
tracing, and any call that the engine cannot plan."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

_attend = torch.ops.aten._scaled_dot_product_fused_attention_overrideable
_attend_backward = torch.ops.aten._scaled_dot_product_fused_attention_overrideable_backward
_ATTENTION = (
    "Tensor query, Tensor key, Tensor value, Tensor? attn_bias, float dropout_p, bool is_causal, "
    "float? scale"
)

_library = torch.library.Library("pumice", "FRAGMENT")
_library.define("softmax_statistics(Tensor self, int dim) -> (Tensor, Tensor)")
_library.define(
    f"attention_with_dropout({_ATTENTION}) -> (Tensor, Tensor, Tensor)",
    tags=[torch.Tag.nondeterministic_seeded],
)
_library.define(
    "attention_with_dropout_backward(Tensor grad, Tensor out, Tensor logsumexp, "
    f"Tensor philox_state, {_ATTENTION}) -> (Tensor, Tensor, Tensor)"
)


def _softmax_statistics(x: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    """Each row's max, and the logarithm of its sum of exp(x - max), in float32 at least."""
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    row_max = wide.amax(dim, keepdim=True)
    return row_max, (wide - row_max).exp().sum(dim, keepdim=True).log()


def _attention(*arguments: Any) -> tuple[Tensor, Tensor, Tensor]:
    """ATen's operator leaves the Philox seed and offset on the host, which a plan cannot do."""
    out, logsumexp, *_, seed, offset, _ = _attend(*arguments[:-1], scale=arguments[-1])
    return out, logsumexp, torch.stack([seed, offset]).to(out.device)


def _traced_attention(*arguments: Any) -> tuple[Tensor, Tensor, Tensor]:
    out, logsumexp, *_ = _attend(*arguments[:-1], scale=arguments[-1])
    return out, logsumexp, out.new_empty(2, dtype=torch.int64)


def _attention_backward(
    gradient: Tensor, out: Tensor, logsumexp: Tensor, philox_state: Tensor, *arguments: Any
) -> Any:
    *operands, dropout, is_causal, scale = arguments
    wanted = [True, True, True, False]
    unused = logsumexp, logsumexp, 0, 0
    return _attend_backward(
        *(gradient, *operands, wanted, out, logsumexp, *unused, dropout, is_causal),
        *philox_state.cpu(),
        scale=scale,
    )[:3]


def _traced_attention_backward(*arguments: Any) -> Any:
    return tuple(map(torch.empty_like, arguments[4:7]))


_library.impl("softmax_statistics", _softmax_statistics, "CompositeExplicitAutograd")
_library.impl("attention_with_dropout", _attention, "PrivateUse1")
_library.impl("attention_with_dropout_backward", _attention_backward, "PrivateUse1")
torch.library.register_fake("pumice::attention_with_dropout", _traced_attention)
torch.library.register_fake("pumice::attention_with_dropout_backward", _traced_attention_backward)
