"""GGUF's weights stay in their blocks, in Transformers, diffusers and ComfyUI-GGUF."""

from __future__ import annotations

import sys
from types import ModuleType

from pumice._libraries.gguf import comfyui, diffusers, expanding
from pumice._libraries.patching import Patches


def _replace_quantizer(auto: ModuleType) -> None:
    if "gguf" in auto.AUTO_QUANTIZER_MAPPING:  # older versions have none, and expand every file
        from pumice._libraries.gguf.quantizer import PackingQuantizer

        auto.AUTO_QUANTIZER_MAPPING["gguf"] = PackingQuantizer


def _patch_models(modeling_utils: ModuleType) -> None:
    if "gguf" in sys.modules["transformers.quantizers.auto"].AUTO_QUANTIZER_MAPPING:
        from pumice._libraries.gguf.quantizer import load_without_hub_kernels

        expanding.patch_models(modeling_utils)
        load_without_hub_kernels(modeling_utils)


PATCHES: Patches = {
    "comfy.ops": comfyui.patch,
    "diffusers.quantizers.gguf.utils": diffusers.patch,
    "peft.tuners.tuners_utils": expanding.patch_peft,
    "transformers.modeling_utils": _patch_models,
    "transformers.quantizers.auto": _replace_quantizer,
    "transformers.trainer": expanding.patch_trainer,
}
