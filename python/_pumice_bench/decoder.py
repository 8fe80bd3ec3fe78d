"""A language model with a static cache, and the work on it that the decoders group times."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from unittest import mock

import torch

from _pumice_bench.case import CALLS_UNTIL_REPLAY
from _pumice_bench.decoder_cases import CHECKED_STEPS, DecoderCase, Mode
from _pumice_bench.decoder_models import Shape, in_float32, seeded_model, seeded_tokens
from _pumice_bench.models import NEW_TOKENS, PROMPT_TOKENS, decode, logits_of_each_step


@dataclass(frozen=True)
class Work:
    run: Callable[[], object]  # ends by reading its result back
    logits: torch.Tensor  # at the case's checked positions


class Decoder:
    def __init__(self, shape: Shape, cache_length: int, device: str) -> None:
        from transformers import CompileConfig, StaticCache

        self.shape = shape
        self.model = seeded_model(shape, device)
        self.tokens = seeded_tokens(shape, cache_length, device)
        self.cache = StaticCache(config=self.model.config, max_cache_len=cache_length)
        self.cache.early_initialization(
            1, shape.key_heads, shape.width // shape.heads, self.model.dtype, self.model.device
        )
        self.lengths = [layer.cumulative_length for layer in self.cache.layers]
        is_renamed = "cache" in inspect.signature(self.model.forward).parameters
        self._with_cache = {"cache" if is_renamed else "past_key_values": self.cache}
        self._default_experts = self.model.config._experts_implementation
        # The prompt's graph would otherwise be compiled for any length, as it comes second.
        self._compile_config = CompileConfig(mode="reduce-overhead", dynamic=False)
        self._compile_config._compile_all_devices = True

    def resident_bytes(self) -> int:
        cached = [each for layer in self.cache.layers for each in (layer.keys, layer.values)]
        return sum(tensor.nbytes for tensor in (*self.model.parameters(), *cached))

    def use_experts(self, implementation: str | None) -> None:
        if self.shape.experts:
            self.model.set_experts_implementation(implementation or self._default_experts)

    def _expanded(self) -> contextlib.AbstractContextManager[None]:
        if not self.shape.quantization:
            return contextlib.nullcontext()
        from _pumice_bench.quantized_decoder import expanded_to_float32

        return expanded_to_float32(self.model)

    def plain_logits(self, positions: range) -> tuple[torch.Tensor, torch.Tensor]:
        """From one eager pass without a cache: in the model's dtype, and in float32."""

        def logits() -> torch.Tensor:
            tokens = self.tokens[:, : positions.stop]
            output = self.model(tokens, use_cache=False, logits_to_keep=len(positions))
            return _on_host(output.logits)

        self.use_experts("eager")
        rounded = logits()
        with in_float32(self.model), self._expanded():
            return rounded, logits()

    def prepare(self, case: DecoderCase, mode: Mode) -> Work:
        """Leaves the cache as the work needs it, and every run of the work leaves it so again."""
        self.use_experts(mode.experts)
        torch._foreach_zero_(self.lengths)
        if case.work == "generate":
            return self._generation(mode)
        # This is the function that `generate` calls, so a token needs no compilation of its own.
        forward = (
            self.model.get_compiled_call(self._compile_config) if mode.compiles else self.model
        )
        return (self._prompt if case.work == "prompt" else self._token)(forward, case.keys)

    def _repeated(self, forward: Callable[..., Any], inputs: dict[str, Any]) -> Work:
        count = inputs["input_ids"].shape[1]

        def logits() -> torch.Tensor:
            result: torch.Tensor = forward(**inputs, return_dict=True).logits
            torch._foreach_sub_(self.lengths, count)  # so the next run sees the same keys
            return result

        results = [_on_host(logits()) for _ in range(CALLS_UNTIL_REPLAY)]
        return Work(lambda: logits().argmax().item(), results[-1])

    def _inputs_of_last_steps(self, keys: int) -> list[dict[str, Any]]:
        """Fills the cache, and gives what `generate` passes to the model for the checked steps."""
        steps = []
        prepare_inputs = self.model.prepare_inputs_for_generation

        @functools.wraps(prepare_inputs)
        def noted(*args: Any, **kwargs: Any) -> Any:
            steps.append(prepare_inputs(*args, **kwargs))
            return steps[-1]

        with mock.patch.object(self.model, "prepare_inputs_for_generation", noted):
            tokens, prompt = self.tokens[:, : keys + 1], keys - CHECKED_STEPS
            logits_of_each_step(
                self.model, tokens, prompt, disable_compile=True, **self._with_cache
            )
        torch._foreach_sub_(self.lengths, CHECKED_STEPS)
        return steps[-CHECKED_STEPS:]

    def _token(self, forward: Callable[..., Any], keys: int) -> Work:
        *earlier, last = self._inputs_of_last_steps(keys)
        logits = [_on_host(forward(**inputs, return_dict=True).logits) for inputs in earlier]
        work = self._repeated(forward, last)
        return Work(work.run, torch.cat([*logits, work.logits]))

    def _prompt(self, forward: Callable[..., Any], keys: int) -> Work:
        inputs = {"input_ids": self.tokens[:, :keys].clone(), "logits_to_keep": 1}
        return self._repeated(forward, {**inputs, "use_cache": True, **self._with_cache})

    def _generation(self, mode: Mode) -> Work:
        options: dict[str, Any] = {"disable_compile": not mode.compiles, **self._with_cache}
        if mode.compiles:
            options["compile_config"] = self._compile_config
        tokens = self.tokens[:, : PROMPT_TOKENS + NEW_TOKENS]

        def run() -> object:
            torch._foreach_zero_(self.lengths)
            return decode(self.model, tokens, **options).tolist()

        return Work(run, _on_host(logits_of_each_step(self.model, tokens, **options)))


def _on_host(logits: torch.Tensor) -> torch.Tensor:
    """A row for each position. The next replay of a CUDA graph overwrites its results."""
    return logits.to("cpu", torch.float32, copy=True).flatten(0, -2)
