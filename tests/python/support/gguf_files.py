"""GGUF files of seeded blocks, for a tiny model of each family that Transformers loads."""

import itertools
import re
import zipfile

import gguf
import numpy as np
import pytest
import torch
import transformers
from transformers import modeling_gguf_pytorch_utils as loader

import pumice
from _pumice_bench.packed_weights import seeded_weight
from support.graphs import assert_near

WORDS = 96
FILE = "model.gguf"

_TOKENS = {"vocab_size": WORDS, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
_HEADS = {"hidden_size": 64, "num_hidden_layers": 1, "num_attention_heads": 4}
_DENSE = _HEADS | {"intermediate_size": 96, "num_key_value_heads": 2, "head_dim": 16}
_UNTIED = _DENSE | {"tie_word_embeddings": False}
_EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 32}
_SHARED_EXPERT = _EXPERTS | {"shared_expert_intermediate_size": 32}
_T5 = {"d_model": 64, "d_kv": 16, "d_ff": 96, "num_layers": 1, "num_heads": 4}
_T5 |= {"feed_forward_proj": "gated-gelu", "decoder_start_token_id": 0}
_QWEN35 = _UNTIED | {
    "num_hidden_layers": 2,
    "layer_types": ["linear_attention", "full_attention"],
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    "linear_key_head_dim": 16,
    "linear_value_head_dim": 16,
}
_GEMMA4 = {"global_head_dim": 16, "vocab_size_per_layer_input": WORDS}

# By GGUF's name of the architecture: Transformers' name, and its settings.
FAMILIES = {
    "llama": ("llama", _DENSE | {"tie_word_embeddings": True}),
    "qwen2": ("qwen2", _UNTIED),
    "qwen3": ("qwen3", _UNTIED),
    "qwen2moe": ("qwen2_moe", _UNTIED | _SHARED_EXPERT),
    "qwen3moe": ("qwen3_moe", _UNTIED | _EXPERTS),
    "minimax-m2": ("minimax_m2", _UNTIED | {"num_local_experts": 4, "num_experts_per_tok": 2}),
    "phi3": ("phi3", _UNTIED),
    "stablelm": ("stablelm", _UNTIED),
    "starcoder2": ("starcoder2", _DENSE),
    "nemotron": ("nemotron", _UNTIED),
    "gemma2": ("gemma2", _DENSE),
    "gemma3": ("gemma3_text", _DENSE),
    "gemma4": ("gemma4_text", _DENSE | _GEMMA4 | {"hidden_size_per_layer_input": 32}),
    "falcon": ("falcon", _HEADS),
    "bloom": ("bloom", _HEADS),
    "gpt2": ("gpt2", _HEADS),
    "mamba": ("mamba", {"hidden_size": 64, "num_hidden_layers": 1, "time_step_rank": 32}),
    "t5": ("t5", _T5),
    "lfm2": ("lfm2", _DENSE | {"num_hidden_layers": 2, "layer_types": ["conv", "full_attention"]}),
    "qwen35": ("qwen3_5_text", _QWEN35),
    "qwen35moe": ("qwen3_5_moe_text", _QWEN35 | _SHARED_EXPERT),
}
# Where the files that llama.cpp writes differ from the gguf package's table of names.
_NAMES = {"dt_bias": "ssm_dt.bias", "post_attention_layernorm.weight": "post_attention_norm.weight"}
# llama.cpp leaves routers, convolutions and positions in float32.
_NEVER_QUANTIZED = re.compile("gate_inp|conv1d|conv.conv|ssm_a$|position|rel_b")


def _auto_class(config):
    is_seq2seq = config.is_encoder_decoder
    return transformers.AutoModelForSeq2SeqLM if is_seq2seq else transformers.AutoModelForCausalLM


def _stored_shapes(architecture, config):
    with torch.device("meta"):
        model = _auto_class(config).from_config(config)
    processor = loader.TENSOR_PROCESSORS.get(architecture, loader.TensorProcessor)()
    names = loader.get_gguf_hf_weights_map(model, processor, architecture)
    state, shapes = model.state_dict(), {}
    for stored, name in names.items():
        shape = list(state[name].shape)
        if name.endswith("gate_up_proj"):
            shape[1] //= 2
            stems = [re.sub("ffn_.*", f"ffn_{part}_exps", stored) for part in ("gate", "up")]
            shapes |= {f"{stem}.weight": shape for stem in stems}
        elif stored.endswith("_exps"):
            shapes[f"{stored}.weight"] = shape
        elif architecture == "gpt2" and stored.startswith("blk"):
            shapes[stored] = shape[::-1]
        elif stored != "output.weight" or not config.tie_word_embeddings:
            shapes[stored] = [size for size in shape if size > 1] or [1]
    if architecture.startswith("qwen35"):
        for (name, tensor), (ending, stored) in itertools.product(state.items(), _NAMES.items()):
            if name.endswith(ending):
                shapes[f"blk.{name.split('.')[2]}.{stored}"] = list(tensor.shape)
        shapes = {name: shape for name, shape in shapes.items() if "ffn_norm" not in name}
    return shapes


