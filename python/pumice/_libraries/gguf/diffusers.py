"""diffusers' GGUF layer, which would expand its weight at each call."""

from __future__ import annotations

import functools
from types import ModuleType
from typing import Any

from torch import Tensor

from pumice._libraries.gguf.formats import DECODED, warn_of_missing_decoders
from pumice._libraries.gguf.layers import has_decoders
from pumice._quantized.weight import QuantizedWeight, linear


def patch(utils: ModuleType) -> None:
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
