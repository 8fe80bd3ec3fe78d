"""Rewrites ATen's operators as those of the engine. A rule that returns NotImplemented leaves its
call as it is."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch._decomp import get_decompositions
from torch._ops import OperatorBase
from torch._prims_common import ELEMENTWISE_TYPE_PROMOTION_KIND, elementwise_dtypes
from torch._subclasses.fake_tensor import is_fake
from torch.fx.experimental.symbolic_shapes import has_free_symbols

from pumice._graph import data_dependent, experts, fake_quantize, foreach, sampling
from pumice._graph.layouts import traced_order, was_dense
from pumice._graph.operators import COMPILED, EXPORTED, aten, objection_to_call
from pumice._name import NAME

Rule = Callable[..., Any]
_RULES: dict[OperatorBase, Rule] = dict(fake_quantize.RULES)
_EXPORT_RULES: dict[OperatorBase, Rule] = {}

# Under torch.compile these come apart by PyTorch's own rules, because their pieces fuse or cost
# nothing. Any other operator that the engine lacks is better off with its eager kernel.
_WORTH_DECOMPOSING = """
    _fused_rms_norm _fused_rms_norm_backward _prelu_kernel_backward
    arange clamp_max clamp_min detach dot glu hardshrink masked_fill mse_loss mse_loss_backward mv
    new_empty pixel_shuffle pixel_unshuffle rsub select_backward slice_backward softshrink split
    stack t threshold transpose tril triu unbind unsafe_split
"""
_REAL_NAN_TO_NUM = get_decompositions([aten.nan_to_num.default])[aten.nan_to_num.default]


def _rule(*ops: OperatorBase, table: dict[OperatorBase, Rule] = _RULES) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        table.update(dict.fromkeys(ops, rule))
        return rule

    return register


def _full(value: Any, size: Sequence[int], like: Tensor | None = None, **options: Any) -> Any:
    dtype = options.get("dtype") or (torch.get_default_dtype() if like is None else like.dtype)
    device = options.get("device") or (None if like is None else like.device)
    if options.get("pin_memory") or options.get("layout") not in (None, torch.strided):
        return NotImplemented
    # By its overload: PyTorch 2.11 would first try `full.names`, which fixes dynamic sizes.
    return aten.full.default(size, value, dtype=dtype, device=device)


for _name, _value in (("zeros", 0), ("ones", 1)):
    _RULES[getattr(aten, _name).default] = partial(_full, _value)
    _RULES[getattr(aten, f"new_{_name}").default] = lambda like, size, value=_value, **options: (
        _full(value, size, like, **options)
    )
    _RULES[getattr(aten, f"{_name}_like").default] = partial(aten.full_like, fill_value=_value)
_RULES[aten.new_full.default] = lambda like, size, value, **more: _full(value, size, like, **more)
_RULES[aten.scalar_tensor.default] = lambda value, **options: _full(value, (), **options)
_RULES[aten.fill.Scalar] = aten.full_like
_RULES[aten.fill.Tensor] = aten.copy
# FlexAttention traces its functions twice, and no other operator takes a real constant then.
_RULES[aten.lift_fresh_copy.default] = lambda x: aten.clone(x) if is_fake(x) else NotImplemented
_RULES[aten._unsafe_index.Tensor] = aten.index.Tensor
_RULES[aten.__lshift__.Scalar] = aten.bitwise_left_shift.Tensor_Scalar
_RULES[aten.__lshift__.Tensor] = aten.bitwise_left_shift.Tensor
_RULES[aten.__rshift__.Scalar] = aten.bitwise_right_shift.Tensor_Scalar
_RULES[aten.__rshift__.Tensor] = aten.bitwise_right_shift.Tensor

# A file has no eager mode to leave these to.
_EXPORT_RULES[aten.empty.memory_format] = partial(_full, 0)
_EXPORT_RULES[aten.new_empty.default] = _RULES[aten.new_zeros.default]
_EXPORT_RULES[aten.empty_like.default] = _RULES[aten.zeros_like.default]


def _layout_of(tensor: Tensor) -> Any:
    return tensor.dtype, tensor.shape, tensor.stride(), tensor.storage_offset()


@_rule(aten.copy.default, table=_EXPORT_RULES)
def _overwrite(old: Tensor, new: Tensor, non_blocking: bool = False) -> Any:
    """PyTorch drops a copy that makes a buffer's new value, even one that casts or broadcasts."""
    if has_free_symbols(old) or old.storage_offset() != 0 or not was_dense(old):
        return NotImplemented
    if not has_free_symbols(new) and _layout_of(new) == _layout_of(old):
        return aten.alias(new)  # through which the engine still sees a scatter
    whole = new.to(old.dtype).expand(old.shape)
    if old.is_contiguous():
        return whole.clone(memory_format=torch.contiguous_format)
    order = traced_order(old)  # which later views rely on
    ordered = whole.permute(order).clone(memory_format=torch.contiguous_format)
    return ordered.permute([*map(order.index, range(old.dim()))])


