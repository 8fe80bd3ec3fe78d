"""The cases of the decoders group, and the ways in which a back end may run them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import torch

from _pumice_bench.decoder_models import DTYPE, LLAMA_1B, LLAMA_8B, OLMOE, QUANTIZATIONS, Shape
from _pumice_bench.models import NEW_TOKENS, PROMPT_TOKENS

DECODERS = "decoders"
# It has no peer in PyTorch, so Pumice is timed alone.
QUANTIZED_DECODERS = "quantized_decoders"
# One step's error varies too much with rounding, which may also choose other experts.
CHECKED_STEPS = 8
# A process's own memory, a prompt's activations, and one module of the reference in float32.
WORKING_BYTES = 5 << 29


@dataclass(frozen=True)
class DecoderCase:
    shape: Shape
    work: str  # "token", "generate", "prompt", or "exported": a token from the exported file
    keys: int  # in the cache, once the work is done
    cache_length: int
    needed_bytes: float  # on one side

    worker: ClassVar[str] = "_pumice_bench.decoder_worker"
    dtype: ClassVar[torch.dtype] = DTYPE

    @property
    def model(self) -> str:
        return self.shape.name

    @property
    def is_exported(self) -> bool:
        return self.work == "exported"

    @property
    def name(self) -> str:
        words = {
            "token": f"a token with {self.keys} keys",
            "generate": f"generate {NEW_TOKENS} tokens",
            "prompt": f"a prompt of {self.keys}",
            "exported": "exported, against torch.compile",
        }
        return f"{self.shape.name}, {words[self.work]}"

    @property
    def group(self) -> str:
        return QUANTIZED_DECODERS if self.shape.quantization else DECODERS

    @property
    def subgroup(self) -> str:
        return "experts" if self.shape.experts else self.work

    @property
    def checked_positions(self) -> range:
        count = {"generate": NEW_TOKENS, "prompt": 1}.get(self.work, CHECKED_STEPS)
        return range(self.keys - count, self.keys)


@dataclass(frozen=True)
class Mode:
    compiles: bool
    experts: str | None = None  # Transformers' name for an implementation; None is its default

    @property
    def name(self) -> str:
        return ", ".join(filter(None, ("compiled" if self.compiles else "eager", self.experts)))


def modes_of(back_end: str, shape: Shape) -> list[Mode]:
    """A peer's time is that of its fastest mode. The CPU is only eager, as in the other groups."""
    if back_end == "pumice" or not shape.experts:
        return [Mode(compiles=back_end != "cpu")]
    compiling = (False,) if back_end == "cpu" else (False, True)
    return [Mode(each, experts) for each in compiling for experts in ("grouped_mm", "batched_mm")]


def decoder_cases(small: bool) -> Iterator[DecoderCase]:
    few, many, prompt, cache_length = (20, 90, 64, 128) if small else (200, 3000, 2048, 4096)
    works = [
        ("token", few),
        ("token", many),
        ("generate", PROMPT_TOKENS + NEW_TOKENS - 1),  # the last token is never fed back
        ("prompt", prompt),
    ]
    works_of = {LLAMA_1B: [*works, ("exported", few)], LLAMA_8B: works, OLMOE: works[:1]}
    for quantization in QUANTIZATIONS:
        for shape in (LLAMA_1B, LLAMA_8B):
            works_of[shape.quantized(quantization)] = [*works[:2], works[3]]
    for shape, chosen in works_of.items():
        sized = shape.shrunk() if small else shape
        needed = sized.resident_bytes(cache_length) + (0 if small else WORKING_BYTES)
        for work, keys in chosen:
            yield DecoderCase(sized, work, keys, cache_length, needed)
