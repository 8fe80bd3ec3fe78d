"""safetensors has a fixed list of devices' names, but takes a number for any accelerator."""

from __future__ import annotations

import pkgutil
from types import ModuleType
from typing import Any

import torch
import wrapt

from pumice import _C
from pumice._libraries.patching import replace_everywhere


def _numbered(device: Any) -> Any:
    if str(device).partition(":")[0] != "vulkan":
        return device
    index = torch.device(device).index
    return _C.current_device() if index is None else index


def _open(safe_open: Any, _: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if "device" in kwargs:
        kwargs = kwargs | {"device": _numbered(kwargs["device"])}
    return safe_open(*args[:2], *map(_numbered, args[2:3]), *args[3:], **kwargs)


class _SafeOpen(wrapt.FunctionWrapper):  # type: ignore[type-arg]
    """Like the class that it stands for, it can be copied, and sent to a worker."""

    def __reduce_ex__(self, _: Any) -> Any:
        return pkgutil.resolve_name, ("safetensors:safe_open",)

    def __deepcopy__(self, _: Any) -> Any:
        return self


def patch(safetensors: ModuleType) -> None:
    original = safetensors.safe_open
    # The class is native, and cannot be changed.
    replace_everywhere("safe_open", original, _SafeOpen(original, _open))
