"""The C API, through ctypes, which releases the GIL during each call."""

import ctypes
import sys
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint32, c_uint64, c_void_p
from pathlib import Path
from typing import Any, NoReturn

ROLE_INPUT, ROLE_OUTPUT, ROLE_STATE = 1, 2, 3
LOAD_ALLOW_SHADERS = 1


class Error(RuntimeError):
    """A missing driver, a file that cannot be loaded, or a failure on the device."""

    __module__ = "pumice_runtime"


class Info(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("description", c_char_p),
        ("shape", POINTER(c_int64)),
        ("bytes", c_int64),
        ("rank", c_int32),
        ("dtype", c_int32),
    )


# The parameters of functions that return a status.
_HANDLE, _HANDLES = c_void_p, POINTER(c_void_p)
_PARAMETERS: "dict[str, list[Any]]" = {
    "dtype_name": [c_int32, POINTER(c_char_p)],
    "device_count": [POINTER(c_int32)],
    "device_name": [c_int32, POINTER(c_char_p)],
    "device_open": [c_int32, _HANDLES],
    "device_synchronize": [_HANDLE],
    "tensor_create": [_HANDLE, c_int32, POINTER(c_int64), c_int32, c_void_p, c_int64, _HANDLES],
    "tensor_describe": [_HANDLE, POINTER(POINTER(Info))],
    "tensor_read": [_HANDLE, c_void_p, c_int64],
    "model_load": [_HANDLE, c_char_p, c_uint32, _HANDLES],
    "model_load_memory": [_HANDLE, c_void_p, c_int64, c_uint32, _HANDLES],
    "model_count": [_HANDLE, c_int32, POINTER(c_int32)],
    "model_describe": [_HANDLE, c_int32, c_int32, POINTER(POINTER(Info))],
    "model_run": [_HANDLE, _HANDLES, c_int32, _HANDLES, c_int32],
    "model_seed": [_HANDLE, c_uint64],
    "model_reset": [_HANDLE],
    "model_with_new_state": [_HANDLE, _HANDLES],
}
_EXCEPTIONS: "dict[int, type[Exception]]" = {2: ValueError, 5: MemoryError}
_FILES = {"win32": "pumice_runtime.dll", "darwin": "libpumice_runtime.dylib"}


def text_of(raw: bytes) -> str:
    return raw.decode(errors="backslashreplace")


def _check(status: Any, function: Any, arguments: Any) -> Any:
    if status != 0:
        raise _EXCEPTIONS.get(status, Error)(text_of(library.pumice_last_error()))


def _load() -> ctypes.CDLL:
    path = Path(__file__).with_name(_FILES.get(sys.platform, "libpumice_runtime.so"))
    loaded = ctypes.CDLL(str(path.absolute()))
    loaded.pumice_last_error.restype = c_char_p
    for name, parameters in _PARAMETERS.items():
        function = getattr(loaded, f"pumice_{name}")
        function.argtypes, function.errcheck = parameters, _check
    for kind in ("device", "tensor", "model"):
        release = getattr(loaded, f"pumice_{kind}_release")
        release.argtypes, release.restype = [_HANDLE], None
    return loaded


library = _load()


def result_of(function: Any, *arguments: object) -> Any:
    """Supplies the last argument, through which a function gives its result."""
    result = function.argtypes[-1]._type_()
    function(*arguments, ctypes.byref(result))
    return result


class Handle:
    """Releases a handle once nothing refers to it, so never while a thread is using it."""

    def __init__(self, kind: str, pointer: Any) -> None:
        self._as_parameter_ = pointer
        self._release = getattr(library, f"pumice_{kind}_release")

    def __del__(self) -> None:
        self._release(self._as_parameter_)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a model cannot be pickled or deeply copied; see with_new_state()")
