"""After a plain `import pumice`, a library takes the device where it is named, and only there."""

import os
import sys
from unittest import mock

import pytest
import torch
from torch.testing import assert_close

from support.drivers import each_driver_twice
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
from support.process import run_limited, run_python


@pytest.fixture(autouse=True)
def without_cuda(monkeypatch):
    """As with CUDA_VISIBLE_DEVICES="", which it is too late to set."""
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)


@pytest.fixture(scope="module")
def gpt(tmp_path_factory):
    torch.manual_seed(0)
    save_language_model(folder := tmp_path_factory.mktemp("gpt"))
    return folder


@pytest.mark.parametrize("cache", [None, "offloaded", "offloaded_static"])
def test_transformers_generates(gpt, cache):
    model = load_language_model(gpt, device_map="vulkan").train().eval()
    assert model.device.type == "vulkan"
    assert_close(generate(model, cache_implementation=cache), generate(load_language_model(gpt)))


def test_an_offloaded_cache_leaves_the_device(gpt):
    from transformers import DynamicCache

    model = load_language_model(gpt, device_map="vulkan")
    generate(model, past_key_values=(cache := DynamicCache(config=model.config, offloading=True)))
    assert [layer.keys.device.type for layer in cache.layers] == ["vulkan", "cpu"]


def test_models_larger_than_the_largest_buffer_load(gpt, tmp_path):
    save_text_to_image_model(tmp_path)
    run_limited(
        f"buffer_bytes={2**21}",
        """
        from diffusers import UNet2DConditionModel as UNet
        from transformers import GPT2Config, GPT2Model as GPT

        wider = dict(block_out_channels=[128], layers_per_block=2)
        unet = UNet.from_config(UNet.load_config("unet"), **wider)
        for model in (GPT(GPT2Config(vocab_size=99, n_embd=128, n_head=2)), unet):
            assert model.num_parameters() > 2**21
            model.save_pretrained("large")
            assert type(model).from_pretrained("large", device_map="vulkan").device.type == "vulkan"
        """,
        cwd=tmp_path,
    )


def test_a_model_spreads_over_two_devices(gpt, tmp_path):
    done = run_python(
        f"""
        from support.pretrained import generate, load_language_model as load

        expected = generate(load({str(gpt)!r}))
        if torch.vulkan.device_count() < 2:
            raise SystemExit(print("one device"))
        parts = ["lm_head", *(f"transformer.{{name}}" for name in ("wte", "wpe", "h.0", "ln_f"))]
        by_hand = dict.fromkeys(parts, "vulkan:0") | {{"transformer.h.1": "vulkan:1"}}
        for options in (
            dict(device_map=by_hand),
            dict(device_map="auto", max_memory={{0: 200_000, 1: 400_000}}),
        ):
            model = load({str(gpt)!r}, **options)
            assert {{str(each.device) for each in model.parameters()}} == {{"vulkan:0", "vulkan:1"}}
            torch.testing.assert_close(generate(model), expected)
        """,
        VK_DRIVER_FILES=each_driver_twice(tmp_path),
        PYTHONPATH=os.pathsep.join(sys.path),
    )
    if "one device" in done.stdout:
        pytest.skip("this loader does not list a driver twice")


@pytest.mark.parametrize(
    ("device_map", "options", "expected", "tolerance"),
    [
        (None, {}, "cpu", 0),
        ("vulkan", {}, "vulkan", 1e-3),
        ("vulkan", {"bf16": True}, "vulkan", 0.02),
        ("vulkan", {"fp16": True}, "vulkan", 0.02),
        (None, {"bf16": True}, "vulkan", 0.02),
        (None, {"bf16": True, "use_cpu": True}, "cpu", 0.02),
    ],
)
def test_trainer_follows_its_model(gpt, tmp_path, device_map, options, expected, tolerance):
    if "fp16" in options:
        pytest.importorskip("accelerate", "1.16")  # which has no fixed list of devices for it
    trainer = lora_trainer(load_language_model(gpt, device_map=device_map), tmp_path, **options)
    seen = set()
    trainer.model.lm_head.register_forward_hook(lambda *args: seen.add(args[2].dtype))
    losses = losses_of(trainer)
    assert trainer.model.device.type == trainer.args.device.type == expected
    assert seen == {torch.bfloat16 if "bf16" in options else torch.half if options else torch.float}
    on_the_cpu = losses_of(lora_trainer(load_language_model(gpt), tmp_path, use_cpu=True))
    assert_close(losses, on_the_cpu, rtol=0, atol=tolerance)
    assert losses[-1] < losses[0]


