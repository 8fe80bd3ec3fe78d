"""Converts arrays to and from a model's dtypes, by the rules of pumice-run."""

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray


def storage_of(dtype: str) -> "np.dtype[Any]":
    """NumPy has no bfloat16, so that passes as its bits."""
    return np.dtype("uint16" if dtype == "bfloat16" else dtype)


def _kind_of(dtype: str) -> str:
    return "f" if dtype == "bfloat16" else np.dtype(dtype).kind.replace("u", "i")


def _to_bfloat16(array: "NDArray[Any]") -> "NDArray[Any]":
    """Rounds to nearest even."""
    floats = array.astype(np.float32).reshape(-1)
    bits = floats.view(np.uint32)
    rounded = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
    return np.where(np.isnan(floats), 0x7FC0, rounded).reshape(array.shape)


def to_storage(value: object, dtype: str, name: str) -> "NDArray[Any]":
    """Row-major and in the host's byte order. An array that already is so is not copied."""
    array = np.asarray(value)
    kind = "f" if array.dtype.name == "bfloat16" else array.dtype.kind.replace("u", "i")
    wanted = _kind_of(dtype)
    # Python's own numbers have no dtype to hold them to.
    is_plain = not hasattr(value, "dtype") and (
        array.size == 0 or kind + wanted in ("if", "ic", "fc")
    )
    if kind != wanted and not is_plain:
        raise TypeError(f"the input {name} must be {dtype}, not {array.dtype}")
    if wanted == "i" and array.size and not np.can_cast(array.dtype, dtype):
        limits = np.iinfo(storage_of(dtype))
        for extreme in (int(array.min()), int(array.max())):
            if not limits.min <= extreme <= limits.max:
                raise ValueError(f"the input {name} must be {dtype}, which cannot hold {extreme}")
    if dtype == "bfloat16":
        array = _to_bfloat16(array)
    return np.asarray(array, storage_of(dtype), order="C")


def from_storage(array: "NDArray[Any]", dtype: str) -> "NDArray[Any]":
    if dtype != "bfloat16":
        return array
    bits = array.astype(np.uint32)
    bits <<= np.uint32(16)
    return bits.view(np.float32)
