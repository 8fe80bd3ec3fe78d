"""Float8Tensor: weights alone, or with quantized activations."""

from __future__ import annotations

import functools
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from pumice._libraries.exporting import is_for_device
from pumice._libraries.torchao.overriding import bias_for, override_embedding, override_linear
from pumice._libraries.torchao.scaled_bytes import find_weight
from pumice._name import NAME
from pumice._quantized.weight import QuantizedWeight, embedding, linear


def _find_weight(weight: Any) -> QuantizedWeight | None:
    return find_weight(weight, str(weight.qdata.dtype).removeprefix("torch."))


def _embedding(indices: Tensor, weight: Any) -> Tensor | None:
    packed = _find_weight(weight)
    return None if packed is None else embedding(indices, packed, weight.dtype)


def patch(module: ModuleType) -> None:
    kind, multiply = module.Float8Tensor, module._float8_addmm_impl

    def float8_linear(input: Tensor, weight: Any, bias: Tensor | None = None) -> Tensor | None:
        settings = weight.act_quant_kwargs
        # The library's _scaled_mm takes scales for tensors and rows. For blocks it needs Triton.
        is_scaled_mm = settings is not None and weight.scale.shape[-1] == 1
        if is_scaled_mm or type(input) is kind or (packed := _find_weight(weight)) is None:
            return None
        if settings is not None:
            input = module._choose_quant_func_and_quantize_tensor(input, settings).dequantize()
        return linear(input, packed, bias_for(input, bias))

    @functools.wraps(multiply)
    def addmm(input: Tensor, transposed: Any, bias: Tensor | None = None) -> Any:
        """What torch.matmul and torch.mm reach."""
        if is_for_device(input) and type(transposed) is kind and transposed.dim() == 2:
            result = float8_linear(input, transposed.t(), bias)
            if result is not None:
                return result
        return multiply(input, transposed, bias)

    override_linear(kind, float8_linear)
    override_embedding(kind, _embedding)
    vars(module)["_float8_addmm_impl"] = addmm


def patch_hardware_check(quant_api: ModuleType) -> None:
    """It asks for a GPU with float8 arithmetic, wherever the weight is. This device needs none."""
    check = quant_api._check_hardware_support

    @functools.wraps(check)
    def check_hardware_support(granularities: Any) -> None:
        try:
            check(granularities)
        except AssertionError:
            if not torch.accelerator.is_available():
                raise

    vars(quant_api)["_check_hardware_support"] = check_hardware_support
    if NAME == "cuda":  # where it also asks for a later capability than the device states
        vars(quant_api)["is_sm_at_least_89"] = lambda: True
