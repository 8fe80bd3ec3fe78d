"""NF4 and FP4 layers. bitsandbytes' own operator would do, but its gradient expands the weight."""

from __future__ import annotations

import functools
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from pumice._libraries.exporting import is_for_device
from pumice._libraries.patching import replace_everywhere
from pumice._quantized.weight import QuantizedWeight, linear


def _linear(input: Tensor, data: Tensor, state: Any, bias: Tensor | None) -> Tensor:
    if state.absmax.dim() != 1:
        raise RuntimeError(
            "bitsandbytes repacked this 4-bit weight for the CPU when it ran there; load it again"
        )
    scales = [state.absmax]
    if state.nested:
        scales += [state.state2.absmax, state.state2.code, state.offset]
    weight = QuantizedWeight(data, scales, state.quant_type, list(state.shape), state.blocksize)
    # Or each call would pass through Params4bit's __torch_function__.
    with torch._C.DisableTorchFunctionSubclass():
        return linear(input, weight, bias)


def patch_matmul(functions: ModuleType) -> None:
    original = functions.matmul_4bit

    @functools.wraps(original)
    def matmul_4bit(
        A: Tensor,
        B: Tensor,
        quant_state: Any,
        out: Tensor | None = None,
        bias: Tensor | None = None,
    ) -> Any:
        # The library deals with bad arguments, and with its deprecated [k, n] weights.
        shape = [*getattr(quant_state, "shape", ())]
        if not (is_for_device(A) and len(shape) == 2 and shape[1] == A.shape[-1]):
            return original(A, B, quant_state, out, bias)
        result = _linear(A, B, quant_state, bias)
        return result if out is None else out.copy_(result)

    replace_everywhere("matmul_4bit", original, matmul_4bit)


def patch_layer(modules: ModuleType) -> None:
    original = modules.Linear4bit.forward

    @functools.wraps(original)
    def forward(self: Any, x: Tensor) -> Any:
        weight = self.weight
        state = getattr(weight, "quant_state", None)
        if state is None or not is_for_device(x):
            return original(self, x)
        if not self.compute_type_is_set:
            self.set_compute_type(x)
            self.compute_type_is_set = True
        dtype = self.compute_dtype or x.dtype
        bias = self.bias
        if bias is not None:
            bias = bias.to(dtype)
        out = _linear(x if x.dtype == dtype else x.to(dtype), weight, state, bias)
        return out if out.dtype == x.dtype else out.to(x.dtype)

    modules.Linear4bit.forward = forward
