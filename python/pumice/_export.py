"""pumice.export."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from pumice._libraries.detection import any_number_of_boxes
from pumice._libraries.exporting import packed_weights
from pumice._quantized.quantizers import bits_named


def _with_distinct_tensors(model: torch.nn.Module, examples: Any) -> Any:
    """Tracing takes one tensor in two places for one input, and would never read the other. It
    fails on a complex view of a real tensor."""
    seen = {*map(id, model.parameters()), *map(id, model.buffers())}
    given = [leaf for leaf in tree_leaves(examples) if isinstance(leaf, torch.Tensor)]
    has_complex_view = any(each.is_complex() and each._base is not None for each in given)
    if len(seen.union(map(id, given))) == len(seen) + len(given) and not has_complex_view:
        return examples

    def distinct(tensor: torch.Tensor) -> torch.Tensor:
        twin = tensor.detach().clone().requires_grad_(tensor.requires_grad)
        vars(twin).update(vars(tensor))  # such as the marks of dynamic sizes
        return twin

    return tree_map_only(torch.Tensor, distinct, examples)


def export(
    model: torch.nn.Module,
    args: tuple[Any, ...],
    path: str | os.PathLike[str],
    *,
    kwargs: dict[str, Any] | None = None,
    dynamic_shapes: Any = None,
    float16_weights: bool = False,
    quantize: str | None = None,
) -> None:
    """Writes a `.pt2` file that `pumice-run` and libpumice run on any GPU. It needs none itself.

    `args`, `kwargs` and `dynamic_shapes` are those of `torch.export.export`. `float16_weights`
    stores float32 weights in half the space; the arithmetic, inputs and outputs keep their dtypes.
    `quantize` is "int8" or "int4". It packs the weights of linear layers, experts and embeddings,
    which stay packed on the device. The model itself is not changed.
    A buffer that the model changes, such as a key-value cache, is kept from one run to the next.
    Raises NotImplementedError, naming them, for operators that cannot be exported.
    """
    from pumice._graph import archives

    bits = None if quantize is None else bits_named(quantize)
    if isinstance(dynamic_shapes, torch.export.ShapesCollection):  # which knows tensors by identity
        dynamic_shapes = dynamic_shapes.dynamic_shapes(model, args, kwargs)
    if isinstance(model, torch.nn.Module):  # PyTorch explains if it is not
        args, kwargs = _with_distinct_tensors(model, (args, kwargs))
    with any_number_of_boxes():  # the lowering traces again
        with packed_weights(model):
            program = torch.export.export(model, args, kwargs, dynamic_shapes=dynamic_shapes)
        archives.write(program, Path(path), float16_weights, bits)
