"""Gives a language model seeded quantized weights. Only Pumice's process imports this."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from _pumice_bench.decoder_models import DTYPE, Shape
from _pumice_bench.packed_weights import GGUF_BLOCKS, Packed, seeded_weight
from pumice._libraries.gguf.layers import PackedEmbedding, PackedLayer, PackedLinear
from pumice._quantized.weight import QuantizedWeight, dequantize, linear


class _ScaledLinear(nn.Module):
    """Stands for the layers of bitsandbytes and torchao, which call the same operator."""

    def __init__(self, weight: Packed) -> None:
        super().__init__()
        self.blocks = nn.Parameter(weight.data, requires_grad=False)
        self.scales = nn.Parameter(weight.scales[0], requires_grad=False)
        self.format, self.group = weight.format, weight.group

    def forward(self, input: Tensor) -> Tensor:
        return linear(input, _with_scales(self))


def _with_scales(layer: _ScaledLinear) -> QuantizedWeight:
    rows, pairs = layer.blocks.shape
    return QuantizedWeight(
        layer.blocks, [layer.scales], layer.format, [rows, 2 * pairs], layer.group
    )


def quantize(model: Any, shape: Shape, device: str) -> None:
    """Replaces the layers of a model that is on the meta device, and leaves the rest there."""
    for seed, (name, layer) in enumerate(list(model.named_modules())):
        if not isinstance(layer, nn.Linear | nn.Embedding) or not (format := shape.format_of(name)):
            continue
        rows, columns = layer.weight.shape
        weight = seeded_weight(format, rows, columns, device, seed)
        kind = PackedLinear if isinstance(layer, nn.Linear) else PackedEmbedding
        is_gguf = format in GGUF_BLOCKS
        model.set_submodule(
            name, kind(weight.data, format, columns, DTYPE) if is_gguf else _ScaledLinear(weight)
        )
    if shape.ties_embeddings and isinstance(model.lm_head, PackedLayer):
        model.lm_head.blocks = model.model.embed_tokens.blocks


@contextlib.contextmanager
def expanded_to_float32(model: nn.Module) -> Iterator[None]:
    """Each layer's result is replaced by the dense operator's, on the expanded weight."""

    def dense(layer: Any, inputs: tuple[Tensor], _: Tensor) -> Tensor:
        if isinstance(layer, _ScaledLinear):
            weight = _with_scales(layer)
        else:
            weight = QuantizedWeight(layer.blocks, [], layer.format, list(layer.weight.shape))
        operator = F.embedding if isinstance(layer, PackedEmbedding) else F.linear
        result: Tensor = operator(inputs[0], dequantize(weight, torch.float32))
        return result

    with contextlib.ExitStack() as hooks:
        for layer in model.modules():
            if isinstance(layer, PackedLayer | _ScaledLinear):
                hooks.enter_context(layer.register_forward_hook(dense))
        yield