def _compare(op: OperatorBase, first: Tensor, second: Any) -> Any:
    """The engine compares in the dtype of the first operand."""
    kind = ELEMENTWISE_TYPE_PROMOTION_KIND.NO_OPMATH
    _, dtype = elementwise_dtypes(first, second, type_promotion_kind=kind)
    return NotImplemented if first.dtype == dtype else op(first.to(dtype), second)


for _name, _form in itertools.product(("eq", "ne", "lt", "le", "gt", "ge"), ("Tensor", "Scalar")):
    _op = getattr(getattr(aten, _name), _form)
    _RULES[_op] = partial(_compare, _op)


@_rule(aten.split_with_sizes.default, aten.unsafe_split_with_sizes.default)
def _split(whole: Tensor, sizes: Sequence[int], dim: int = 0) -> list[Tensor]:
    bounds = itertools.pairwise(itertools.accumulate(sizes, initial=0))
    return [aten.slice(whole, dim, start, end) for start, end in bounds]


@_rule(aten._scaled_mm_v2.default)
def _scaled_mm(*arguments: Any, **options: Any) -> Any:
    """The first version tells a tensor's scale from those of rows by their sizes."""
    names = (each.name for each in aten._scaled_mm_v2.default._schema.arguments)
    given = dict(zip(names, arguments, strict=False)) | options
    recipes = [*given["recipe_a"], *given["recipe_b"]]
    tensor_wise, row_wise = 0, 1
    if len(recipes) != 2 or {*recipes} - {tensor_wise, row_wise} or given.get("contraction_dim"):
        return NotImplemented
    operands = given["self"], given["mat2"], *given["scale_a"], *given["scale_b"], given["bias"]
    return aten._scaled_mm(*operands, out_dtype=given["out_dtype"])


@_rule(aten.repeat.default)
def _repeat(tensor: Tensor, repeats: Sequence[int]) -> Tensor:
    pairs = list(zip(repeats, [1] * (len(repeats) - tensor.dim()) + [*tensor.shape], strict=True))
    spread = tensor.reshape([each for _, size in pairs for each in (1, size)])
    tiles = spread.expand([each for pair in pairs for each in pair])
    return tiles.clone(memory_format=torch.contiguous_format).view([*map(math.prod, pairs)])


@_rule(aten.nan_to_num.default)
def _nan_to_num(tensor: Tensor, *numbers: Any, **options: Any) -> Any:
    """PyTorch's rule takes only reals."""
    replace = partial(_REAL_NAN_TO_NUM, **options)
    if not tensor.is_complex():
        return replace(tensor, *numbers)
    return torch.complex(replace(tensor.real, *numbers), replace(tensor.imag, *numbers))


@_rule(aten.index_put.default)
def _put_by_mask(
    tensor: Tensor, indices: Sequence[Tensor | None], values: Tensor, accumulate: bool = False
) -> Any:
    mask = indices[0] if len(indices) == 1 else None
    if mask is None or mask.dtype != torch.bool or values.dim() > 0 or mask.device != tensor.device:
        return NotImplemented
    mask = mask.reshape([*mask.shape] + [1] * (tensor.dim() - mask.dim()))
    return torch.where(mask, tensor + values if accumulate else values, tensor)


@_rule(aten.index_put.default, table=_EXPORT_RULES)
def _put_by_mask_or_positions(*arguments: Any, **options: Any) -> Any:
    """The first needs no wait for the device."""
    put = _put_by_mask(*arguments, **options)
    return data_dependent.index_put(*arguments, **options) if put is NotImplemented else put


@_rule(aten._native_batch_norm_legit_no_training.default)
def _batch_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor,
    variance: Tensor,
    momentum: float,
    epsilon: float,
) -> tuple[Tensor, Tensor, Tensor]:
    wide = torch.promote_types(x.dtype, torch.float32)
    scale = torch.rsqrt(variance.to(wide) + epsilon)
    scale = scale if weight is None else scale * weight
    shift = -mean * scale if bias is None else bias - mean * scale
    by_channel = [-1] + [1] * (x.dim() - 2)
    result = (x * scale.view(by_channel) + shift.view(by_channel)).to(x.dtype)
    return (
        result,
        aten.full([0], 0, dtype=wide, device=x.device),
        aten.full([0], 0, dtype=wide, device=x.device),
    )


