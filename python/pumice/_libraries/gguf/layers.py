"""Layers whose weight stays in GGUF's blocks.

Dynamo guards each attribute and method that a layer's `forward` reads, on every call. So these read
few attributes, and their helpers are functions, which are guarded once for all layers.

The bytes are a plain tensor, since a subclass would need Python for its guards and its unwrapping
at every compiled call. They are not named `weight`, because T5, Gemma and Mamba cast activations to
that attribute's dtype.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from pumice._name import NAME
from pumice._quantized import weight as operators
from pumice._quantized.weight import QuantizedWeight

_READ_ONLY = "a packed GGUF weight cannot be changed; call the model's dequantize() first"


class PackedLayer(nn.Module):
    """`blocks` has a row of bytes for each row of the weight, which has `columns` values."""

    blocks: nn.Parameter
    # On a device without decoders, the weight is expanded at the first call and kept.
    kept_values: Tensor | None = None

    def __init__(self, blocks: Tensor, format: str, columns: int, dtype: torch.dtype) -> None:
        nn.Module.__init__(self)  # a dense layer's would allocate its weight
        self.blocks = nn.Parameter(blocks, requires_grad=False)
        self.format = format
        self.columns = columns
        self.dtype = dtype

    @property
    def weight(self) -> Tensor:
        """Models and peft ask it for a dtype or a shape, which costs nothing."""
        return self.expanded() if torch.compiler.is_compiling() else _Unexpanded(self)

    def expanded(self) -> Tensor:
        if has_decoders(self.blocks):
            return operators.dequantize(_packed(self), self.dtype)
        return _kept_values(self)

    def extra_repr(self) -> str:
        return f"{'x'.join(map(str, _packed(self).shape))}, {self.format.upper()}"

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Any:
        self.kept_values = None
        self.dtype = fn(self.blocks.new_empty(0, dtype=self.dtype)).dtype
        return super()._apply(fn, recurse)  # type: ignore[no-untyped-call]

    def _load_from_state_dict(self, *args: Any, **kwargs: Any) -> None:
        self.kept_values = None
        super()._load_from_state_dict(*args, **kwargs)


def _packed(layer: PackedLayer) -> QuantizedWeight:
    blocks = layer.blocks
    return QuantizedWeight(blocks, [], layer.format, [*blocks.shape[:-1], layer.columns], 0)


def has_decoders(tensor: Tensor) -> bool:
    return tensor.device.type == NAME or torch.compiler.is_exporting()


def _kept_values(layer: PackedLayer) -> Tensor:
    if layer.kept_values is None:
        layer.kept_values = torch.compiler.disable(_expand_on_host)(layer)
    return layer.kept_values


def _expand_on_host(layer: PackedLayer) -> Tensor:
    import gguf

    kind = gguf.GGMLQuantizationType[layer.format.upper()]
    with torch.inference_mode(False):  # a later call may need gradients
        values = torch.from_numpy(gguf.dequantize(layer.blocks.cpu().numpy(), kind))
        return values.to(layer.blocks.device, layer.dtype)


class _Unexpanded(Tensor):
    """A layer's weight, which is expanded only for an operator that reads its values."""

    layer: PackedLayer
    _is_hf_initialized = True
    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]

    def __new__(cls, layer: PackedLayer) -> _Unexpanded:
        self: _Unexpanded = Tensor._make_wrapper_subclass(
            cls, _packed(layer).shape, dtype=layer.dtype, device=layer.blocks.device
        )
        self.layer = layer
        return self

    @property
    def data(self) -> Tensor:
        return self

    @data.setter
    def data(self, _: Tensor) -> None:
        raise RuntimeError(_READ_ONLY)

    def requires_grad_(self, mode: bool = True) -> Tensor:
        if mode:
            raise RuntimeError(_READ_ONLY)
        return self

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "requires_grad" and value:
            raise RuntimeError(_READ_ONLY)
        super().__setattr__(name, value)

    def __setitem__(self, *_: Any) -> None:
        raise RuntimeError(_READ_ONLY)

    @classmethod
    def __torch_dispatch__(cls, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        kwargs = kwargs or {}
        if func._schema.is_mutable and isinstance(kwargs.get("out", args[0]), cls):
            raise RuntimeError(_READ_ONLY)
        args, kwargs = tree_map_only(cls, lambda each: each.layer.expanded(), (args, kwargs))
        return func(*args, **kwargs)


class PackedLinear(PackedLayer, nn.Linear):  # type: ignore[override]
    """It is an `nn.Linear`, so that peft adapts it."""

    def __init__(
        self, blocks: Tensor, format: str, columns: int, dtype: torch.dtype, bias: Any = None
    ) -> None:
        super().__init__(blocks, format, columns, dtype)
        self.out_features, self.in_features = len(blocks), columns
        self.register_parameter("bias", bias)

    def forward(self, input: Tensor) -> Tensor:
        if has_decoders(input):
            return operators.linear(input, _packed(self), self.bias)
        return F.linear(input, _kept_values(self), self.bias)


class ReorderedLinear(PackedLinear):
    """The file has its columns in another order. They share blocks, so the input is reordered."""

    input_order: Tensor

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.register_buffer("input_order", torch.arange(self.columns, device=self.blocks.device))

    def expanded(self) -> Tensor:
        return super().expanded().index_select(1, self.input_order.argsort())

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.index_select(-1, self.input_order))


