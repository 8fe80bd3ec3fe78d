"""Transformers' `gguf_file=`: every family with seeded blocks, and a real model."""

import warnings

import gguf
import pytest
import torch
import transformers
from transformers.integrations.executorch import TorchExportableModuleForDecoderOnlyLM

import pumice
from support import gguf_files
from support.gguf_files import FAMILIES, FILE, dense_matrices, logits_of, write_model
from support.graphs import assert_near, kernels_of, run_in_turn

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
NEW_TOKENS = 6
# Rows of 576 hold no whole blocks of 256, so these are the formats that this model is shared in.
FORMATS = {"token_embd": "Q8_0", "attn_v": "Q8_0", "ffn_down": "Q5_1", "attn_q": "Q5_0"}


@pytest.fixture(autouse=True)
def on_the_engine(monkeypatch):
    gguf_files.without_hub_kernels(monkeypatch)
    torch.compiler.reset()
    with warnings.catch_warnings(), torch.no_grad():
        warnings.filterwarnings("error", "part of a compiled graph will run eagerly")
        yield


@pytest.mark.parametrize("architecture", FAMILIES)
def test_a_family(architecture, tmp_path, monkeypatch):
    if architecture.startswith("qwen35"):  # which solves a triangular system
        monkeypatch.setenv("PUMICE_FALLBACK", "quiet")
    gguf_files.check_family(tmp_path, architecture)


@pytest.mark.parametrize("architecture", ["qwen3moe", "gemma3", "t5"])
def test_a_family_exported(architecture, tmp_path):
    class Logits(torch.nn.Module):
        def __init__(self, model):
            super().__init__()
            self.model = model

        def forward(self, tokens):
            more = {"decoder_input_ids": tokens} if architecture == "t5" else {}
            return self.model(tokens, use_cache=False, **more).logits

    load, path = write_model(tmp_path, architecture), tmp_path / "model.pt2"
    reference, tokens = load(device_map="cpu"), torch.arange(3, 21).view(2, 9)
    pumice.export(Logits(load()).eval(), (tokens,), path)
    assert_near(run_in_turn(path, [tokens], [tokens]), [logits_of(reference)])
    assert gguf_files.weight_bytes(path) < 1.2 * reference.num_parameters()


def test_dtypes(tmp_path):
    llama = write_model(tmp_path, "llama", ["q4_0"])
    expected = logits_of(llama(device_map="cpu"))
    for model in (llama(device_map="vulkan", dtype=torch.half), llama().to("vulkan", torch.half)):
        assert model.dtype == model.lm_head.weight.dtype == torch.half
        assert_near(logits_of(model).float(), expected, 1e-2)
    with torch.autocast("vulkan", torch.half):
        logits = logits_of(llama(device_map="vulkan"))
    assert logits.dtype == torch.half
    assert_near(logits.float(), expected, 1e-2)


def test_experts_generate_compiled(tmp_path):
    load, prompt = write_model(tmp_path, "qwen3moe", ["q4_0"]), torch.arange(3, 12)[None]
    model = load(device_map="vulkan")
    found, kernels = kernels_of(lambda: generate(model, prompt, cache_implementation="static"))
    assert_near(found, generate(load(device_map="cpu"), prompt))
    assert hasattr(model, "_compiled_call") and any("grouped_gemv" in name for name in kernels)
    assert not any("dequantize" in name for name in kernels)


def test_diffusers_exported_and_compiled(tmp_path):
    (model, inputs, expected), path = gguf_files.flux(tmp_path), tmp_path / "model.pt2"
    pumice.export(model, tuple(inputs), path)
    assert_near(run_in_turn(path, inputs, [expected]), [expected])
    assert gguf_files.weight_bytes(path) < 1.1 * (tmp_path / FILE).stat().st_size
    compiled = torch.compile(model.to("vulkan"), fullgraph=True)
    result = compiled(*(each.to("vulkan") for each in inputs)).sample
    assert type(result) is torch.Tensor  # though the graph's inputs include diffusers' subclass
    assert_near(result, expected)


