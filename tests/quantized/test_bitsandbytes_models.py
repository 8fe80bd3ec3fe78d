"""Models that are quantized with bitsandbytes, and layers whose kernels are slow to compile."""

import copy
from pathlib import Path

import pytest
import torch

import pumice
from support.bitsandbytes_layers import (
    INT8_ERROR,
    bnb,
    expanded,
    input_with_outliers,
    layer_4bit,
    layer_8bit,
)
from support.graphs import assert_near, run_exported
from support.launch import launch_on_the_device
from support.packed_layers import DEVICE, check_exported_layer
from support.pretrained import (
    generate,
    load_language_model,
    lora_trainer,
    losses_of,
    save_language_model,
)
from support.smollm import Logits, assert_generates_as, chat, load

transformers = pytest.importorskip("transformers")
CONFIGS = {
    "nf4": {"load_in_4bit": True, "bnb_4bit_quant_type": "nf4", "bnb_4bit_use_double_quant": True},
    "fp4": {"load_in_4bit": True, "bnb_4bit_quant_storage": "float32"},
    "int8": {"load_in_8bit": True},
}


def in_float32(model):
    """With AVX512-BF16, bitsandbytes would compute in bfloat16."""
    for layer in model.modules():
        layer.support_avx512bf16_for_cpu = False
    return model


def on_both(config, folder):
    """Quantized on the device, and saved from there for the CPU."""
    settings = transformers.BitsAndBytesConfig(**CONFIGS[config])
    model = load(quantization_config=settings, device_map=DEVICE, dtype=torch.float32)
    model.save_pretrained(folder)
    return model, in_float32(load(folder, device_map="cpu", dtype=torch.float32))


def test_smollm_in_nf4_generates_with_the_cpus_logits(tmp_path):
    assert_generates_as(*on_both("nf4", tmp_path), 1e-4)
    assert not pumice.fallbacks()


@torch.no_grad()
def test_smollm_in_int8_agrees_with_the_cpu_in_every_layer(tmp_path):
    """LLM.int8 rounds each layer's input, so a last bit moves a code, and that moves many more.
    The logits are held to the CPU's in training mode, which does not round."""
    model, on_cpu = on_both("int8", tmp_path)
    prompt, tokenizer = chat("What is the capital of France?")
    tokens = model.generate(prompt[None].to(DEVICE), max_new_tokens=8, do_sample=False)
    assert "The capital of France is Paris" in tokenizer.decode(tokens[0])
    assert_near(model.train()(tokens).logits, on_cpu.train()(tokens.cpu()).logits, 1e-4)

    calls = {}
    for name, layer in on_cpu.eval().named_modules():
        if isinstance(layer, bnb.nn.Linear8bitLt):
            layer.register_forward_hook(lambda _, x, y, name=name: calls.update({name: (*x, y)}))
    on_cpu(tokens.cpu())
    assert len(calls) == 210
    for name, (x, y) in calls.items():
        assert_near(model.get_submodule(name).eval()(x.to(DEVICE)), y, INT8_ERROR)
    assert not pumice.fallbacks()


def test_smollm_lowers_its_loss_by_qlora_as_on_the_cpu(tmp_path):
    peft = pytest.importorskip("peft")
    tokens = chat("What is pumice?", "A rock that floats.")[0]

    def train(model):
        torch.manual_seed(0)
        model = peft.prepare_model_for_kbit_training(model, use_gradient_checkpointing=False)
        lora = peft.LoraConfig(target_modules=["q_proj", "down_proj"], task_type="CAUSAL_LM")
        model = peft.get_peft_model(model, lora).train()
        trained = [each for each in model.parameters() if each.requires_grad]
        optimizer, losses = bnb.optim.AdamW8bit(trained, lr=1e-3), []
        for _ in range(4):
            batch = tokens[None].to(model.device)
            (loss := model(batch, labels=batch).loss).backward()
            optimizer.step()
            optimizer.zero_grad()
            losses.append(loss.item())
        return torch.tensor(losses)

    ours, theirs = map(train, on_both("nf4", tmp_path))
    assert (ours.diff() < 0).all() and not pumice.fallbacks()
    assert_near(ours, theirs, 5e-4)


