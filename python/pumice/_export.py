"""pumice.export."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import torch


def export(
    model: torch.nn.Module,
    args: tuple[Any, ...],
    path: str | os.PathLike[str],
    *,
    kwargs: dict[str, Any] | None = None,
    dynamic_shapes: Any = None,
    float16_weights: bool = False,
) -> None:
    """Writes a `.pt2` file that `pumice-run` and libpumice run on any GPU. It needs none itself.

    `args`, `kwargs` and `dynamic_shapes` are those of `torch.export.export`. `float16_weights`
    stores float32 weights in half the space; the arithmetic, inputs and outputs keep their dtypes.
    Raises NotImplementedError, naming them, for operators that cannot be exported.
    """
    from pumice._graph import archives

    program = torch.export.export(model, args, kwargs, dynamic_shapes=dynamic_shapes)
    archives.write(program, Path(path), float16_weights)
