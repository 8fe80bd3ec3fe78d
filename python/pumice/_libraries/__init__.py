"""Mends the libraries that refuse the device, or break beside it. Each is patched once imported."""

from __future__ import annotations

from functools import partial

import wrapt

from pumice._libraries import (
    bitsandbytes,
    data_parallel,
    diffusers,
    distributed,
    experts,
    flex_attention,
    generation,
    gguf,
    jagged,
    lightning,
    safetensors,
    torchao,
    trainer,
    transformers,
    warm_up,
)
from pumice._libraries.patching import Patches, apply
from pumice._name import NAME

_UNDER_EITHER_NAME: Patches = {
    "diffusers.models.model_loading_utils": partial(warm_up.patch, "_caching_allocator_warmup"),
    "lightning.fabric.connector": lightning.patch_fabric,
    "lightning.pytorch.trainer.connectors.accelerator_connector": lightning.patch_trainer,
    "lightning_fabric.connector": lightning.patch_fabric,
    "pytorch_lightning.trainer.connectors.accelerator_connector": lightning.patch_trainer,
    "safetensors": safetensors.patch,
    "torch.distributed.distributed_c10d": distributed.patch,
    "torch.nested._internal.ops": jagged.patch,
    "torch.nn.attention.flex_attention": flex_attention.patch,
    "transformers.integrations.hub_kernels": transformers.patch_hub_kernels,
    "transformers.integrations.moe": experts.patch,
    "transformers.modeling_utils": partial(warm_up.patch, "caching_allocator_warmup"),
}
_ONLY_UNDER: dict[str, Patches] = {
    "vulkan": {
        "diffusers.pipelines.pipeline_utils": diffusers.patch,
        "torch.nn.parallel.data_parallel": data_parallel.patch,
        "transformers.cache_utils": transformers.patch_cache,
        "transformers.generation.utils": generation.patch,
        "transformers.trainer": trainer.patch,
        "transformers.training_args": trainer.patch_arguments,
    },
    "cuda": {"torch.distributed": distributed.take_nccl_for_gloo},
}


def install() -> None:
    quantized = (bitsandbytes.PATCHES, gguf.PATCHES, torchao.PATCHES)
    for patches in (_UNDER_EITHER_NAME, _ONLY_UNDER[NAME], *quantized):
        for name, patch in patches.items():
            wrapt.register_post_import_hook(partial(apply, patch), name)