# Left to eager mode, inference would save empty statistics where the trace expects a channel each.
@_rule(aten._native_batch_norm_legit_functional.default)
def _batch_norm_functional(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor,
    variance: Tensor,
    training: bool,
    momentum: float,
    epsilon: float,
) -> Any:
    if training:
        return NotImplemented
    results = _batch_norm(x, weight, bias, mean, variance, momentum, epsilon)
    return *results, mean.clone(), variance.clone()


@_rule(aten.native_batch_norm_backward.default)
def _batch_norm_backward(*arguments: Any) -> Any:
    """In training it ignores the running statistics, so they need not be saved."""
    gradient, x, weight, running_mean, _, mean, invstd, is_training, *rest = arguments
    if not is_training or running_mean is None:
        return NotImplemented
    return aten.native_batch_norm_backward(
        gradient, x, weight, None, None, mean, invstd, True, *rest
    )


@_rule(aten._scaled_dot_product_fused_attention_overrideable.default)
def _attention_with_dropout(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_bias: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    return_debug_mask: bool = False,
    scale: float | None = None,
) -> Any:
    """The Philox state stays on the device, and stands for both the seed and the offset."""
    if dropout_p == 0 or return_debug_mask or query.device.type != NAME:
        return NotImplemented
    out, logsumexp, state = torch.ops.pumice.attention_with_dropout(
        query, key, value, attn_bias, dropout_p, is_causal, scale
    )
    return out, logsumexp, None, None, query.size(-2), key.size(-2), state, aten.alias(state), None


@_rule(aten._scaled_dot_product_fused_attention_overrideable_backward.default)
def _attention_backward(*arguments: Any, **options: Any) -> Any:
    """Without dropout only the first two results of the forward pass exist. Use no other."""
    *head, logsumexp, _, _, _, _, dropout, is_causal, seed, _ = arguments
    if dropout > 0 and seed.device.type == NAME:
        gradient, *operands, _, out = head
        gradients = torch.ops.pumice.attention_with_dropout_backward(
            gradient, out, logsumexp, seed, *operands, dropout, is_causal, options.get("scale")
        )
        return *gradients, None
    if dropout > 0 or seed is logsumexp:
        return NotImplemented
    return aten._scaled_dot_product_fused_attention_overrideable_backward(
        *head,
        logsumexp,
        logsumexp,
        logsumexp,
        0,
        0,
        0.0,
        is_causal,
        logsumexp,
        logsumexp,
        **options,
    )


@_rule(aten.scaled_dot_product_attention.default, table=_EXPORT_RULES)
def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    **options: Any,
) -> Any:
    operands = (query, key, value)
    if attn_mask is not None and attn_mask.dtype == torch.bool:
        added = torch.where(attn_mask, query.new_zeros(()), query.new_full((), -math.inf))
        return aten.scaled_dot_product_attention(*operands, added, dropout_p, is_causal, **options)
    call = {"query": query, "key": key, "value": value, "dropout_p": 0.0, "enable_gqa": False}
    if not objection_to_call(aten.scaled_dot_product_attention.default, call | options):
        return NotImplemented
    return aten._scaled_dot_product_attention_math(
        *operands, attn_mask, dropout_p, is_causal, **options
    )[0]


REWRITTEN = frozenset(_RULES | _EXPORT_RULES)


def for_compile() -> dict[OperatorBase, Rule]:
    packets = [getattr(aten, name) for name in _WORTH_DECOMPOSING.split()]
    known = {**get_decompositions(packets), **experts.rules(on_any_device=False), **foreach.RULES}
    return {op: rule for op, rule in known.items() if op not in COMPILED} | _RULES


def for_export(has_state: bool = False) -> dict[OperatorBase, Rule]:
    """As index_put, index_copy is in operator set 1, but would wrap a cache's negative position."""
    whole = EXPORTED if has_state else EXPORTED - {aten.index_copy.default}
    known = torch.export.default_decompositions().materialize() | experts.rules(on_any_device=True)
    own = _RULES | _EXPORT_RULES | data_dependent.RULES | sampling.RULES
    return {op: rule for op, rule in known.items() if op not in whole} | own