def test_k_quants_in_float16_and_compiled(tmp_path):
    """T5 asks its weights for their dtypes, and keeps some layers in float32."""
    sizes = {"d_model": 256, "d_kv": 64, "d_ff": 256}
    load = write_model(tmp_path, "t5", ["q4_k", "q6_k"], **sizes)
    model, expected = load(device_map="vulkan", dtype=torch.half), logits_of(load(device_map="cpu"))
    assert model.encoder.block[0].layer[1].DenseReluDense.wo.weight.dtype == torch.float32
    assert_near(logits_of(model).float(), expected, 5e-2)
    assert_near(torch.compile(logits_of)(load(device_map="vulkan")), expected)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("smollm2")
    model = transformers.AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    config, writer = model.config, gguf.GGUFWriter(folder / FILE, "llama")
    gguf_files.add_metadata(writer, config)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, weight in model.requires_grad_(False).named_parameters():
        stored = names.get_name(name, [".weight"])
        if weight.ndim == 1:
            writer.add_tensor(stored, weight.numpy())
            continue
        if name.endswith(("q_proj.weight", "k_proj.weight")):  # GGUF interleaves a head's halves
            weight = (
                weight.unflatten(0, (-1, 2, config.head_dim // 2)).transpose(1, 2).flatten(0, 2)
            )
        kind = gguf.GGMLQuantizationType[FORMATS.get(stored.split(".")[-2], "Q4_0")]
        writer.add_tensor(stored, gguf.quantize(weight.numpy(), kind), raw_dtype=kind)
    gguf_files.finish(writer)
    return folder


def load(folder, **options):
    return transformers.AutoModelForCausalLM.from_pretrained(folder, gguf_file=FILE, **options)


def generate(model, prompt, **options):
    options |= {"return_dict_in_generate": True, "output_logits": True, "do_sample": False}
    result = model.generate(prompt.to(model.device), max_new_tokens=NEW_TOKENS, **options)
    return result.sequences, result.logits


@pytest.fixture(scope="module")
def on_the_cpu(folder):
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    prompt = tokenizer("The capital of France is", return_tensors="pt").input_ids
    model = load(folder, device_map="cpu")
    # So the file holds the model: guessing would lose 10.8.
    text = tokenizer("Once upon a time, there was a little girl.", return_tensors="pt").input_ids
    assert model(text, labels=text).loss < 3
    return prompt, *generate(model, prompt)


@pytest.mark.parametrize("cache", ["dynamic", "static"])
def test_generating(folder, on_the_cpu, cache):
    prompt, *expected = on_the_cpu
    before = torch.vulkan.memory_allocated()
    torch.vulkan.reset_peak_memory_stats()
    model = load(folder, device_map="vulkan")
    assert not dense_matrices(model)
    assert_near(generate(model, prompt, cache_implementation=cache), expected)
    assert hasattr(model, "_compiled_call") == (cache == "static")
    assert torch.vulkan.max_memory_allocated() - before < 1.1 * (folder / FILE).stat().st_size


def test_generating_exported(folder, on_the_cpu, tmp_path):
    (prompt, tokens, logits), model, path = on_the_cpu, load(folder), tmp_path / "model.pt2"
    model.generation_config.cache_implementation = "static"
    decoder = TorchExportableModuleForDecoderOnlyLM(model, batch_size=1, max_cache_len=32).model
    length = torch.export.Dim("length", min=1, max=32)
    examples = {"input_ids": prompt, "cache_position": torch.arange(prompt.shape[1])}
    shapes = {"input_ids": {1: length}, "cache_position": {0: length}}
    pumice.export(decoder, (), path, kwargs=examples, dynamic_shapes=shapes)
    assert gguf_files.weight_bytes(path) < 1.05 * (folder / FILE).stat().st_size
    steps = torch.arange(tokens.shape[1] - 1).split([prompt.shape[1], *[1] * (NEW_TOKENS - 1)])
    found = run_in_turn(path, [(tokens[:, step], step) for step in steps], logits)
    assert_near([each[:, -1] for each in found], logits)
