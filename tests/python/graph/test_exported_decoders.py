"""Transformers' decoders in its own wrappers: one file takes the prompt, and then each step."""

import itertools

import pytest
import torch
from transformers.integrations import executorch as wrappers

import pumice
from pumice._cli import main as pumice_command
from support.decoders import DECODERS, WIDTH, WINDOW, WORDS
from support.graphs import assert_near, run_in_turn

CACHE = 12
LENGTH = torch.export.Dim("length", min=1, max=CACHE)
# A prompt that is longer than the sliding window, and then steps until the cache is full.
SPANS = list(itertools.pairwise([0, *range(WINDOW + 2, CACHE + 1)]))


@pytest.fixture(autouse=True)
def without_gradients():
    with torch.no_grad():
        yield


@pytest.fixture
def tokens():
    return torch.randint(3, WORDS, (1, CACHE))


def check_steps(path, tokens, logits, *context):
    """`logits` are the CPU's for all of the tokens at once, with no cache."""
    runs = [(tokens[:, a:b], *context, torch.arange(a, b)) for a, b in SPANS]
    expected = [logits[:, a:b] for a, b in SPANS]
    assert_near(run_in_turn(path, runs, expected), expected)


def wrapped(model):
    model.generation_config.cache_implementation = "static"
    return wrappers.TorchExportableModuleForDecoderOnlyLM(model, batch_size=1, max_cache_len=CACHE)


def examples(tokens):
    inputs = {"input_ids": tokens[:, :3].clone(), "cache_position": torch.arange(3)}
    return inputs, {"input_ids": {1: LENGTH}, "cache_position": {0: LENGTH}}


@pytest.mark.parametrize("name", ["llama", "gemma3", "phi", "gpt2", "qwen3_moe"])
def test_a_language_model(name, tokens, tmp_path):
    model, (inputs, shapes) = DECODERS[name](), examples(tokens)
    path = tmp_path / "model.pt2"
    pumice.export(wrapped(model).model, (), path, kwargs=inputs, dynamic_shapes=shapes)
    check_steps(path, tokens, model(tokens).logits)


def test_converting_what_transformers_exports(tokens, tmp_path):
    model, (inputs, shapes) = DECODERS["llama"](num_hidden_layers=1), examples(tokens)
    path = tmp_path / "model.pt2"
    torch.export.save(wrapped(model).export(**inputs, dynamic_shapes=shapes), path)
    assert pumice_command(["convert", str(path), str(path)]) == 0
    check_steps(path, tokens, model(tokens).logits)


def test_whispers_decoder(tokens, tmp_path):
    model, speech = DECODERS["whisper"](), torch.randn(1, 10, WIDTH)
    logits = model(decoder_input_ids=tokens, encoder_outputs=(speech,)).logits
    model.lm_head = model.proj_out  # the name by which the wrapper looks for it
    decoder = wrappers.Seq2SeqLMDecoderExportableModuleWithStaticCache(model, CACHE, 1)
    inputs = tokens[:, :3].clone(), speech, torch.arange(3)
    path = tmp_path / "model.pt2"
    pumice.export(decoder, inputs, path, dynamic_shapes=({1: LENGTH}, None, {0: LENGTH}))
    check_steps(path, tokens, logits, speech)
