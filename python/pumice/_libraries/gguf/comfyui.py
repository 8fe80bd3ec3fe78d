"""ComfyUI-GGUF's layers, which would expand a weight at each call, and add any LoRA to it."""

from __future__ import annotations

import functools
import sys
from types import ModuleType
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from pumice._libraries.gguf.formats import DECODED, warn_of_missing_decoders
from pumice._libraries.patching import apply
from pumice._name import NAME
from pumice._quantized.weight import QuantizedWeight, dequantize, embedding, linear


class _Lora(NamedTuple):
    up: Tensor
    down: Tensor
    scale: float
    first_row: int


def _stored(tensor: Any, device: torch.device) -> QuantizedWeight | None:
    """As the file shapes it. A weight whose rows hold no whole blocks was reshaped for the file."""
    import gguf

    kind = getattr(tensor, "tensor_type", None)
    if device.type != NAME or kind is None:
        return None
    format = kind.name.lower()
    if format not in DECODED:
        warn_of_missing_decoders([format], "ComfyUI-GGUF expands those weights at each call")
        return None
    blocks = tensor.as_subclass(Tensor).flatten(0, -2)
    values, size = gguf.GGML_QUANT_SIZES[kind]
    return QuantizedWeight(blocks, [], format, [len(blocks), blocks.shape[1] // size * values], 0)


def _matrix(tensor: Any, device: torch.device) -> QuantizedWeight | None:
    weight = _stored(tensor, device)
    return weight if weight and weight.shape == list(tensor.shape) else None


def _on(weight: QuantizedWeight, device: torch.device) -> QuantizedWeight:
    """A model that does not fit leaves some weights on the host."""
    return weight._replace(data=weight.data.to(device))


def _loras(weight: Any) -> list[_Lora] | None:
    """The weight's patches, unless one of them is no plain LoRA."""
    loras = []
    for patches, _ in getattr(weight, "patches", []):
        for strength, adapter, own_strength, part, function in patches:
            if getattr(adapter, "name", None) != "lora" or own_strength != 1 or function:
                return None
            up, down, alpha, *extras = adapter.weights
            dimension, first_row, rows = part or (0, 0, weight.shape[0])
            fits = (up.shape, down.shape[1:]) == ((rows, len(down)), weight.shape[1:])
            if dimension or not fits or any(extra is not None for extra in extras):
                return None
            scale = strength * (1 if alpha is None else alpha / len(down))
            loras.append(_Lora(up, down, scale, first_row))
    return loras


def _patch_linear(layer: Any) -> None:
    original = layer.forward_ggml_cast_weights

    @functools.wraps(original)
    def forward(self: Any, input: Tensor) -> Any:
        weight = _matrix(self.weight, input.device)
        if weight is None or (loras := _loras(self.weight)) is None:
            return original(self, input)
        bias = self.bias
        if bias is not None:
            bias = self.get_weight(bias.to(input.device), input.dtype).to(input.dtype)
        out = linear(input, _on(weight, input.device), bias)
        for up, down, scale, first_row in loras:
            change = F.linear(F.linear(input, down.to(input)), up.to(input))
            out.narrow(-1, first_row, len(up)).add_(change, alpha=scale)
        return out

    layer.forward_ggml_cast_weights = forward


def _patch_embedding(layer: Any) -> None:
    original = layer.forward_ggml_cast_weights

    @functools.wraps(original)
    def forward(self: Any, input: Tensor, out_dtype: torch.dtype | None = None) -> Any:
        weight = _matrix(self.weight, input.device)
        if weight is None or getattr(self.weight, "patches", None) or self.max_norm is not None:
            return original(self, input, out_dtype)
        return embedding(input, _on(weight, input.device), out_dtype or torch.float32)

    layer.forward_ggml_cast_weights = forward


def _patch_layers(operations: Any, ops: ModuleType) -> None:
    original = ops.dequantize_tensor

    # For convolutions and other patches, which need the values: one kernel makes them.
    @functools.wraps(original)
    def dequantize_tensor(tensor: Any, dtype: Any = None, *args: Any, **kwargs: Any) -> Any:
        if (weight := _stored(tensor, tensor.device)) is None:
            return original(tensor, dtype, *args, **kwargs)
        return dequantize(weight, dtype or torch.float16).view(tensor.shape)

    _patch_linear(operations.Linear)
    _patch_embedding(operations.Embedding)
    vars(ops)["dequantize_tensor"] = dequantize_tensor


def patch(comfy_ops: ModuleType) -> None:
    """A custom node's modules are named after its folder, so it is known by a class it derives."""

    def notice(subclass: type) -> None:
        if subclass.__name__ == "GGMLOps":
            apply(functools.partial(_patch_layers, subclass), sys.modules[subclass.__module__])

    for subclass in comfy_ops.manual_cast.__subclasses__():
        notice(subclass)
    comfy_ops.manual_cast.__init_subclass__ = classmethod(notice)
