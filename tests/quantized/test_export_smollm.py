"""A real language model, quantized by export, and run through pumice-run."""

import heapq
import os

import gguf
import pytest
import torch
import transformers
from transformers.integrations.executorch import TorchExportableModuleForDecoderOnlyLM

import pumice
from support.graphs import assert_near, run_in_turn
from support.quantized_export import with_rounded_weights

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
NAMES = ["int8", "int4"]
CACHE, NEW_TOKENS = 64, 8
MIB = 2**20


def formats_of(model, name):
    def format_of(key, weight):
        if name == "int8" or "embed_tokens" in key:
            return "int8"
        return "q4_k" if weight.shape[1] % 256 == 0 else "iq4_nl"

    return {key: format_of(key, w) for key, w in model.named_parameters() if w.dim() == 2}


@torch.no_grad()
def test_it_loses_less_than_plain_q4_0():
    """By the mean KL divergence of its predictions, on English prose."""
    model = transformers.AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    tokens = tokenizer(" ".join(heapq.__about__.split()), return_tensors="pt").input_ids[:, :256]
    original = model(tokens).logits.log_softmax(2)

    def divergence_of(changed):
        predicted = changed(tokens).logits.log_softmax(2)
        return (original.exp() * (original - predicted)).sum(2).mean().item()

    int8, int4 = (divergence_of(with_rounded_weights(model, formats_of(model, n))) for n in NAMES)
    kind = gguf.GGMLQuantizationType.Q4_0
    for weight in model.model.layers.parameters():
        if weight.dim() == 2:
            weight.copy_(
                torch.from_numpy(gguf.dequantize(gguf.quantize(weight.numpy(), kind), kind))
            )
    plain = divergence_of(model)
    print(f"KL divergence: int8 {int8:.4f}, int4 {int4:.4f}, plain Q4_0 {plain:.4f}")
    assert 10 * int8 < int4 < plain


@pytest.mark.parametrize("name", NAMES)
@torch.no_grad()
def test_it_is_small_and_generates_as_its_weights_do_on_the_cpu(name, tmp_path, monkeypatch):
    model = transformers.AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    chat = [{"role": "user", "content": "What is the capital of France?"}]
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
    formats, asked = formats_of(model, name), prompt["input_ids"].shape[1]
    reference = with_rounded_weights(model, formats)
    tokens = reference.generate(**prompt, max_new_tokens=NEW_TOKENS, do_sample=False)
    assert "Paris" in tokenizer.decode(tokens[0, asked:])
    logits = reference(tokens).logits
    del reference

    model.generation_config.update(use_cache=True, cache_implementation="static")
    decoder = TorchExportableModuleForDecoderOnlyLM(model, batch_size=1, max_cache_len=CACHE).model
    length, path = torch.export.Dim("length", min=1, max=CACHE), tmp_path / "decoder.pt2"
    inputs = {"input_ids": torch.tensor([[1, 2]]), "cache_position": torch.arange(2)}
    shapes = {"input_ids": {1: length}, "cache_position": {0: length}}
    pumice.export(decoder, (), path, kwargs=inputs, dynamic_shapes=shapes, quantize=name)
    bits = {"int8": 8, "iq4_nl": 4.5, "q4_k": 4.5}
    packed = sum(model.get_parameter(key).numel() * bits[each] / 8 for key, each in formats.items())
    print(f"{name}: {path.stat().st_size:,} bytes")
    assert packed < path.stat().st_size < packed + 8 * MIB  # the graph, scales and norms

    # Expanded, the weights would take 513 MiB.
    limits = f"{os.getenv('PUMICE_LIMITS', '')},memory_bytes={int(packed) + 48 * MIB}"
    monkeypatch.setenv("PUMICE_LIMITS", limits)
    spans = [(0, asked), *((at, at + 1) for at in range(asked, tokens.shape[1] - 1))]
    expected = [logits[:, a:b] for a, b in spans]
    actual = run_in_turn(path, [(tokens[:, a:b], torch.arange(a, b)) for a, b in spans], expected)
    assert_near(actual, expected)
    assert [each[0, -1].argmax().item() for each in actual] == tokens[0, asked:].tolist()
