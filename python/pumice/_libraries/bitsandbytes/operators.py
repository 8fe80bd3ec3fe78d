"""The device's kernels for `torch.ops.bitsandbytes`, whose defaults make copies in float32."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from pumice._libraries.bitsandbytes import optimizers
from pumice._name import NAME
from pumice._quantized.weight import QuantizedWeight, dequantize, linear


@functools.cache
def _codebook(format: str, device: torch.device) -> tuple[Tensor, list[int]]:
    """The format's values in order, and the code of each."""
    from bitsandbytes.functional import get_4bit_type

    values, codes = get_4bit_type(format, device="cpu").sort(stable=True)
    return values.to(device), codes.tolist()


def _quantize_4bit(x: Tensor, block: int, format: str, storage: torch.dtype) -> Any:
    codes, absmax = torch.ops.pumice.quantize_blockwise(x, *_codebook(format, x.device), block)
    if missing := -len(codes) % storage.itemsize:
        codes = F.pad(codes, (0, missing))
    return codes.view(storage).unsqueeze(1), absmax


def _dequantize_4bit(
    data: Tensor, absmax: Tensor, block: int, format: str, shape: list[int], dtype: torch.dtype
) -> Tensor:
    """Each block is taken for a row, so that any shape will do."""
    count = torch.Size(shape).numel()
    codes = data.reshape(-1).view(torch.uint8)
    if len(codes) < count / 2 or len(absmax) != -(count // -block):
        raise ValueError(f"these {format} codes and scales are not those of a tensor of {shape}")
    if missing := len(absmax) * block // 2 - len(codes):
        codes = F.pad(codes, (0, missing))
    blocks = dequantize(
        QuantizedWeight(codes, [absmax], format, [len(absmax), block], block), dtype
    )
    return blocks.view(-1)[:count].view(shape)


def _gemm_4bit(
    x: Tensor,
    data: Tensor,
    shape: list[int],
    absmax: Tensor,
    block: int,
    format: str,
    bias: Tensor | None = None,
    absmax_codes: Tensor | None = None,
    *table_and_offset: Tensor,
) -> Tensor:
    scales = [absmax] if absmax_codes is None else [absmax_codes, absmax, *table_and_offset]
    return linear(x, QuantizedWeight(data, scales, format, shape, block), bias)


def _gemv_4bit(
    x: Tensor, data: Tensor, shape: list[int], absmax: Tensor, table: Tensor, block: int
) -> Tensor:
    return _gemm_4bit(x, data, shape, absmax, block, "nf4" if table[0] < 0 else "fp4")


def _quantize_blockwise(x: Tensor, table: Tensor, block: int) -> Any:
    codes, absmax = torch.ops.pumice.quantize_blockwise(x, table, [], block)
    return codes.view(x.shape), absmax


def _dequantize_blockwise(
    codes: Tensor, absmax: Tensor, table: Tensor, block: int, dtype: torch.dtype
) -> Tensor:
    values = table.index_select(0, codes.reshape(-1).int())
    scales = absmax.reshape(-1, 1).expand(-1, block).flatten()[: len(values)]
    return values.mul_(scales).to(dtype).view(codes.shape)


def _int8_vectorwise_quant(x: Tensor, threshold: float = 0.0) -> Any:
    rows = x.reshape(-1, x.shape[-1])
    codes, absmax = torch.ops.pumice.quantize_rows(rows, threshold)
    outliers = (rows.abs() >= threshold).any(0).nonzero().view(-1) if threshold > 0 else None
    return codes.view(x.shape), absmax, outliers


def _int8_double_quant(x: Tensor, threshold: float = 0.0) -> Any:
    by_rows, of_rows, outliers = _int8_vectorwise_quant(x, threshold)
    inliers = x.masked_fill(x.abs() >= threshold, 0) if threshold > 0 else x
    by_columns, of_columns, _ = _int8_vectorwise_quant(inliers.reshape(-1, x.shape[-1]).T)
    return by_rows, by_columns.T.contiguous().view(x.shape), of_rows, of_columns, outliers


def _int8_linear_matmul(x: Tensor, weight: Tensor) -> Tensor:
    return torch._int_mm(x.reshape(-1, x.shape[-1]), weight.T).view(*x.shape[:-1], len(weight))


def _into_out(kernel: Callable[..., Tensor]) -> Callable[..., None]:
    def write(*args: Any) -> None:
        args[-1].copy_(kernel(*args[:-1]))

    return write


_KERNELS: dict[str, Callable[..., Any]] = {
    "dequantize_4bit": _dequantize_4bit,
    "dequantize_4bit.out": _into_out(_dequantize_4bit),
    "dequantize_blockwise": _dequantize_blockwise,
    "dequantize_blockwise.out": _into_out(_dequantize_blockwise),
    "gemm_4bit": _gemm_4bit,
    "gemv_4bit": _gemv_4bit,
    "gemv_4bit.out": _into_out(_gemv_4bit),
    "int8_double_quant": _int8_double_quant,
    "int8_linear_matmul": _int8_linear_matmul,
    "int8_linear_matmul.out": _into_out(_int8_linear_matmul),
    "int8_vectorwise_quant": _int8_vectorwise_quant,
    "optimizer_update_32bit": optimizers.update_32bit,
    "optimizer_update_8bit_blockwise": optimizers.update_8bit,
    "quantize_4bit": _quantize_4bit,
    "quantize_blockwise": _quantize_blockwise,
}
_library = torch.library.Library("bitsandbytes", "IMPL")  # the kernels last as long as it does


def register(bitsandbytes: ModuleType) -> None:
    bitsandbytes.supported_torch_devices.add(NAME)
    for name, kernel in _KERNELS.items():
        if hasattr(torch.ops.bitsandbytes, name.partition(".")[0]):  # releases differ
            _library.impl(name, kernel, "PrivateUse1")
