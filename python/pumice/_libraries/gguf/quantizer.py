"""Transformers' GGUF quantizer. For a model that is bound for another device, it is unchanged."""

from __future__ import annotations

import functools
from types import ModuleType
from typing import Any

import torch
from transformers.integrations.gguf.utils import get_gguf_conversion_mapping, get_gguf_plan
from transformers.quantizers.quantizer_gguf import GgufHfQuantizer

from pumice._libraries.gguf.checkpoints import ConvertedCheckpoint, ProcessedCheckpoint, Source
from pumice._libraries.gguf.expanding import watch_for_training
from pumice._libraries.gguf.formats import warn_of_missing_decoders
from pumice._libraries.gguf.layers import PackedLayer
from pumice._libraries.gguf.replacement import Replacement
from pumice._name import names_the_device


def _may_reach_the_device(device_map: Any) -> bool:
    """A model without a map is yet to be moved. A number, or "auto", means the accelerator."""
    if not isinstance(device_map, dict):
        return True
    return any(isinstance(place, int) or names_the_device(place) for place in device_map.values())


def load_without_hub_kernels(modeling_utils: ModuleType) -> None:
    """Loading asks for the `kernels` package, though a packed model has no use for it."""
    kind = modeling_utils.PreTrainedModel
    original = kind.set_use_kernels

    @functools.wraps(original)
    def set_use_kernels(self: Any, use_kernels: bool, *args: Any, **kwargs: Any) -> Any:
        if use_kernels and not modeling_utils.is_kernels_available():
            use_kernels = not any(isinstance(each, PackedLayer) for each in self.modules())
        return original(self, use_kernels, *args, **kwargs)

    kind.set_use_kernels = set_use_kernels


class PackingQuantizer(GgufHfQuantizer):  # type: ignore[misc]
    packs = False
    _checkpoint: ConvertedCheckpoint | ProcessedCheckpoint
    _sources: dict[str, Source]

    def update_device_map(self, device_map: Any) -> Any:
        device_map = super().update_device_map(device_map)
        self.packs = not self.quantization_config.dequantize and _may_reach_the_device(device_map)
        return device_map

    def validate_environment(self, *args: Any, **kwargs: Any) -> None:
        if self.packs and self.supported and not self.header.has_quantized_weights:
            self.packs = False
        if not self.packs:  # it would fetch kernels for another device
            super().validate_environment(*args, **kwargs)

    def read_header(self, gguf_file: str) -> None:
        self._path = str(gguf_file)
        super().read_header(gguf_file)

    def update_dtype(self, dtype: torch.dtype | None) -> Any:
        if not self.packs or dtype is None:
            return super().update_dtype(dtype)
        self.dtype = dtype  # without the advice to use float32, which is about other kernels
        return dtype

    def _process_model_before_weight_loading(self, model: Any, **kwargs: Any) -> None:
        if not self.packs:
            super()._process_model_before_weight_loading(model, **kwargs)
            return
        if self.supported:
            self.mapping = get_gguf_conversion_mapping(self.header.architecture, model.config)
            self.quantized = get_gguf_plan(self.header, self.mapping)[0]
            self._checkpoint = ConvertedCheckpoint(self.header, self.mapping, model)
        else:
            self._checkpoint = ProcessedCheckpoint(self._path, model)
        sources = self._checkpoint.sources
        formats = (part.format for source in sources.values() for part in source.parts)
        warn_of_missing_decoders(formats, "Transformers expands those weights as it loads them")
        self._replacement = Replacement(model, sources, self.dtype)

    def get_state_dict(self, checkpoint_file: str, model: Any) -> Any:
        if not self.packs:
            return super().get_state_dict(checkpoint_file, model)
        sources, self._replacement.sources = self._replacement.sources, {}
        packed = {part.name for source in sources.values() for part in source.parts}
        state = self._checkpoint.others(packed, self.dtype) | sources
        for name, source in sources.items():
            if source.input_order is not None:
                state[f"{name.removesuffix('blocks')}input_order"] = source.input_order
        del self._checkpoint  # the model keeps this object, and must not keep the file mapped
        return state

    def _process_model_after_weight_loading(self, model: Any, **kwargs: Any) -> Any:
        if not self.packs:
            return super()._process_model_after_weight_loading(model, **kwargs)
        model._weight_conversions = None
        watch_for_training(model)
        return model

    def unpacked_parameters(self, model: Any) -> list[torch.nn.Parameter]:
        return self._replacement.unpacked_parameters(model)

    def dequantize(self, model: Any, dtype: torch.dtype | None = None) -> Any:
        """Each layer keeps its dtype, which may no longer be the one that it was loaded in."""
        if not self.packs:
            return super().dequantize(model, dtype)
        self._replacement.undo(model, dtype)
        self.remove_quantization_config(model)
        return model

    @property
    def is_trainable(self) -> bool:
        """With adapters."""
        return self.packs