class PackedEmbedding(PackedLayer, nn.Embedding):  # type: ignore[override]
    def __init__(
        self, blocks: Tensor, format: str, columns: int, dtype: torch.dtype, scale: float = 1
    ) -> None:
        super().__init__(blocks, format, columns, dtype)
        self.num_embeddings, self.embedding_dim = len(blocks), columns
        self.padding_idx = None
        self.scale = scale

    def forward(self, input: Tensor) -> Tensor:
        if has_decoders(input):
            rows = operators.embedding(input, _packed(self), self.dtype)
        else:
            rows = F.embedding(input, _kept_values(self))
        # Gemma rounds its scale to the weight's dtype.
        return rows if self.scale == 1 else rows * rows.new_full((), self.scale)


class ExpertMatrices(PackedLayer):
    def forward(self, rows: Tensor, experts: Tensor, offsets: Tensor | None) -> Tensor:
        """Row i meets the expert experts[i]. With `offsets`, the rows are sorted by expert."""
        if not has_decoders(rows):
            values = _kept_values(self)
            out = rows.new_empty(len(rows), values.shape[1])
            for expert in experts.unique().tolist():
                chosen = experts == expert
                out[chosen] = F.linear(rows[chosen], values[expert]).to(out.dtype)
            return out
        if offsets is None:
            return operators.gathered_linear(rows, _packed(self), experts)
        return operators.grouped_linear(rows, _packed(self), offsets)


class PackedExperts(nn.Module):
    """Stands for Transformers' gated experts."""

    def __init__(
        self, gate_up: ExpertMatrices, down: ExpertMatrices, act_fn: Callable[[Tensor], Tensor]
    ) -> None:
        super().__init__()
        self.gate_up, self.down, self.act_fn = gate_up, down, act_fn
        self.num_experts = len(down.blocks)

    def forward(self, hidden_states: Tensor, top_k_index: Tensor, top_k_weights: Tensor) -> Tensor:
        from torch.fx.experimental.symbolic_shapes import statically_known_true

        experts, chosen = top_k_index.flatten(), top_k_index.shape[1]
        if statically_known_true(experts.shape[0] <= 2 * self.num_experts):
            rows = hidden_states[:, None].expand(-1, chosen, -1).flatten(0, 1)
            out = _gated(self, rows, experts, None)
        else:
            experts, order = experts.sort()
            numbers = torch.arange(self.num_experts, device=experts.device)
            offsets = (experts <= numbers[:, None]).sum(1, dtype=torch.int32)
            out = _gated(self, hidden_states[order // chosen], experts, offsets)
            out = torch.empty_like(out).index_copy(0, order, out)
        weighted: Tensor = out.unflatten(0, (-1, chosen)) * top_k_weights[..., None]
        return weighted.sum(1).to(hidden_states.dtype)


def _gated(layer: PackedExperts, rows: Tensor, experts: Tensor, offsets: Tensor | None) -> Tensor:
    gate, up = layer.gate_up(rows, experts, offsets).chunk(2, -1)
    out: Tensor = layer.down(layer.act_fn(gate) * up, experts, offsets)
    return out
