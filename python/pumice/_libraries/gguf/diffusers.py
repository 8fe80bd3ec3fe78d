"""diffusers' GGUF layer, which would expand its weight at each call."""

from __future__ import annotations

import functools
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from pumice._libraries.gguf.formats import DECODED, warn_of_missing_decoders
from pumice._libraries.gguf.layers import has_decoders
from pumice._quantized.weight import QuantizedWeight, linear


def _leave_results_plain(parameter: Any) -> None:
    """A compiled graph takes the parameters, so its results would be marked as blocks too."""
    original = parameter.__torch_function__.__func__

    def torch_function(cls: type, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if torch.compiler.is_dynamo_compiling() or getattr(func, "namespace", None) != "pumice":
            return original(cls, func, types, args, kwargs)
        with torch._C.DisableTorchFunctionSubclass():
            return func(*args, **kwargs or {})

    parameter.__torch_function__ = classmethod(torch_function)


def patch(utils: ModuleType) -> None:
    _leave_results_plain(utils.GGUFParameter)
    original = utils.GGUFLinear.forward
    formats = {kind: kind.name.lower() for kind in utils.GGML_QUANT_SIZES}

    @functools.wraps(original)
    def forward(self: Any, inputs: Tensor) -> Any:
        weight = self.weight
        if not (has_decoders(inputs) and hasattr(weight, "quant_type")):
            return original(self, inputs)
        format = formats[weight.quant_type]
        if format not in DECODED:
            warn_of_missing_decoders([format], "diffusers expands those weights at each call")
            return original(self, inputs)
        shape = [self.out_features, self.in_features]
        bias = None if self.bias is None else self.bias.to(inputs.dtype)
        blocks = weight.as_tensor() if isinstance(weight, utils.GGUFParameter) else weight
        return linear(inputs, QuantizedWeight(blocks, [], format, shape, 0), bias)

    utils.GGUFLinear.forward = forward
