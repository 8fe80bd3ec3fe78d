"""Seeded layers of bitsandbytes."""

import copy
import sys

import pytest
import torch

from support.packed_layers import DEVICE

with pytest.MonkeyPatch.context() as patch:
    patch.setitem(sys.modules, "kernels", None)  # on some processors it would ask the hub for one
    bnb = pytest.importorskip("bitsandbytes")
functional = bnb.functional
# The library's constant for 1 / 127**2 is 2e-5 off. Not quantizing the input would be 5e-3 off.
INT8_ERROR = 5e-5


def layer_4bit(k=512, n=256, device=DEVICE, **options):
    torch.manual_seed(0)
    layer = bnb.nn.Linear4bit(k, n, **{"quant_type": "nf4"} | options)
    return layer.to(device)


def expanded(layer):
    """On the CPU, by the library."""
    state = copy.deepcopy(layer.weight.quant_state)
    state.to("cpu")
    with torch.compiler.set_stance("force_eager"):  # or odd sizes would wait for Inductor
        return functional.dequantize_4bit(layer.weight.data.cpu(), state)


def layer_8bit(device=DEVICE, threshold=6.0, **options):
    torch.manual_seed(0)
    options = {"has_fp16_weights": False} | options
    return bnb.nn.Linear8bitLt(512, 256, threshold=threshold, **options).to(device).eval()


def input_with_outliers(rows, dtype=torch.float32):
    x = torch.randn(1, rows, 512)
    x[0, 0, 3], x[0, -1, 77], x[0, -1, 100] = 40, -6, 5.9999
    x[0, 1:2] = 0
    return x.to(dtype)
