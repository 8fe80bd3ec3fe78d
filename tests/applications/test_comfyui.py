"""ComfyUI's server makes an image from a workflow that is sent to its HTTP API, on loopback."""

import contextlib
import http.client
import io
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlencode

import gguf
import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.numpy import load_file

from support.gguf_files import finish
from support.launch import launch_on_the_device
from support.process import free_port, restore_sigint, run

LAUNCH = ("pumice", "launch")
PATIENCE_SECONDS = 900


def workflow(side=64, steps=3, seed=1, lora_strength=1.0, gguf_unet=None):
    file, model, clip = "seeded.safetensors", ["lora", 0], ["lora", 1]
    sampling = {"cfg": 4, "sampler_name": "euler", "scheduler": "normal", "denoise": 1}
    nodes = {
        "checkpoint": ("CheckpointLoaderSimple", {"ckpt_name": file}),
        "lora": (
            "LoraLoader",
            {"model": ["checkpoint", 0], "clip": ["checkpoint", 1], "lora_name": file}
            | {"strength_model": lora_strength, "strength_clip": lora_strength},
        ),
        "positive": ("CLIPTextEncode", {"clip": clip, "text": "a stone that floats"}),
        "negative": ("CLIPTextEncode", {"clip": clip, "text": "blurred"}),
        "latent": ("EmptyLatentImage", {"width": side, "height": side, "batch_size": 1}),
        "sampler": (
            "KSampler",
            {"model": model, "positive": ["positive", 0], "negative": ["negative", 0]}
            | {"latent_image": ["latent", 0], "seed": seed, "steps": steps, **sampling},
        ),
        "decoder": ("VAEDecode", {"samples": ["sampler", 0], "vae": ["checkpoint", 2]}),
        "image": ("SaveImage", {"images": ["decoder", 0], "filename_prefix": "test"}),
    }
    if gguf_unet:
        nodes["unet"] = ("UnetLoaderGGUF", {"unet_name": gguf_unet})
        nodes["lora"][1]["model"] = ["unet", 0]
    return {key: {"class_type": kind, "inputs": inputs} for key, (kind, inputs) in nodes.items()}


class Server:
    def __init__(self, process, port, log):
        self.process, self.port, self.log = process, port, log

    def ask(self, path, body=None):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request("POST" if body else "GET", path, body and json.dumps(body))
            answer = connection.getresponse()
            text = answer.read()
        assert answer.status == 200, text
        return text

    def wait_for(self, path):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(ConnectionRefusedError):
                if answer := json.loads(self.ask(path)):
                    return answer
            time.sleep(0.2)
        pytest.fail(self.log.read_text())

    def make(self, **options):
        """Returns the image, and the seconds that the server says it took."""
        number = json.loads(self.ask("/prompt", {"prompt": workflow(**options)}))["prompt_id"]
        record = self.wait_for(f"/history/{number}")[number]
        assert record["status"]["status_str"] == "success", self.log.read_text()
        times = [details["timestamp"] for _, details in record["status"]["messages"]]
        png = self.ask("/view?" + urlencode(record["outputs"]["image"]["images"][0]))
        return np.asarray(Image.open(io.BytesIO(png)), float), (times[-1] - times[0]) / 1000


@contextlib.contextmanager
def serving(runner, comfyui, home, *options, **variables):
    port = free_port()
    command = [*runner, comfyui / "main.py", "--listen", "127.0.0.1", "--port", str(port)]
    command += ["--base-directory", home, "--front-end-root", home, "--disable-api-nodes"]
    command += ["--database-url", "sqlite:///:memory:", *options]
    log = home / f"{port}.log"
    with log.open("w") as file:
        process = subprocess.Popen(
            command, env=os.environ | variables, stdout=file, stderr=file, preexec_fn=restore_sigint
        )
    try:
        server = Server(process, port, log)
        server.wait_for("/system_stats")
        yield server
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0, log.read_text()
    finally:
        process.kill()
    text = log.read_text()
    assert "lora key not loaded" not in text
    assert "ran on the CPU" not in text and "never used the GPU" not in text


def make_home(comfyui, folder, size):
    (folder / "custom_nodes").mkdir()
    run(
        sys.executable,
        Path(__file__).with_name("comfyui_models.py"),
        comfyui,
        folder / "models",
        size,
    )
    return folder