@pytest.mark.parametrize("config", CONFIGS)
def test_tiny_model_saves_loads_compiles_and_exports(config, tmp_path):
    save_language_model(tmp_path)
    settings = transformers.BitsAndBytesConfig(**CONFIGS[config])
    model = load_language_model(tmp_path, quantization_config=settings, device_map=DEVICE)
    assert isinstance(model.transformer.h[0].mlp.c_fc, bnb.nn.Linear4bit | bnb.nn.Linear8bitLt)
    logits, error = generate(model), 2e-3 if config == "int8" else 1e-5
    model.save_pretrained(saved := tmp_path / "quantized")
    assert torch.equal(generate(load_language_model(saved, device_map=DEVICE)), logits)
    on_cpu = in_float32(load_language_model(saved, device_map="cpu"))
    assert_near(logits, generate(on_cpu), error)

    prompt = torch.arange(5)[None]
    with torch.no_grad():
        compiled = torch.compile(Logits(model), fullgraph=True)
        assert_near(compiled(prompt.to(DEVICE))[0, -1], logits[0, 0], error)
    pumice.export(Logits(on_cpu), (prompt,), path := tmp_path / "model.pt2")
    assert_near(run_exported(path, [prompt])[0][0, -1], logits[0, 0], error)


def test_tiny_model_trains_with_trainer(tmp_path):
    save_language_model(tmp_path)
    settings = transformers.BitsAndBytesConfig(**CONFIGS["nf4"])
    losses = []
    for device in (DEVICE, "cpu"):
        model = load_language_model(tmp_path, quantization_config=settings, device_map=device)
        options = {"optim": "paged_adamw_8bit", "gradient_checkpointing": True}
        losses.append(losses_of(lora_trainer(model, tmp_path, use_cpu=device == "cpu", **options)))
    assert_near(*losses, 1e-4)


def test_tiny_diffusion_model(tmp_path):
    diffusers = pytest.importorskip("diffusers")
    sizes = {"num_attention_heads": 2, "attention_head_dim": 16, "num_layers": 1, "sample_size": 4}
    kind = diffusers.DiTTransformer2DModel
    kind(**sizes, num_embeds_ada_norm=4).save_pretrained(tmp_path)
    config = diffusers.BitsAndBytesConfig(load_in_4bit=True)
    model = kind.from_pretrained(tmp_path, quantization_config=config, torch_dtype=torch.float32)
    layer = model.transformer_blocks[0].attn1.to_q
    assert layer.weight.is_vulkan and layer.weight.dtype == torch.uint8
    inputs = [torch.randn(1, 4, 4, 4), torch.tensor([3]), torch.tensor([1])]
    inputs = [each.to(DEVICE) for each in inputs]
    assert_near(model(*inputs).sample, model.dequantize()(*inputs).sample, 1e-4)


def test_4_bit_layer_of_any_width():
    layer, x = layer_4bit(37, 5), torch.randn(2, 37)
    assert_near(layer(x.to(DEVICE)), x @ expanded(layer).T + layer.bias.cpu(), 1e-5)


def test_llm_int8_with_trainable_weights_takes_the_librarys_operators():
    ours, theirs = (layer_8bit(device, has_fp16_weights=True) for device in (DEVICE, "cpu"))
    x = input_with_outliers(5)
    y = ours(x.to(DEVICE))
    assert_near(y, theirs.requires_grad_(False)(x), INT8_ERROR)
    y.sum().backward()
    assert_near(ours.weight.grad[:, 128:], x[0, :, 128:].sum(0).expand(256, -1), 0.01)  # no outlier


@pytest.mark.parametrize(
    ("make", "bits", "device"), [(layer_4bit, 4.2, "cpu"), (layer_8bit, 8.1, DEVICE)]
)
def test_exported_layer(make, bits, device, tmp_path):
    layer, x = make(device=device), input_with_outliers(3).to(device)
    expected = copy.deepcopy(layer).to(DEVICE)(x.to(DEVICE))
    check_exported_layer(layer, x, expected, tmp_path / "layer.pt2", bits, 1e-5)


def test_under_pumice_launch():
    layers = Path(__file__).parents[1] / "python/programs/test_bitsandbytes.py"
    done = launch_on_the_device(
        "-m", "pytest", "-q", layers, __file__, "-k", "not smollm and not launch", timeout=1800
    )
    assert " passed" in done.stdout and "bitsandbytes library load error" not in done.stderr
