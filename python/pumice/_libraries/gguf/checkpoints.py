"""A GGUF file's tensors under a Transformers model's names, by either of that library's loaders.

Each loader undoes what llama.cpp's converter did to a family's weights. A block never spans two
rows, so what only moves rows is done here to rows of bytes.
"""

from __future__ import annotations

import copy
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pumice._libraries.gguf.formats import DECODED


@dataclass(frozen=True)
class StoredTensor:
    path: str
    name: str
    format: str
    shape: tuple[int, ...]
    offset: int
    size: int

    def rows(self) -> Tensor:
        """The pages of a mapped file would stay in this process's memory."""
        data = np.fromfile(self.path, np.uint8, self.size, offset=self.offset)
        if len(data) < self.size:
            raise ValueError(f"{self.path} ends within its tensor {self.name}")
        return torch.from_numpy(data).view(*self.shape[:-1], -1)


@dataclass(frozen=True)
class Source:
    """What the file has for one parameter. Transformers' loader reads it by indexing."""

    parts: list[StoredTensor]  # one, or the experts' gate and up
    read: Callable[[], Tensor]
    input_order: Tensor | None = None
    can_stay_packed: bool = True

    def __getitem__(self, _: Any) -> Tensor:
        return self.read()

    def is_floating_point(self) -> bool:
        return False

    @property
    def format(self) -> str:
        return self.parts[0].format

    @property
    def is_packable(self) -> bool:
        are_alike = all(part.format == self.format for part in self.parts)
        is_matrix = len(self.parts[0].shape) > 1
        return self.can_stay_packed and are_alike and is_matrix and self.format in DECODED

    @property
    def shape(self) -> tuple[int, ...]:
        *experts, _, columns = self.parts[0].shape
        return *experts, sum(part.shape[-2] for part in self.parts), columns

    @property
    def row_bytes(self) -> int:
        return self.parts[0].size // int(np.prod(self.parts[0].shape[:-1]))


def _gate_before_up(parts: list[StoredTensor]) -> list[StoredTensor]:
    return sorted(parts, key=lambda part: "ffn_up" in part.name)


class ProcessedCheckpoint:
    """Of the families that have a `TensorProcessor`, or need none."""

    def __init__(self, path: str, model: Any) -> None:
        from gguf import GGUFReader
        from transformers import modeling_gguf_pytorch_utils as loader

        self._reader = GGUFReader(path)
        architecture = loader.read_field(self._reader, "general.architecture")[0]
        kind = loader.TENSOR_PROCESSORS.get(architecture, loader.TensorProcessor)
        self._processor = kind(config=model.config.to_dict())
        self._names = loader.get_gguf_hf_weights_map(model, self._processor)
        parts = defaultdict(list)
        for each in self._reader.tensors:
            # The experts' parameters have no such suffix.
            name = self._names.get(each.name) or self._names.get(each.name.removesuffix(".weight"))
            shape, format = tuple(each.shape[::-1].tolist()), each.tensor_type.name.lower()
            if name:
                parts[name].append(
                    StoredTensor(path, each.name, format, shape, each.data_offset, each.n_bytes)
                )
        self.sources = {
            name: Source(each, partial(self._read, _gate_before_up(each)))
            for name, each in parts.items()
        }

    def _read(self, parts: list[StoredTensor]) -> Tensor:
        first, *others = parts
        if len(first.shape) > 2:
            return torch.cat([part.rows() for part in parts], 1) if others else first.rows()
        # A bias is reordered as its layer's rows are.
        numbers = np.arange(first.shape[0])
        order = self._processor.process(numbers, first.name.replace(".weight", ".bias")).weights
        return first.rows() if (order == numbers).all() else first.rows()[torch.from_numpy(order)]

    def others(self, packed: Collection[str], dtype: torch.dtype) -> dict[str, Any]:
        """The state that is not in the file's tensors of these names."""
        from gguf import dequantize

        state: dict[str, Tensor] = {}
        for each in self._reader.tensors:
            if each.name in packed:
                continue
            values, name, _ = self._processor.process(
                dequantize(each.data, each.tensor_type),
                each.name,
                tensor_key_mapping=self._names,
                parsed_parameters={"tensors": state},
            )
            if name in self._names:
                state[self._names[name]] = torch.tensor(values, dtype=dtype)
        return state


class ConvertedCheckpoint:
    """Of the families that have a mapping of `WeightConverter`s."""

    def __init__(self, header: Any, mapping: list[Any], model: Any) -> None:
        from transformers.core_model_loading import WeightConverter, rename_source_key
        from transformers.integrations.gguf.dequant import GGML_NAME

        self._header = header
        mapping = copy.deepcopy(mapping)  # a match changes its state
        converters = [each for each in mapping if isinstance(each, WeightConverter)]
        renamings = [each for each in mapping if not isinstance(each, WeightConverter)]
        by_pattern = {pattern: each for each in converters for pattern in each.source_patterns}
        parts: dict[str, dict[str, StoredTensor]] = defaultdict(dict)
        state = model.state_dict()
        for each in header.tensors:
            name, pattern = rename_source_key(
                each.name, renamings, converters, model.base_model_prefix, state
            )
            format = GGML_NAME.get(each.ggml_type, "f32").lower()
            parts[name][pattern] = StoredTensor(
                header.path,
                each.name,
                format,
                each.shape,
                header.data_start + each.offset,
                each.nbytes,
            )
        self.sources = {
            name: _converted(each, by_pattern.get(next(iter(each)))) for name, each in parts.items()
        }

    def others(self, packed: Collection[str], dtype: torch.dtype) -> dict[str, Any]:
        """The mapping renames and casts these."""
        from transformers.integrations.gguf.reader import load_gguf_state_dict

        state = load_gguf_state_dict(self._header)
        return {name: tensor for name, tensor in state.items() if name not in packed}


def _converted(parts: dict[str, StoredTensor], converter: Any) -> Source:
    operations = list(converter.operations) if converter else []

    def read() -> Tensor:
        tensors: Any = {pattern: part.rows() for pattern, part in parts.items()}
        for operation in operations:
            tensors = operation.convert(
                tensors,
                source_patterns=converter.source_patterns,
                target_patterns=converter.target_patterns,
            )
        rows: Tensor = next(iter(tensors.values()))
        return rows

    orders = (getattr(operation, "input_permutation", None) for operation in operations)
    order = next((each for each in orders if each is not None), None)
    moves_only_rows = all(getattr(operation, "supports_packed", False) for operation in operations)
    return Source(list(parts.values()), read, order, moves_only_rows)
