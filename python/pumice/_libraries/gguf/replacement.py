"""Gives a Transformers model packed layers, while it is still on the meta device."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

from pumice._libraries.gguf.checkpoints import Source
from pumice._libraries.gguf.layers import (
    ExpertMatrices,
    PackedEmbedding,
    PackedExperts,
    PackedLayer,
    PackedLinear,
    ReorderedLinear,
)

# By their exact classes, since a subclass may compute anything. GPT-2's Conv1D is a linear layer
# that holds its weight transposed, which the file does not.
_LINEAR = ("Linear", "FalconLinear", "Conv1D")
_EMBEDDING = (
    "Embedding",
    "Gemma2TextScaledWordEmbedding",
    "Gemma3TextScaledWordEmbedding",
    "Gemma4TextScaledWordEmbedding",
)
# Mamba multiplies by this small weight itself, so a packed one would be expanded at each call.
_READ_DIRECTLY = (".dt_proj",)


def _arguments(
    name: str, source: Source, shape: torch.Size, dtype: torch.dtype
) -> tuple[Tensor, str, int, torch.dtype]:
    if source.shape != shape:
        raise ValueError(
            f"the file has the shape {list(source.shape)} for {name}, which needs {list(shape)}"
        )
    blocks = torch.empty(*shape[:-1], source.row_bytes, dtype=torch.uint8, device="meta")
    return blocks, source.format, shape[-1], dtype


def _packed_layer(name: str, module: Any, source: Source, dtype: torch.dtype) -> nn.Module | None:
    kind = type(module).__name__
    if kind not in _LINEAR + _EMBEDDING or name.endswith(_READ_DIRECTLY):
        return None
    shape = module.weight.T.shape if kind == "Conv1D" else module.weight.shape
    arguments = _arguments(name, source, shape, dtype)
    if kind in _EMBEDDING:
        return PackedEmbedding(*arguments, getattr(module, "scalar_embed_scale", 1))
    linear = PackedLinear if source.input_order is None else ReorderedLinear
    return linear(*arguments, module.bias)


def _has_plain_experts(module: Any) -> bool:
    from transformers.integrations.moe import _default_apply_gate

    extras = ("has_bias", "is_transposed", "has_post_expert_norm")
    has_plain_gate = getattr(type(module), "_apply_gate", None) is _default_apply_gate
    return has_plain_gate and not any(getattr(module, extra, False) for extra in extras)


def _with_tied_sources(model: Any, sources: dict[str, Source]) -> dict[str, Source]:
    """Those that are packable. A file has only one of the weights that are tied together."""
    packable = {name: source for name, source in sources.items() if source.is_packable}
    pairs = list(model.all_tied_weights_keys.items())
    for absent, present in [pair[::-1] for pair in pairs] + pairs:
        if present in packable and absent not in sources:
            packable[absent] = packable[present]
    return packable


class Replacement:
    def __init__(self, model: Any, sources: dict[str, Source], dtype: torch.dtype) -> None:
        # Of the new layers' blocks, by the names that those have in the model's state.
        self.sources: dict[str, Source] = {}
        # The old layers hold no memory.
        self._dense: dict[str, Any] = {}
        self._ties: list[tuple[str, str, dict[str, str]]] = []
        packable, wider = _with_tied_sources(model, sources), model._get_dtype_plan(dtype)
        for name, module in list(model.named_modules()):
            new: nn.Module | None = None
            experts = {part: f"{name}.{part}_proj" for part in ("gate_up", "down")}
            if source := packable.get(f"{name}.weight"):
                own_dtype = next((wider[part] for part in name.split(".") if part in wider), dtype)
                new = _packed_layer(name, module, source, own_dtype)
                if new and f"{name}.weight" in sources:
                    self.sources[f"{name}.blocks"] = source
            elif set(experts.values()) <= packable.keys() and _has_plain_experts(module):
                matrices = []
                for part, key in experts.items():
                    source = self.sources[f"{name}.{part}.blocks"] = packable[key]
                    shape = model.get_parameter(key).shape
                    matrices.append(ExpertMatrices(*_arguments(key, source, shape, dtype)))
                new = PackedExperts(matrices[0], matrices[1], module.act_fn)
            if new:
                self._dense[name] = module
                model.set_submodule(name, new)
        for name, module in model.named_modules():
            self._tie_blocks(name, module)
        self._unpacked = {name for name, x in model.named_parameters() if x.is_floating_point()}

    def unpacked_parameters(self, model: Any) -> list[nn.Parameter]:
        """Without those that were added since, such as an adapter's."""
        return [each for name, each in model.named_parameters() if name in self._unpacked]

    def _tie_blocks(self, name: str, model: Any) -> None:
        """Two packed layers share their blocks. A packed one shares nothing with a dense one."""
        for attribute in ("_tied_weights_keys", "all_tied_weights_keys"):
            if pairs := getattr(model, attribute, None):
                renamed = {
                    f"{path}.weight": f"{path}.blocks"
                    for path, module in model.named_modules()
                    if isinstance(module, PackedLayer)
                }
                self._ties.append((name, attribute, pairs))
                ties = {
                    renamed.get(one, one): renamed.get(other, other)
                    for one, other in pairs.items()
                    if (one in renamed) == (other in renamed)
                }
                setattr(model, attribute, ties)

    def undo(self, model: Any, dtype: torch.dtype | None) -> None:
        """Puts the dense layers back. Each weight is the parameter that held its blocks, so tied
        weights stay tied, and an optimizer that has the blocks gets the weights."""
        trains = any(each.requires_grad for each in self.unpacked_parameters(model))
        # All come first, so that running out of memory leaves the model as it was.
        values: dict[nn.Parameter, Tensor] = {}
        for name, dense in self._dense.items():
            for layer in model.get_submodule(name).modules():
                if isinstance(layer, PackedLayer) and layer.blocks not in values:
                    weight = layer.expanded().to(dtype)
                    is_transposed = type(dense).__name__ == "Conv1D"
                    values[layer.blocks] = weight.T.contiguous() if is_transposed else weight
        for blocks, weight in values.items():
            blocks.data = weight
            blocks.requires_grad_(trains)

        for name, dense in self._dense.items():
            packed = model.get_submodule(name)
            if hasattr(packed, "base_layer"):  # peft's adapter
                name, packed = f"{name}.base_layer", packed.base_layer
            if isinstance(packed, PackedExperts):
                dense.gate_up_proj, dense.down_proj = packed.gate_up.blocks, packed.down.blocks
            else:
                dense.weight = packed.blocks
            if isinstance(packed, PackedLinear):
                dense.bias = packed.bias
            if hasattr(dense, "embed_scale"):
                dense.embed_scale = torch.tensor(packed.scale, device=packed.blocks.device)
            model.set_submodule(name, dense.train(packed.training))
        for name, attribute, pairs in self._ties:
            setattr(model.get_submodule(name), attribute, pairs)
