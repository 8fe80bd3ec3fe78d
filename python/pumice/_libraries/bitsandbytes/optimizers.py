"""Kernels for bitsandbytes' optimizers. Adam and AdamW take one dispatch a tensor.

The others take the library's functions for the CPU, which are made of PyTorch's operators.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor


def update_32bit(name: str, gradient: Tensor, parameter: Tensor, *args: Any) -> None:
    from bitsandbytes.backends.cpu.ops import _optimizer_update_32bit_cpu

    m, v, _, max_unorm, _, beta1, beta2, _, _, eps, decay, step, lr, scale, *skips_zeros = args
    if name != "adam" or max_unorm > 0 or any(skips_zeros):
        _optimizer_update_32bit_cpu(name, gradient, parameter, *args)
        return
    settings = (step, lr, beta1, beta2, eps, decay, scale)
    torch.ops.pumice.blockwise_adam.default(parameter, gradient, [m], [v], *settings)


def update_8bit(name: str, gradient: Tensor, parameter: Tensor, *args: Any) -> None:
    from bitsandbytes.backends.cpu.ops import _optimizer_update_8bit_blockwise_cpu

    m, v, beta1, beta2, _, _, eps, step, lr, *rest = args
    m_table, v_table, m_absmax, v_absmax, decay, scale, *skips_zeros = rest
    if name not in ("adam", "lamb") or any(skips_zeros):
        _optimizer_update_8bit_blockwise_cpu(name, gradient, parameter, *args)
        return
    moments = ([m, m_table, m_absmax], [v, v_table, v_absmax])
    settings = (step, lr, beta1, beta2, eps, decay, scale)
    torch.ops.pumice.blockwise_adam.default(parameter, gradient, *moments, *settings)
