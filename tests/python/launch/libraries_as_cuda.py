"""Libraries choose the device by themselves. test_launch.py runs these under `pumice launch`."""

import pytest
import torch
from torch.testing import assert_close

from support.pretrained import (
    draw,
    fit_with_lightning,
    generate,
    load_language_model,
    load_text_to_image_model,
    lora_trainer,
    losses_of,
    save_language_model,
    save_text_to_image_model,
)


@pytest.fixture(scope="module")
def gpt(tmp_path_factory):
    torch.manual_seed(0)
    save_language_model(folder := tmp_path_factory.mktemp("gpt"))
    return folder


def test_pipeline(gpt):
    from transformers import pipeline

    ours, theirs = pipeline("text-generation", gpt), pipeline("text-generation", gpt, device="cpu")
    assert next(ours.model.parameters()).is_vulkan
    options = {"max_new_tokens": 4, "do_sample": False}
    assert ours("Pumice", **options) == theirs("Pumice", **options)


@pytest.mark.parametrize("cache", [None, "offloaded", "static"])
def test_device_map(gpt, cache):
    model = load_language_model(gpt, device_map="auto")
    assert next(model.parameters()).is_vulkan
    assert_close(generate(model, cache_implementation=cache), generate(load_language_model(gpt)))
    assert hasattr(model, "_compiled_call") == (cache == "static")


def test_trainer_with_lora_in_bfloat16(gpt, tmp_path):
    def trainer(**options):
        return lora_trainer(load_language_model(gpt), tmp_path, save_steps=2, **options)

    expected = losses_of(trainer(use_cpu=True))
    losses = losses_of(ours := trainer(bf16=True))
    assert next(ours.model.parameters()).is_vulkan and ours.accelerator.mixed_precision == "bf16"
    assert_close(losses, expected, rtol=0, atol=0.02)
    resumed = losses_of(trainer(bf16=True), resume_from_checkpoint=str(tmp_path / "checkpoint-2"))
    assert_close(resumed, losses)


@pytest.mark.parametrize("method", ["enable_model_cpu_offload", "enable_sequential_cpu_offload"])
def test_diffusers_with_cpu_offload(tmp_path, method):
    save_text_to_image_model(tmp_path)
    load = load_text_to_image_model
    pipeline, seen = load(tmp_path), []
    getattr(pipeline, method)()
    pipeline.unet.conv_out.register_forward_hook(lambda *args: seen.append(args[2].is_vulkan))
    assert_close(draw(pipeline), draw(load(tmp_path)), rtol=0, atol=1e-4)
    assert seen == [True, True]


@pytest.mark.parametrize("options", [{}, {"accelerator": "vulkan"}])
def test_lightning(tmp_path, options):
    weight, seen = fit_with_lightning(tmp_path, **options)
    assert seen == {("cuda", torch.float32)}
    assert_close(weight, fit_with_lightning(tmp_path, accelerator="cpu")[0])


def test_bitsandbytes_does_without_its_cuda_library():
    from support.bitsandbytes_layers import bnb, expanded, layer_4bit

    layer, x = layer_4bit(bias=False), torch.randn(1, 512)
    assert_close(layer(x.cuda()).cpu(), x @ expanded(layer).T)
    assert not bnb.cextension.lib.compiled_with_cuda
