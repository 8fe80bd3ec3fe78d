"""While `pumice.export` traces, torchvision's detectors allow any number of boxes. As they are,
they branch on that number, which a trace does not know."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch._library.fake_impl import FakeImplCtx


def _batched_nms(boxes: Tensor, scores: Tensor, idxs: Tensor, iou_threshold: float) -> Tensor:
    """Moves each class's boxes clear of the others', as torchvision does unless it has very many.
    It runs in torchvision's module, so `torch` is the only global that it may use."""
    coordinates = torch.cat([boxes.flatten(), boxes.new_full([1], -torch.inf)])
    shifts = idxs.to(boxes.dtype) * (coordinates.max() + 1)
    kept: Tensor = torch.ops.torchvision.nms(boxes + shifts[:, None], scores, iou_threshold)
    return kept


def _decode(coder: Any, rel_codes: Tensor, boxes: list[Tensor]) -> Tensor:
    decoded = coder.decode_single(rel_codes.flatten(1), torch.cat(boxes))
    return torch.unflatten(decoded, 1, (-1, 4))


def _length(items: Any) -> Any:
    """Python's own `len` wants a plain int."""
    return items.shape[0] if isinstance(items, Tensor) else len(items)


@contextlib.contextmanager
def any_number_of_boxes() -> Iterator[None]:
    with contextlib.ExitStack() as undo:

        def replace(owner: object, name: str, value: object) -> None:
            if hasattr(owner, name):
                undo.callback(setattr, owner, name, getattr(owner, name))
                setattr(owner, name, value)

        if boxes := sys.modules.get("torchvision.ops.boxes"):
            # Models hold this function by many names, so what is replaced is the code within it.
            replace(boxes.batched_nms, "__code__", _batched_nms.__code__)
            # nms gets its result's size from the older method, which asserts that it is at least 2.
            replace(FakeImplCtx, "create_unbacked_symint", FakeImplCtx.new_dynamic_size)
        if poolers := sys.modules.get("torchvision.ops.poolers"):
            undo.callback(vars(poolers).pop, "len", None)
            vars(poolers)["len"] = _length
        if shared := sys.modules.get("torchvision.models.detection._utils"):
            replace(shared.BoxCoder, "decode", _decode)
        yield
