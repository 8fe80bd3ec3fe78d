"""Takes over a function of one of torchao's tensor classes, for the device alone."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from pumice._libraries.exporting import is_for_device

# A kernel returns None for a call that it leaves to the library.
Kernel = Callable[..., Tensor | None]


@functools.cache
def _warn_once(format: str) -> None:
    warnings.warn(
        f"Pumice has no decoder for torchao's {format}, so each call expands the weight",
        stacklevel=1,
    )


def warn_of_expansion(format: str) -> None:
    if not torch.compiler.is_dynamo_compiling():
        _warn_once(format)


def _override(kind: Any, table: Any, function: Any, kernel: Kernel) -> None:
    """`function` takes an input and then the weight."""
    original = table[kind].get(function)

    def implementation(func: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if len(args) > 1 and type(args[1]) is kind and is_for_device(args[0]):
            result = kernel(*args, **kwargs)
            if result is not None:
                return result
        if original is not None:
            return original(func, types, args, kwargs)
        with torch._C.DisableTorchFunctionSubclass():
            return func(*args, **kwargs)

    table[kind][function] = implementation


def override_linear(kind: Any, kernel: Kernel) -> None:
    _override(kind, kind._TORCH_FN_TABLE, F.linear, kernel)
    _override(kind, kind._ATEN_OP_TABLE, torch.ops.aten.linear.default, kernel)


def override_embedding(kind: Any, kernel: Kernel) -> None:
    def look_up(indices: Tensor, weight: Any, *args: Any, **options: Any) -> Tensor | None:
        return None if args or options.get("max_norm") else kernel(indices, weight)

    _override(kind, kind._TORCH_FN_TABLE, F.embedding, look_up)


def scaled_input(input: Tensor, weight: Any) -> Tensor:
    """AWQ and SmoothQuant move part of a weight's scale to its input."""
    scale = weight.act_pre_scale
    return input if scale is None else (input * scale).to(input.dtype)


def bias_for(input: Tensor, bias: Tensor | None) -> Tensor | None:
    return None if bias is None else bias.to(input.dtype)


def patch_intx(module: ModuleType) -> None:
    kind = module.IntxUnpackedToInt8Tensor
    override_linear(kind, lambda *args, **kwargs: warn_of_expansion(kind.__name__))