def test_two_trainers_keep_their_own_devices(gpt, tmp_path):
    trainers = {
        name: lora_trainer(load_language_model(gpt, device_map=name), tmp_path, max_steps=1)
        for name in ("cpu", "vulkan")
    }
    for name, trainer in trainers.items():
        assert losses_of(trainer).isfinite().all() and trainer.model.device.type == name


def test_trainer_resumes_with_the_same_dropout(gpt, tmp_path):
    def train(**options):
        model = load_language_model(gpt, dropout=0.5, device_map="vulkan")
        return losses_of(lora_trainer(model, tmp_path, bf16=True, save_steps=2), **options)

    whole = train()
    assert_close(train(resume_from_checkpoint=str(tmp_path / "checkpoint-2")), whole)


@pytest.mark.parametrize("offloads", [False, True])
def test_diffusers(tmp_path, offloads):
    save_text_to_image_model(tmp_path)
    load = load_text_to_image_model
    pipeline = load(tmp_path, device_map=None if offloads else "vulkan")
    if offloads:
        pipeline.enable_model_cpu_offload(device="vulkan")
    assert pipeline._execution_device.type == "vulkan"
    assert_close(draw(pipeline), draw(load(tmp_path)), rtol=0, atol=1e-4)


@pytest.mark.parametrize("package", ["lightning.pytorch", "pytorch_lightning"])
@pytest.mark.parametrize(
    ("precision", "dtype"),
    [("32-true", torch.float32), ("bf16-mixed", torch.bfloat16), ("16-mixed", torch.float16)],
)
def test_lightning(tmp_path, package, precision, dtype):
    expected, seen = fit_with_lightning(tmp_path, package)
    assert seen == {("cpu", torch.float32)} or torch.backends.mps.is_available()
    weight, seen = fit_with_lightning(tmp_path, package, accelerator="vulkan", precision=precision)
    assert seen == {("vulkan", dtype)}
    assert_close(weight, expected, rtol=0, atol=1e-6 if dtype == torch.float32 else 0.005)


def test_fabric():
    from lightning.fabric import Fabric

    fabric = Fabric(accelerator="vulkan", devices="0,", precision="bf16-mixed")
    with fabric.autocast():
        y = fabric.setup(torch.nn.Linear(2, 2)).module(torch.ones(2, device=fabric.device))
    assert y.is_vulkan and y.dtype == torch.bfloat16
    with pytest.raises(RuntimeError, match="vulkan:63 does not exist"):
        Fabric(accelerator="vulkan", devices=[63])


def test_a_programs_own_accelerator_and_variable_still_work(gpt, tmp_path, monkeypatch):
    from lightning.pytorch.accelerators import AcceleratorRegistry, CPUAccelerator
    from lightning.pytorch.strategies import SingleDeviceStrategy

    class Own(CPUAccelerator):
        def setup_device(self, device):
            torch.vulkan.set_device(device)

    strategy = SingleDeviceStrategy("vulkan:0", accelerator=Own())
    assert fit_with_lightning(tmp_path, strategy=strategy)[1] == {("vulkan", torch.float32)}
    with mock.patch.dict(AcceleratorRegistry):
        AcceleratorRegistry.register("vulkan", Own)
        assert isinstance(AcceleratorRegistry.get("vulkan"), Own)

    monkeypatch.setenv("ACCELERATE_TORCH_DEVICE", "vulkan")
    trainer = lora_trainer(load_language_model(gpt, use_kernels=False), tmp_path, max_steps=1)
    assert losses_of(trainer).isfinite().all() and trainer.model.device.type == "vulkan"
