"""Transformers' models: hub kernels refuse the device, and an offloaded cache calls torch.cuda."""

from __future__ import annotations

import functools
from types import ModuleType
from typing import Any

import torch

from pumice._name import names_the_device


def patch_hub_kernels(hub_kernels: ModuleType) -> None:
    if not hub_kernels.is_kernels_available():
        return
    kernelize = hub_kernels._kernels_kernelize

    @functools.wraps(kernelize)
    def on_other_devices(model: Any, *args: Any, **kwargs: Any) -> Any:
        is_ours = names_the_device(kwargs.get("device"))
        return model if is_ours else kernelize(model, *args, **kwargs)

    vars(hub_kernels)["_kernels_kernelize"] = on_other_devices


def patch_cache(cache_utils: ModuleType) -> None:
    cache = cache_utils.Cache
    update, prefetch, offload = cache.update, cache.prefetch, cache.offload

    # The device has one stream, so these steps need no events between them.
    @functools.wraps(update)
    def update_in_order(self: Any, key_states: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
        if not (self.offloading and key_states.is_vulkan):
            return update(self, key_states, *args, **kwargs)
        layer = args[1] if len(args) > 1 else kwargs["layer_idx"]
        self.offloading = False
        try:
            states = update(self, key_states, *args, **kwargs)
        finally:
            self.offloading = True
        offload(self, layer, self.only_non_sliding)
        prefetch(self, layer + 1, self.only_non_sliding)
        return states

    cache.update = update_in_order
