"""Transformers' language models, with seeded weights that are made on the device."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

DTYPE = torch.bfloat16
WEIGHT_DEVIATION = 0.02
# A prime, so that no two rows of a weight start at the same place in the pool.
POOL_LENGTH = 4_194_301
PAD, BOS, EOS = range(3)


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

    def shrunk(self) -> Shape:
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
        mlp = 3 * self.mlp_width * max(self.experts, 1)
        layer = self.width * (2 * self.width + keys_and_values + mlp)
        embeddings = (1 if self.ties_embeddings else 2) * self.vocabulary * self.width
        cache = keys_and_values * cache_length
        return DTYPE.itemsize * (embeddings + self.layers * (layer + cache))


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


def _fill(model: nn.Module, device: str) -> None:
    """Each back end's generator draws other numbers, so all copy from one pool of the CPU's."""
    generator = torch.Generator().manual_seed(0)
    pool = (torch.randn(POOL_LENGTH, generator=generator) * WEIGHT_DEVIATION).to(DTYPE)
    twice = pool.repeat(2).to(device)
    for weight in model.parameters():
        if weight.ndim == 1:
            weight.detach().fill_(1)
            continue
        start = int(torch.randint(POOL_LENGTH, (), generator=generator))
        for part in weight.detach().view(-1).split(POOL_LENGTH):
            part.copy_(twice[start : start + len(part)])


def seeded_model(shape: Shape, device: str) -> Any:
    from transformers import AutoModelForCausalLM

    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(_config(shape), dtype=DTYPE)
    model.to_empty(device=device).tie_weights()
    model.model.rotary_emb = type(model.model.rotary_emb)(model.config).to(device)
    _fill(model, device)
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
            narrow[weight], weight.data = weight.data, weight.data.float()

    def restore(module: nn.Module, *_: Any) -> None:
        for weight in module.parameters(recurse=False):
            weight.data = narrow.pop(weight, weight.data)

    with contextlib.ExitStack() as hooks:
        for module in model.modules():
            hooks.enter_context(module.register_forward_pre_hook(widen))
            hooks.enter_context(module.register_forward_hook(restore, always_call=True))
        yield
