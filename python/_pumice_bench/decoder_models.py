"""Transformers' language models, with seeded weights that are made on the device."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from _pumice_bench.packed_weights import GGUF_BLOCKS
from _pumice_bench.seeded import normal_filler

DTYPE = torch.bfloat16
WEIGHT_DEVIATION = 0.02
PAD, BOS, EOS = range(3)
QUANTIZATIONS = ("Q4_K_M", "Q8_0", "NF4", "int4")


@dataclass(frozen=True)
class Shape:
    name: str
    layers: int
    width: int
    heads: int
    key_heads: int
    mlp_width: int
    vocabulary: int
    ties_embeddings: bool = False
    rope_factor: float = 1.0
    experts: int = 0
    chosen_experts: int = 0
    quantization: str = ""

    def quantized(self, quantization: str) -> Shape:
        name = f"{self.name} {quantization}"
        return dataclasses.replace(self, name=name, quantization=quantization)

    def format_of(self, module: str) -> str:
        """As llama.cpp mixes formats. Transformers leaves the vocabulary's layers out of others."""
        is_in_a_layer = ".layers." in module
        if self.quantization != "Q4_K_M":
            return self.quantization.lower() if is_in_a_layer or self.quantization == "Q8_0" else ""
        if not is_in_a_layer:
            return "q6_k" if module == "lm_head" or self.ties_embeddings else "q4_k"
        layer, eighth = int(module.split(".")[2]), self.layers // 8
        has_more_bits = not eighth <= layer < 7 * self.layers // 8 or (layer - eighth) % 3 == 2
        return "q6_k" if has_more_bits and module.endswith(("v_proj", "down_proj")) else "q4_k"

    def shrunk(self) -> Shape:
        if self.quantization:  # a row holds whole blocks
            return dataclasses.replace(
                self, layers=1, width=256, heads=4, key_heads=1, mlp_width=512, vocabulary=512
            )
        return dataclasses.replace(
            self,
            layers=1,
            width=self.width // 32,
            heads=self.heads // 8,
            key_heads=self.key_heads // 8,
            mlp_width=self.mlp_width // 32,
            vocabulary=512,
            experts=self.experts // 8,
            chosen_experts=self.chosen_experts // 4,
        )

    def resident_bytes(self, cache_length: int) -> int:
        """Of the weights and the cache. Norms and routers are too small to count."""
        keys_and_values = 2 * self.key_heads * self.width // self.heads
        mlp = self.mlp_width * max(self.experts, 1)
        # Each weight has the model's width as one side, and this as the other.
        sides = {"lm_head": self.vocabulary}
        sides["model.embed_tokens"] = 0 if self.ties_embeddings else self.vocabulary
        in_a_layer = {"q": self.width, "k": keys_and_values // 2, "v": keys_and_values // 2}
        in_a_layer |= {"o": self.width, "gate": mlp, "up": mlp, "down": mlp}
        for layer in range(self.layers):
            sides |= {f"model.layers.{layer}.{key}_proj": side for key, side in in_a_layer.items()}
        weights = sum(side * _bytes_a_value(self.format_of(name)) for name, side in sides.items())
        cache = DTYPE.itemsize * self.layers * keys_and_values * cache_length
        return round(self.width * weights) + cache


def _bytes_a_value(format: str) -> float:
    if block := GGUF_BLOCKS.get(format):
        return block.size / block.values
    return {"nf4": 1 / 2 + 4 / 64, "int4": 1 / 2 + 4 / 128}.get(format, DTYPE.itemsize)


LLAMA_1B = Shape("Llama 1B", 16, 2048, 32, 8, 8192, 128256, ties_embeddings=True, rope_factor=32.0)
LLAMA_8B = Shape("Llama 8B", 32, 4096, 32, 8, 14336, 128256, rope_factor=8.0)
OLMOE = Shape("OLMoE 7B", 16, 2048, 16, 16, 1024, 50304, experts=64, chosen_experts=8)


def _config(shape: Shape) -> Any:
    from transformers import LlamaConfig, OlmoeConfig

    common: dict[str, Any] = {
        "num_hidden_layers": shape.layers,
        "hidden_size": shape.width,
        "num_attention_heads": shape.heads,
        "num_key_value_heads": shape.key_heads,
        "intermediate_size": shape.mlp_width,
        "vocab_size": shape.vocabulary,
        "tie_word_embeddings": shape.ties_embeddings,
        "rms_norm_eps": 1e-5,
        "pad_token_id": PAD,
        "bos_token_id": BOS,
        "eos_token_id": EOS,
    }
    if shape.experts:
        routing = {"num_experts": shape.experts, "num_experts_per_tok": shape.chosen_experts}
        return OlmoeConfig(**common | routing)
    rope = {
        "rope_type": "llama3",
        "rope_theta": 500_000.0,
        "factor": shape.rope_factor,
        "low_freq_factor": 1.0,
        "high_freq_factor": 4.0,
        "original_max_position_embeddings": 8192,
    }
    return LlamaConfig(**common | {"max_position_embeddings": 131072, "rope_parameters": rope})


def seeded_model(shape: Shape, device: str) -> Any:
    from transformers import AutoModelForCausalLM

    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(_config(shape), dtype=DTYPE)
    if shape.quantization:
        from _pumice_bench.quantized_decoder import quantize

        quantize(model, shape, device)
    packed = {weight for weight in model.parameters() if not weight.is_meta}
    for module in model.modules():
        if any(weight.is_meta for weight in module.parameters(recurse=False)):
            module.to_empty(device=device, recurse=False)
    if not shape.format_of("lm_head"):
        model.tie_weights()
    model.model.rotary_emb = type(model.model.rotary_emb)(model.config).to(device)
    fill = normal_filler(WEIGHT_DEVIATION, DTYPE, device)
    for weight in model.parameters():
        if weight not in packed:
            weight.detach().fill_(1) if weight.ndim == 1 else fill(weight)
    return model.eval()


def seeded_tokens(shape: Shape, count: int, device: str) -> torch.Tensor:
    generator = torch.Generator().manual_seed(0)
    return torch.randint(EOS + 1, shape.vocabulary, (1, count), generator=generator).to(device)


@contextlib.contextmanager
def in_float32(model: nn.Module) -> Iterator[None]:
    """Widens one module's weights at a time, since a whole second model might not fit."""
    narrow: dict[nn.Parameter, torch.Tensor] = {}

    def widen(module: nn.Module, _: Any) -> None:
        for weight in module.parameters(recurse=False):
            if not hasattr(module, "blocks"):  # which is packed
                narrow[weight], weight.data = weight.data, weight.data.float()

    def restore(module: nn.Module, *_: Any) -> None:
        for weight in module.parameters(recurse=False):
            weight.data = narrow.pop(weight, weight.data)

    with contextlib.ExitStack() as hooks:
        for module in model.modules():
            hooks.enter_context(module.register_forward_pre_hook(widen))
            hooks.enter_context(module.register_forward_hook(restore, always_call=True))
        yield
