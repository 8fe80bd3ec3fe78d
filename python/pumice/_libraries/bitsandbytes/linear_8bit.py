"""LLM.int8 layers, as one GEMM that reads the int8 weight in place.

bitsandbytes multiplies the outliers' columns apart, in floating point, and so must ask the device
which they are. The sum is the same if the input is fake-quantized outside those columns. Nothing
then waits for the device, and no size depends on data, so the layer compiles and exports.
"""

from __future__ import annotations

import functools
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from pumice._libraries.exporting import is_for_device
from pumice._quantized.weight import QuantizedWeight, linear


def _traced_fake_quantize(rows: Tensor, threshold: float) -> Tensor:
    """pumice::fake_quantize_rows, in operators that a graph fuses."""
    halves = rows.half().float()
    magnitudes = halves.abs()
    inliers = magnitudes.masked_fill(magnitudes >= threshold, 0) if threshold else magnitudes
    absmax = inliers.amax(1, keepdim=True)
    codes = (halves * (127 / absmax).masked_fill(absmax == 0, 0)).round()
    rounded = (codes * (absmax * (1 / 127))).to(rows.dtype)
    return torch.where(magnitudes.amax(0) >= threshold, rows, rounded) if threshold else rounded


def _fake_quantize(x: Tensor, threshold: float) -> Tensor:
    rows = x.detach().reshape(-1, x.shape[-1])
    if torch.compiler.is_compiling():
        rounded = _traced_fake_quantize(rows, threshold).view(x.shape)
    else:
        rounded = torch.ops.pumice.fake_quantize_rows.default(rows, threshold).view(x.shape)
    # The gradient passes straight through.
    return rounded + (x - x.detach()) if x.requires_grad else rounded


def patch_layer(nn: ModuleType) -> None:
    original = nn.Linear8bitLt.forward

    @functools.wraps(original)
    def forward(self: Any, x: Tensor) -> Any:
        weight, state = self.weight, self.state
        if state.has_fp16_weights or weight.dtype != torch.int8 or not is_for_device(x):
            return original(self, x)
        # The library's own forward moves it from the one to the other.
        absmax = state.SCB if weight.SCB is None else weight.SCB
        if absmax.device != weight.device:  # Module.to leaves it behind
            absmax = weight.SCB = absmax.to(weight.device)
            weight.CB = weight.data
        # As on the CPU, training leaves the input as it is.
        if not self.training and x.numel() > 0:
            x = _fake_quantize(x, state.threshold)
        scales = (absmax * (1 / 127)).unsqueeze(1)
        bias = None if self.bias is None else self.bias.to(x.dtype)
        packed = QuantizedWeight(weight, [scales], "int8", list(weight.shape))
        return linear(x, packed, bias).to(x.dtype)

    nn.Linear8bitLt.forward = forward
