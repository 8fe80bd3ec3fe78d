"""Loaded models."""

import copy
import ctypes
import operator
import os
from typing import TYPE_CHECKING, Any, NamedTuple, Union

import numpy as np

from pumice_runtime import _library
from pumice_runtime._arrays import from_storage, storage_of, to_storage
from pumice_runtime._library import Handle, library, result_of, text_of

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

Source = Union[str, "os.PathLike[str]", bytes, bytearray, memoryview]


class TensorInfo(NamedTuple):
    name: str
    dtype: str
    shape: "tuple[int | None, ...]"  # None where a size may vary
    description: str  # for people, with the ranges of such sizes


def devices() -> "list[str]":
    """The names of the usable devices, the best first. Empty where there is no driver."""
    count = result_of(library.pumice_device_count).value
    return [text_of(result_of(library.pumice_device_name, i).value) for i in range(count)]


def _in_range(number: int, bits: int, what: str) -> int:
    """ctypes would let it wrap round."""
    if not 0 <= operator.index(number) < 2**bits:
        raise ValueError(f"{what} must be from 0 to 2**{bits} - 1, not {number}")
    return operator.index(number)


def _load(device: Handle, source: Source, flags: int) -> Any:
    if isinstance(source, (bytes, bytearray, memoryview)):
        data = np.frombuffer(source, np.uint8)
        load = library.pumice_model_load_memory
        return result_of(load, device, data.ctypes.data, data.nbytes, flags)
    path = os.path.expanduser(source)  # noqa: PTH111  (Path's own raises for "~draft.pt2")
    os.stat(path)  # noqa: PTH116  (raises Python's usual errors, and refuses a zero byte)
    return result_of(library.pumice_model_load, device, os.fsencode(path), flags)


def _describe(model: Handle, role: int) -> "list[_library.Info]":
    count = result_of(library.pumice_model_count, model, role).value
    return [result_of(library.pumice_model_describe, model, role, i)[0] for i in range(count)]


def _public(info: _library.Info) -> TensorInfo:
    dtype = text_of(result_of(library.pumice_dtype_name, info.dtype).value)
    shape = tuple(None if size < 0 else size for size in info.shape[: info.rank])
    return TensorInfo(text_of(info.name), dtype, shape, text_of(info.description))


def _read(tensor: Handle, dtype: str) -> "NDArray[Any]":
    info = result_of(library.pumice_tensor_describe, tensor)[0]
    array = np.empty(info.shape[: info.rank], storage_of(dtype))
    library.pumice_tensor_read(tensor, array.ctypes.data, array.nbytes)
    return from_storage(array, dtype)


class Model:
    """What `pumice.export` has written, from its path or its bytes.

    A file that carries shaders of its own, which are code, is refused without `allow_shaders`.
    Threads may share a model, and take turns on its state.
    """

    inputs: "tuple[TensorInfo, ...]"
    outputs: "tuple[TensorInfo, ...]"
    state: "tuple[TensorInfo, ...]"  # the buffers that a call changes, such as a key-value cache

    def __init__(self, source: Source, *, device: int = 0, allow_shaders: bool = False) -> None:
        index = _in_range(device, 31, "device")
        flags = _library.LOAD_ALLOW_SHADERS if allow_shaders else 0
        self._device = Handle("device", result_of(library.pumice_device_open, index))
        self._model = Handle("model", _load(self._device, source, flags))
        inputs = _describe(self._model, _library.ROLE_INPUT)
        self._dtypes = [info.dtype for info in inputs]
        self.inputs = tuple(map(_public, inputs))
        self.outputs = tuple(map(_public, _describe(self._model, _library.ROLE_OUTPUT)))
        self.state = tuple(map(_public, _describe(self._model, _library.ROLE_STATE)))

    def __call__(self, *args: "ArrayLike", **kwargs: "ArrayLike") -> Any:
        """Takes inputs in order or by name. Gives a new array, or a tuple if there are several."""
        values = self._in_order(args, kwargs)
        inputs = [self._upload(place, value) for place, value in enumerate(values)]
        given = (ctypes.c_void_p * len(inputs))(*(each._as_parameter_ for each in inputs))
        made = (ctypes.c_void_p * len(self.outputs))()
        try:
            library.pumice_model_run(self._model, given, len(given), made, len(made))
        finally:  # a KeyboardInterrupt comes as the call returns
            outputs = [Handle("tensor", pointer) for pointer in made]
        arrays = tuple(_read(each, info.dtype) for each, info in zip(outputs, self.outputs))
        if not any(array.size for array in arrays):  # no read has waited, and reported errors
            library.pumice_device_synchronize(self._device)
        return arrays[0] if len(arrays) == 1 else arrays

    def seed(self, seed: int) -> None:
        """Restarts the random numbers, as `torch.manual_seed` does the device's. It starts as 0."""
        library.pumice_model_seed(self._model, _in_range(seed, 64, "seed"))

    def reset(self) -> None:
        """Puts the state back as the file has it, and the random numbers to their seed's start."""
        library.pumice_model_reset(self._model)

    def with_new_state(self) -> "Model":
        """A model that shares these weights, and has a state of its own, as the file has it."""
        other = copy.copy(self)
        other._model = Handle("model", result_of(library.pumice_model_with_new_state, self._model))
        return other

    def __repr__(self) -> str:
        inputs, outputs = (
            "; ".join(f"{info.name}: {info.description}" for info in infos)
            for infos in (self.inputs, self.outputs)
        )
        return f"<pumice_runtime.Model ({inputs}) -> ({outputs})>"

    def _in_order(self, args: "tuple[object, ...]", kwargs: "dict[str, Any]") -> "list[object]":
        names = [info.name for info in self.inputs]
        rest = names[len(args) :]
        if len(args) > len(names) or set(kwargs) != set(rest):
            given = "".join(f", {name}" for name in kwargs)
            raise TypeError(
                f"the model takes ({', '.join(names)}), but was given {len(args)} in order{given}"
            )
        return [*args, *(kwargs[name] for name in rest)]

    def _upload(self, place: int, value: object) -> Handle:
        array = to_storage(value, self.inputs[place].dtype, self.inputs[place].name)
        shape = (ctypes.c_int64 * array.ndim)(*array.shape)
        layout = self._dtypes[place], shape, array.ndim, array.ctypes.data, array.nbytes
        return Handle("tensor", result_of(library.pumice_tensor_create, self._device, *layout))