@pytest.fixture(scope="module")
def home(comfyui, tmp_path_factory):
    return make_home(comfyui, tmp_path_factory.mktemp("comfyui"), "small")


@pytest.fixture(scope="module")
def on_the_cpu(comfyui, home):
    with serving([sys.executable], comfyui, home, "--cpu") as server:
        image, without_lora = server.make()[0], server.make(lora_strength=0)[0]
    # So the tolerances below would not pass a blank image, nor one that lacks the LoRA.
    assert image.std() > 30 and distance(image, without_lora) > 10
    return image


def distance(first, second):
    """In levels of 255."""
    mean = np.abs(first - second).mean()
    print(f"the images differ by {mean:.3f} levels")
    return mean


@pytest.mark.parametrize(("options", "levels"), [((), 2), (("--force-fp32",), 0.05)])
def test_text_to_image(comfyui, home, on_the_cpu, options, levels):
    with serving(LAUNCH, comfyui, home, *options) as server:
        assert distance(server.make()[0], on_the_cpu) < levels
        (device,) = server.wait_for("/system_stats")["devices"]
        assert device["type"] == "cuda" and device["torch_vram_total"] > 2**27
    assert "Using pytorch attention" in server.log.read_text()


def test_a_model_that_does_not_fit_is_offloaded(comfyui, home, on_the_cpu):
    memory = 384 * 2**20
    assert (home / "models/checkpoints/seeded.safetensors").stat().st_size > memory
    with serving(LAUNCH, comfyui, home, PUMICE_LIMITS=f"memory_bytes={memory}") as server:
        assert server.wait_for("/system_stats")["devices"][0]["vram_total"] == memory
        assert distance(server.make()[0], on_the_cpu) < 2
    assert "loaded partially" in server.log.read_text()


def write_gguf_unet(home):
    writer, prefix = (
        gguf.GGUFWriter(home / "models/unet/seeded.gguf", "sd1"),
        "model.diffusion_model.",
    )
    for name, weight in load_file(home / "models/checkpoints/seeded.safetensors").items():
        if not name.startswith(prefix):
            continue
        kind = gguf.GGMLQuantizationType.Q8_0 if weight.ndim == 2 else None
        values = gguf.quantize(weight.astype(np.float32), kind) if kind else weight
        writer.add_tensor(name.removeprefix(prefix), values, raw_dtype=kind)
    finish(writer)


def test_a_gguf_unet_with_a_lora(comfyui, comfyui_gguf, home, on_the_cpu):
    (home / "custom_nodes/ComfyUI-GGUF").symlink_to(comfyui_gguf)
    (home / "models/unet").mkdir()
    write_gguf_unet(home)
    with serving(LAUNCH, comfyui, home) as server:
        assert distance(server.make(gguf_unet="seeded.gguf")[0], on_the_cpu) < 2
    assert "could not adapt" not in server.log.read_text()


def test_gguf_layers(comfyui, comfyui_gguf):
    script = Path(__file__).with_name("comfyui_gguf_layers.py")
    launch_on_the_device(
        sys.executable, script, comfyui, comfyui_gguf, PYTHONPATH=os.pathsep.join(sys.path)
    )


def test_speed(comfyui, tmp_path, request):
    """Steps a second, from the difference between a short and a long run. The best of three."""
    if not request.config.getoption("--full-size"):
        pytest.skip("it needs --full-size, and a GPU")
    home, images = make_home(comfyui, tmp_path, "full"), []
    for runner in [LAUNCH] + [(sys.executable,)] * torch.cuda.is_available():
        with serving(runner, comfyui, home) as server:
            image, first = server.make(side=512, steps=20)
            short, long = (
                min(server.make(side=512, steps=steps, seed=seed)[1] for seed in (2, 3, 4))
                for steps in (20, 60)
            )
        print(f"{runner[-1]}: {40 / (long - short):.1f} steps a second; an image of 20 steps takes")
        print(f"  {short:.2f} s, and the first, with loading, {first:.1f} s")
        images.append(image)
    assert images[0].std() > 30 and distance(images[0], images[-1]) < 4
