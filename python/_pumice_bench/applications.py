"""Whole applications through torch.compile, where the peer is Inductor."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import torch
from torch import nn

from _pumice_bench import diffusion, fine_tuning
from _pumice_bench.models import (
    CLASSIFIER_TRAINING,
    CLASSIFIERS,
    classification_loss,
    classifier_and_images,
)
from _pumice_bench.seeded import seeded_module
from _pumice_bench.training import Recipe

GROUPS = ("compiled", "compiled_training", "diffusion", "speech", "fine_tuning")
MOBILE_NETWORKS = ("mobilenet_v3_large", "efficientnet_b0")
GIGABYTE = 10**9

# A model, and its arguments, which are on the CPU.
Made = tuple[Any, ...]


@dataclass(frozen=True)
class Application:
    group: str
    name: str
    dtype: torch.dtype
    make: Callable[[str], Made]  # takes the device
    needed_bytes: float  # on one side, at full size
    subgroup: str = ""
    recipe: Recipe | None = None  # otherwise it is inference

    worker: ClassVar[str] = "_pumice_bench.application_worker"
    is_exported: ClassVar[bool] = False

    @property
    def model(self) -> str:
        return self.name


def _classifier(name: str, batch: int, side: int, device: str) -> Made:
    model, images = classifier_and_images(name, batch, side)
    return model.half(), images.half()


def _whisper_encoder(small: bool, device: str) -> Made:
    from transformers import WhisperConfig
    from transformers.models.whisper.modeling_whisper import WhisperEncoder

    batch, layers, heads, positions = (2, 1, 2, 50) if small else (8, 12, 12, 1500)
    config = WhisperConfig(
        d_model=64 * heads,
        encoder_layers=layers,
        encoder_attention_heads=heads,
        encoder_ffn_dim=256 * heads,
        max_source_positions=positions,
        attn_implementation="sdpa",
    )
    model = seeded_module(partial(WhisperEncoder, config), torch.float16, device)
    return model, torch.randn(batch, config.num_mel_bins, 2 * positions).half()


def _on_any_device(make: Callable[[bool], Made], small: bool, device: str) -> Made:
    return make(small)


def applications(small: bool) -> Iterator[Application]:
    def application(
        group: str, name: str, dtype: torch.dtype, make: Any, gigabytes: float, **options: Any
    ) -> Application:
        return Application(
            group, name, dtype, make, 0 if small else gigabytes * GIGABYTE, **options
        )

    half = torch.float16
    for batch in (1, 2 if small else 64):
        for name in (*CLASSIFIERS, "efficientnet_b0", "convnext_tiny"):
            kind = "mobile networks" if name in MOBILE_NETWORKS else "others"
            make = partial(_classifier, name, batch, 64 if small else 224)
            size = 1 if batch == 1 else 2
            subgroup = f"{kind}, batch {batch}"
            yield application(
                "compiled", f"{name}, batch {batch}, compiled", half, make, size, subgroup=subgroup
            )
    for name, make_inputs, make_optimizer in CLASSIFIER_TRAINING:
        recipe = Recipe(classification_loss, make_optimizer, autocasts=True)
        make = partial(_on_any_device, make_inputs, small)
        yield application("compiled_training", name, half, make, 6, recipe=recipe)
    for name, dtype, make_model, size in (
        ("U-Net", half, diffusion.unet, 5),
        ("VAE decoder", half, diffusion.vae_decoder, 7),
        ("Flux blocks", torch.bfloat16, diffusion.flux_blocks, 5),
    ):
        yield application("diffusion", name, dtype, partial(make_model, small), size)
    yield application("speech", "Whisper encoder", half, partial(_whisper_encoder, small), 2)
    for name, dtype, make_model, size, recipe in (
        ("LoRA step", torch.bfloat16, fine_tuning.lora, 14, fine_tuning.LORA),
        ("3-D registration step", torch.float32, fine_tuning.registration, 3, fine_tuning.WARP),
    ):
        make = partial(make_model, small)
        yield application("fine_tuning", name, dtype, make, size, recipe=recipe)


def started(case: Application, device: str) -> tuple[nn.Module, list[Any]]:
    """The seeded model and its arguments, on the device."""
    torch.manual_seed(0)
    model, *arguments = case.make(device)
    return model.to(device), [each.to(device) for each in arguments]
