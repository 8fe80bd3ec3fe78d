"""GGUF's weights stay in their blocks, in Transformers, diffusers and ComfyUI-GGUF."""

from __future__ import annotations

from types import ModuleType

from pumice._libraries.gguf import comfyui, diffusers
from pumice._libraries.patching import Patches


def _replace_quantizer(auto: ModuleType) -> None:
    if "gguf" in auto.AUTO_QUANTIZER_MAPPING:  # older versions have none, and expand every file
        from pumice._libraries.gguf.quantizer import PackingQuantizer

        auto.AUTO_QUANTIZER_MAPPING["gguf"] = PackingQuantizer


PATCHES: Patches = {
    "comfy.ops": comfyui.patch,
    "diffusers.quantizers.gguf.utils": diffusers.patch,
    "transformers.quantizers.auto": _replace_quantizer,
}
