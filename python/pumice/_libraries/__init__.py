"""Mends the libraries that refuse the device, or break beside it. Each is patched once imported."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import partial
from types import ModuleType

import wrapt

from pumice._libraries import data_parallel, distributed, safetensors

_PATCHES = {
    "safetensors": safetensors.patch,
    "torch.distributed.distributed_c10d": distributed.patch,
    "torch.nn.parallel.data_parallel": data_parallel.patch,
}


def _apply(patch: Callable[[ModuleType], None], library: ModuleType) -> None:
    try:
        patch(library)
    except Exception as error:  # a library that has changed must still import
        warnings.warn(
            f"this version of {library.__name__} may refuse the Vulkan device, because Pumice "
            f"could not adapt it: {error}",
            stacklevel=1,
        )


def install() -> None:
    for name, patch in _PATCHES.items():
        wrapt.register_post_import_hook(partial(_apply, patch), name)