def add_seeded_tensor(writer, name, shape, format, seed):
    kind = gguf.GGMLQuantizationType[format.upper()]
    blocks = seeded_weight(format, int(np.prod(shape[:-1])), shape[-1], "cpu", seed).data
    writer.add_tensor(name, blocks.view(*shape[:-1], -1).numpy(), raw_dtype=kind)


def finish(writer):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def add_metadata(writer, config):
    for key, name in loader.GGUF_CONFIG_MAPPING.get(config.model_type, {}).items():
        value = vars(config).get(name) if isinstance(name, str) else None
        if type(value) in (int, float):
            writer.add_key_value(f"{writer.arch}.{key}", value, gguf.GGUFValueType.get_type(value))


def write_model(folder, architecture, formats=("q4_0", "q8_0"), add=add_seeded_tensor, **changes):
    """Layers take the formats in turn. Returns a function that loads the file."""
    model_type, settings = FAMILIES[architecture]
    config = transformers.AutoConfig.for_model(model_type, **_TOKENS | settings | changes)
    writer = gguf.GGUFWriter(folder / FILE, architecture)
    add_metadata(writer, config)
    random, formats = np.random.default_rng(0), itertools.cycle(formats)
    for seed, (name, shape) in enumerate(sorted(_stored_shapes(architecture, config).items())):
        if len(shape) > 1 and not _NEVER_QUANTIZED.search(name):
            format = "q4_0" if re.search("(gate|up)_exps", name) else next(formats)
            add(writer, name, shape, format, seed)
            continue
        # Large norms make up for the small weights, with which attention would be nearly even.
        mean = -1 if name.endswith("ssm_a") else 4 * name.endswith("norm.weight")
        writer.add_tensor(name, random.normal(mean, 0.1, shape).astype(np.float32))
    finish(writer)

    def load(**options):
        model, report = _auto_class(config).from_pretrained(
            folder, gguf_file=FILE, config=config, output_loading_info=True, **options
        )
        assert not any(report.values()), report
        return model

    return load


def without_hub_kernels(monkeypatch):
    """Transformers' own path, which is the reference, would ask the hub for them."""
    from transformers.integrations.gguf import kernels

    monkeypatch.setattr(kernels, "_gguf_kernel", False)
    monkeypatch.setattr(kernels, "kernelize_ggml_layers", lambda model: None)


def logits_of(model):
    tokens = torch.arange(3, 21).view(2, 9).to(model.device)
    more = {"decoder_input_ids": tokens} if model.config.is_encoder_decoder else {}
    return model(tokens, use_cache=False, **more).logits


def dense_matrices(model):
    """But for those that no file quantizes, and the one that Mamba reads directly."""
    names = [name for name, x in model.named_parameters() if x.ndim > 1 and x.is_floating_point()]
    left = re.compile(r"gate\.weight|conv|A_log|wpe|_bias|dt_proj")
    return [name for name in names if not left.search(name)]


def check_family(folder, architecture):
    load = write_model(folder, architecture)
    model, reference = load(device_map="vulkan"), load(device_map="cpu")
    assert dense_matrices(reference) and not dense_matrices(model)
    with torch.no_grad(), pumice.profile() as log:
        assert_near(logits_of(model), logits_of(reference))
    assert not any("dequantize" in run.name for run in log.runs)
    # Each weight has the reference's values, and turns back into its layer.
    assert_near(model.dequantize().state_dict(), reference.state_dict(), 1e-6)
    assert model.num_parameters() == reference.num_parameters()


def weight_bytes(path):
    """Of an exported file."""
    with zipfile.ZipFile(path) as archive:
        parts = [each for each in archive.infolist() if not each.filename.endswith(".json")]
    return sum(each.file_size for each in parts if re.search("weights/|constants/", each.filename))


def flux(folder):
    """A tiny one from a file, its inputs, and the dense model's result."""
    diffusers = pytest.importorskip("diffusers")
    kind = diffusers.FluxTransformer2DModel
    widths = {"in_channels": 32, "joint_attention_dim": 32, "pooled_projection_dim": 32}
    heads = {"attention_head_dim": 16, "num_attention_heads": 2, "axes_dims_rope": (4, 4, 8)}
    dense = kind(num_layers=1, num_single_layers=0, **widths, **heads).eval()
    dense.save_config(folder)
    writer, q8_0 = gguf.GGUFWriter(folder / FILE, "flux"), gguf.GGMLQuantizationType.Q8_0
    for name, weight in dense.state_dict().items():
        if weight.ndim == 1:
            writer.add_tensor(name, weight.numpy())
            continue
        writer.add_tensor(name, blocks := gguf.quantize(weight.numpy(), q8_0), raw_dtype=q8_0)
        weight.copy_(torch.from_numpy(gguf.dequantize(blocks, q8_0)))
    finish(writer)
    options = {"config": str(folder), "quantization_config": diffusers.GGUFQuantizationConfig()}
    model = kind.from_single_file(str(folder / FILE), **options)

    inputs = [*torch.randn(2, 1, 4, 32), torch.randn(1, 32), torch.ones(1), *torch.rand(2, 4, 3)]
    return model, inputs, dense(*inputs).sample
