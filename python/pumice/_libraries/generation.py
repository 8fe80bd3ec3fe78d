"""Transformers' `generate`: it compiles, and runs ahead of the GPU, only on listed devices."""

from __future__ import annotations

import functools
from collections import deque
from types import ModuleType
from typing import Any

import torch

from pumice._name import names_the_device


class _AsIfOnCuda:
    """Lets Transformers judge a model by all of its own rules but that of the device.

    A `CompileConfig` with `_compile_all_devices` would do that too, but then each call that
    cannot be compiled warns of a setting that the user never made.
    """

    device = torch.device("cuda")

    def __init__(self, model: Any) -> None:
        self._model = model

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)


def _compile_by_itself(mixin: Any) -> None:
    should_compile = mixin._valid_auto_compile_criteria

    @functools.wraps(should_compile)
    def as_on_cuda(self: Any, *args: Any, **kwargs: Any) -> Any:
        model = _AsIfOnCuda(self) if names_the_device(self.device) else self
        return should_compile(model, *args, **kwargs)

    mixin._valid_auto_compile_criteria = as_on_cuda


def _defer_stopping(check: Any) -> None:
    """The host then queues the next token while the GPU computes this one."""
    is_supported, initialize = check.is_supported, check.__init__

    @functools.wraps(is_supported)
    def as_on_cuda(device: torch.device, *args: Any, **kwargs: Any) -> Any:
        return is_supported(
            _AsIfOnCuda.device if names_the_device(device) else device, *args, **kwargs
        )

    # A copy to memory that is not pinned would wait for the GPU.
    @functools.wraps(initialize)
    def with_pinned_slots(self: Any, input_ids: torch.Tensor, *args: Any, **kwargs: Any) -> None:
        initialize(self, input_ids, *args, **kwargs)
        if input_ids.is_vulkan:
            with torch.accelerator.device_index(input_ids.device.index):
                self.slots = deque(
                    tuple(x.pin_memory() if isinstance(x, torch.Tensor) else x for x in slot)
                    for slot in self.slots
                )

    check.is_supported = staticmethod(as_on_cuda)
    check.__init__ = with_pinned_slots


def patch(generation: ModuleType) -> None:
    _compile_by_itself(generation.GenerationMixin)
    if hasattr(generation, "DeferredStopCheck"):
        _defer_stopping(generation.DeferredStopCheck)
