"""Defines the engine's operators for FlexAttention. The functions here serve a call that it cannot
plan, by PyTorch's unfused math."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

import torch
from torch import Tensor
from torch._higher_order_ops.flex_attention import sdpa_dense, sdpa_dense_backward

if TYPE_CHECKING:
    from pumice._graph.flex.functions import Functions

# A score function's parameters: the score, the batch, the head, the query and the key.
SCORE_PARAMETERS = 5

# By the argument `functions` of the nodes that keep them alive.
FUNCTIONS: WeakValueDictionary[int, Functions] = WeakValueDictionary()

_SHARED = (
    "Tensor query, Tensor key, Tensor value, float scale, Tensor partial_counts, "
    "Tensor partial_indices, Tensor? full_counts, Tensor? full_indices, SymInt[] block_size, "
    "int functions, SymInt[] symbols, str mask_function, Tensor[] mask_tensors, "
    "str score_function, Tensor[] score_tensors"
)

_library = torch.library.Library("pumice", "FRAGMENT")
_library.define(f"flex_attention({_SHARED}) -> (Tensor, Tensor, Tensor)")
_library.define(
    f"flex_attention_backward({_SHARED}, str gradient_function, Tensor[] gradient_tensors, "
    "int scatters, Tensor out, Tensor logsumexp, Tensor grad, Tensor? logsumexp_grad) -> Tensor[]"
)


class _Call:
    def __init__(self, op: Any, arguments: tuple[Any, ...]) -> None:
        names = (each.name for each in op.default._schema.arguments)
        self.given = dict(zip(names, arguments, strict=True))
        self.functions = FUNCTIONS[self.given["functions"]]
        self.sizes = dict(zip(self.functions.symbols, self.given["symbols"], strict=True))

    def pick(self, names: str) -> list[Any]:
        return [self.given[name] for name in names.split()]

    def run(self, name: str, *parameters: Tensor) -> list[Tensor]:
        function = self.functions.by_name[name]
        tensors = self.given[f"{name}_tensors"]
        return function.run(parameters[: len(function.parameters)], tensors, self.sizes)

    def result(self, name: str, *parameters: Tensor) -> Tensor:
        return self.run(name, *parameters)[0].to(torch.bool if name == "mask" else torch.float32)


@contextlib.contextmanager
def _with_vmap() -> Iterator[None]:
    """A dispatch mode, such as the one in a compiled graph's first call, turns these keys off."""
    with contextlib.ExitStack() as stack:
        for name in ("Batched", "VmapMode", "DynamicLayerFrontMode", "DynamicLayerBackMode"):
            key = torch._C._dispatch_key_parse(f"FuncTorch{name}")
            stack.enter_context(torch._C._SetExcludeDispatchKeyGuard(key, False))
        yield


@_with_vmap()
def _attend(*arguments: Any) -> Any:
    call = _Call(torch.ops.pumice.flex_attention, arguments)
    query, key, value, scale = call.pick("query key value scale")
    score, mask = partial(call.result, "score"), partial(call.result, "mask")
    return sdpa_dense(query, key, value, score, (mask,), scale, {})


@_with_vmap()
def _attend_backward(*arguments: Any) -> Any:
    call = _Call(torch.ops.pumice.flex_attention_backward, arguments)

    def joint(*parameters: Tensor) -> list[Tensor | None]:
        of_score, *sums = call.run("gradient", *parameters)
        return [of_score, *[None] * (SCORE_PARAMETERS - 1), *sums]

    # PyTorch takes each sum for the gradient of a captured tensor like it.
    like_sums = call.functions.by_name["gradient"].empty_sums(call.sizes)
    dense: Any = sdpa_dense_backward
    *gradients, sums = dense(
        *call.pick("query key value out logsumexp grad logsumexp_grad"),
        partial(call.result, "score"),
        joint,
        (partial(call.result, "mask"),),
        call.given["scale"],
        {},
        tuple(each.requires_grad_() for each in like_sums),
        (),
    )
    return [*gradients, *sums]


def unfused_backward(*arguments: Any) -> Any:
    """PyTorch's own, for tensors that may have been saved without their `requires_grad`."""
    *head, joint, block_mask, scale, options, captured, of_mask = arguments
    gradients = joint.graph.output_node().args[0][SCORE_PARAMETERS:]
    captured = tuple(
        each.detach().requires_grad_(gradient is not None) if isinstance(each, Tensor) else each
        for each, gradient in zip(captured, gradients, strict=True)
    )
    dense: Any = sdpa_dense_backward
    return dense(*head, joint, block_mask, scale, options, captured, of_mask)


_library.impl("flex_attention", _attend, "PrivateUse1")
_library.impl("flex_attention_backward", _attend_backward, "PrivateUse1")
