"""The tensor methods and legacy tensor types that name CUDA, and checkpoints that name Vulkan."""

from __future__ import annotations

import functools
from multiprocessing.reduction import ForkingPickler
from typing import Any

import torch
from torch.multiprocessing import reductions

_LEGACY_DTYPES = {
    "BFloat16Tensor": torch.bfloat16,
    "BoolTensor": torch.bool,
    "ByteTensor": torch.uint8,
    "CharTensor": torch.int8,
    "DoubleTensor": torch.float64,
    "FloatTensor": torch.float32,
    "HalfTensor": torch.float16,
    "IntTensor": torch.int32,
    "LongTensor": torch.int64,
    "ShortTensor": torch.int16,
}
# After PyTorch's own, which go up to 26.
_DESERIALIZER_PRIORITY = 40


class _LegacyType(type):
    """Such as `torch.cuda.FloatTensor`."""

    dtype: torch.dtype
    is_cuda = True
    is_sparse = False
    layout = torch.strided

    def __call__(cls, *args: Any, device: Any = None, **kwargs: Any) -> Any:
        like = torch.empty(0, dtype=cls.dtype, device="cuda" if device is None else device)
        return like.new(*args, **kwargs)

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, torch.Tensor) and instance.type() == _full_name(cls)


# Dynamo knows such types by their metaclass's name.
_LegacyType.__module__, _LegacyType.__qualname__ = "torch", "tensortype"


def _full_name(legacy: _LegacyType) -> str:
    return f"torch.cuda.{legacy.__name__}"


_LEGACY_TYPES = [
    _LegacyType(name, (), {"dtype": dtype, "__module__": "torch.cuda"})
    for name, dtype in _LEGACY_DTYPES.items()
]
_DTYPE_OF = {key: each.dtype for each in _LEGACY_TYPES for key in (each, _full_name(each))}


def _take_legacy_types() -> None:
    convert: Any = torch.Tensor.type
    set_default = torch.set_default_tensor_type
    has_set_device = False

    def type(self: torch.Tensor, dtype: Any = None, non_blocking: bool = False, **more: Any) -> Any:
        if dtype is None:
            return convert(self)
        if dtype not in _DTYPE_OF:
            return convert(self, dtype, non_blocking, **more)
        device = self.device if self.is_cuda else torch.device("cuda")
        return self.to(device, _DTYPE_OF[dtype], non_blocking, **more)

    def construct(cls: Any, *args: Any, **kwargs: Any) -> Any:
        """`torch.Tensor(...)` does not follow the default device."""
        if cls is torch.Tensor and has_set_device:
            return torch.empty(0, device="cuda").new(*args, **kwargs)
        return torch._C.TensorBase.__new__(cls, *args, **kwargs)

    @functools.wraps(set_default)
    def set_default_tensor_type(t: Any, /) -> None:
        nonlocal has_set_device
        if t in _DTYPE_OF:
            torch.set_default_dtype(_DTYPE_OF[t])
        else:
            set_default(t)
        if t in _DTYPE_OF or has_set_device:
            has_set_device = t in _DTYPE_OF
            torch.set_default_device("cuda" if has_set_device else None)
            setattr(torch.Tensor, "__new__", construct)  # noqa: B010

    setattr(torch.Tensor, "type", type)  # noqa: B010
    setattr(torch, "set_default_tensor_type", set_default_tensor_type)  # noqa: B010
    for legacy in _LEGACY_TYPES:
        setattr(torch.cuda, legacy.__name__, legacy)


def _no_array_interface(self: torch.Tensor) -> None:
    raise AttributeError("a tensor on a Vulkan device has no __cuda_array_interface__")


def _reduce_tensor(tensor: torch.Tensor) -> Any:
    """As for a CPU tensor, whose storage is sent apart. PyTorch would share it through CUDA."""
    if not tensor.is_cuda or not tensor.is_leaf:
        return reductions.reduce_tensor(tensor)
    if tensor.layout != torch.strided:  # its indices and values then come here
        return tensor.__reduce_ex__(2)
    layout = (tensor.storage_offset(), tensor.size(), tensor.stride(), tensor.requires_grad)
    return reductions.rebuild_tensor, (type(tensor), tensor._typed_storage(), layout)


def _restore_from_vulkan(storage: Any, location: str) -> Any:
    if location.partition(":")[0] != "vulkan":
        return None
    return torch.serialization.default_restore_location(storage, location.replace("vulkan", "cuda"))


def install() -> None:
    methods = vars(torch.Tensor)
    for name, member in (
        ("cuda", methods["vulkan"]),
        ("is_cuda", methods["is_vulkan"]),
        ("__cuda_array_interface__", property(_no_array_interface)),
    ):
        setattr(torch.Tensor, name, member)
    _take_legacy_types()
    for kind in (torch.Tensor, torch.nn.Parameter):
        ForkingPickler.register(kind, _reduce_tensor)
    torch.serialization.register_package(
        _DESERIALIZER_PRIORITY, lambda storage: None, _restore_from_vulkan
    )
