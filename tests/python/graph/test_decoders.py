"""Transformers' decoders, compiled, with a static cache."""

import os
import re
import sys

import pytest
import torch
from transformers import EncoderDecoderCache, StaticCache

import pumice
from support.decoders import DECODERS, WIDTH, WINDOW, WORDS
from support.graphs import assert_near, kernels_of
from support.process import run_python

TOKENS = torch.randint(3, WORDS, (2, 12), generator=torch.Generator().manual_seed(0))
FRAMES = torch.randn(2, 10, WIDTH, generator=torch.Generator().manual_seed(0))


class Decoding:
    def __init__(self, name, device, slots, **settings):
        self.model = DECODERS[name](**settings).to(device).requires_grad_(False)
        self.device, self.frames = device, None
        self.cache = StaticCache(self.model.config, slots)
        if name == "whisper":
            self.frames = FRAMES.to(device)
            self.cache = EncoderDecoderCache(self.cache, StaticCache(self.model.config, 10))
        self.compiled = torch.compile(self.logits, fullgraph=True)

    def logits(self, tokens):
        if self.frames is None:
            return self.model(tokens, past_key_values=self.cache).logits
        given = {"encoder_outputs": (self.frames[: len(tokens)],), "decoder_input_ids": tokens}
        return self.model(**given, past_key_values=self.cache).logits

    def start(self, tokens):
        """Eagerly, which makes the cache."""
        return self.logits(tokens.to(self.device))

    def step(self, tokens):
        return (self.logits if self.device == "cpu" else self.compiled)(tokens.to(self.device))


@pytest.mark.parametrize("name", DECODERS)
def test_every_step_gives_the_cpus_logits(name):
    """Gemma's window fills on the way. Only the first token of each length is compiled."""
    slots = 260 if name in ("gpt2", "whisper") else 1100  # enough for key spans, and for split-KV
    cpu, gpu = (Decoding(name, device, slots) for device in ("cpu", "vulkan"))
    batch = TOKENS[: 2 if name == "phi" else 1]
    first, *rest = batch.split([WINDOW - 3, 2, 1, 1, 1, 1, 5], dim=1)
    assert_near(gpu.start(first), cpu.start(first))
    for tokens in rest[: 6 if name == "llama" else 5][name == "gemma3" :]:
        with pumice.profile() as log:
            logits = gpu.step(tokens)
        assert_near(logits, cpu.step(tokens))
        assert any("+scatter" in each.name for each in log.runs)


def test_a_llama_layer_takes_at_most_twelve_dispatches():
    def kernels(layers):
        torch.compiler.reset()
        llama = Decoding("llama", "vulkan", 2048, num_hidden_layers=layers)
        llama.model.bfloat16()
        llama.start(TOKENS[:1])
        return kernels_of(llama.compiled, TOKENS[:1, :1].vulkan())[1]

    few, more = kernels(1), kernels(3)
    assert len(more) - len(few) <= 2 * 12
    assert sum("attention_key_spans" in name for name in more) == 1
    assert sum("matmul_siblings" in name for name in more) == 2 * 3


def test_temporary_memory_does_not_grow_with_the_cache():
    code = """
import torch, transformers, pumice
from support.decoders import DECODERS
model = DECODERS["llama"](num_hidden_layers=1).vulkan().requires_grad_(False)
token = torch.ones(1, 1, dtype=torch.long, device="vulkan")
for slots in (2048, 32768):
    cache = transformers.StaticCache(model.config, slots)
    model(token, past_key_values=cache)
    torch.compile(model, fullgraph=True, dynamic=False)(token, past_key_values=cache)
"""
    plans = run_python(code, PUMICE_PRINT_PLANS="1", PYTHONPATH=os.pathsep.join(sys.path)).stderr
    small, large = re.findall(r"an arena of (\d+) bytes", plans)
    assert small == large


def test_a_position_beyond_the_cache_raises_and_changes_nothing():
    cpu, gpu = (Decoding("llama", device, 6) for device in ("cpu", "vulkan"))
    prompt, too_many, token = TOKENS[:1, :8].split([4, 3, 1], dim=1)
    cpu.start(prompt), gpu.start(prompt)

    def state():
        layers = gpu.cache.layers
        return [
            x.cpu() for each in layers for x in (each.keys, each.values, each.cumulative_length)
        ]

    before = state()
    with pytest.raises(RuntimeError, match="index 6 is out of bounds for size 6"):
        gpu.step(too_many).cpu()
    assert all(map(torch.equal, state(), before))
    assert_near(gpu.step(token), cpu.step(token))
