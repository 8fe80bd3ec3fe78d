"""Models from PyTorch's export-time quantization, against their own reference on the CPU.

tests/quantized has more kinds of layer, and ResNet-18.
"""

import torch
import torch.nn.functional as F
from torch import nn
from torchvision.models.resnet import BasicBlock

from support import pt2e
from support.graphs import assert_near
from support.programs import with_statistics_of


def test_a_quantized_resnet_runs_in_int8(tmp_path):
    x, path = torch.randn(20, 16, 6, 6), tmp_path / "model.pt2"
    layers = BasicBlock(16, 16), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(16, 24)
    model = pt2e.quantized(with_statistics_of(x, nn.Sequential(*layers)), x)
    expected = model(x)
    result, kernels = pt2e.exported(model, x, path)
    pt2e.assert_within_steps(result, expected, model, 1)
    assert pt2e.int8_layers(kernels) == 3 and len(kernels) <= 6
    loaded = torch.export.load(path)
    pt2e.assert_within_steps(loaded.module()(x), expected, model, 1)
    assert all(each.dtype == torch.int8 for each in loaded.state_dict.values() if each.dim() > 1)
    pt2e.assert_within_steps(model.to("vulkan")(x.vulkan()).cpu(), expected, model, 1)


def test_a_compiled_layer_has_zero_points_on_both_sides():
    def forward(x, weight, bias):
        return F.linear(pt2e.dynamic(x), weight, bias)

    model, x = pt2e.layer(forward, 24, 32, dtype=torch.uint8), torch.randn(20, 32)
    expected = model(x)
    result, kernels = pt2e.compiled(model, x)
    assert_near(result, expected, 1e-5)
    assert pt2e.int8_layers(kernels) == 1
