"""ComfyUI-GGUF's layers against the dense ones, with each kind of patch.

pumice launch python comfyui_gguf_layers.py COMFYUI COMFYUI_GGUF
"""

import importlib
import sys
import types

import gguf
import torch
import torch.nn.functional as F

from _pumice_bench.packed_weights import seeded_weight, values_of
from support.graphs import assert_near, kernels_of


def import_ops(comfyui, node):
    """Without the node's own __init__, which needs ComfyUI's server."""
    sys.path.insert(0, comfyui)
    package = sys.modules["node"] = types.ModuleType("node")
    package.__path__ = [node]
    return importlib.import_module("node.ops")


def lora(rows, alpha=None, dora=None, part=None, own_strength=1.0):
    from comfy.weight_adapter import LoRAAdapter

    weights = (torch.randn(rows, 4) / 8, torch.randn(4, 256) / 8, alpha, None, dora, None)
    return (0.7, LoRAAdapter(set(), weights), own_strength, part, None)


def main(comfyui, node):
    ops = import_ops(comfyui, node)
    from comfy.lora import calculate_weight

    packed, kind = seeded_weight("q4_k", 48, 256, "cpu"), gguf.GGMLQuantizationType.Q4_K
    dense, x, bias = values_of(packed), torch.randn(2, 5, 256), torch.randn(48)

    def holding(layer, shape=(48, 256), patches=(), device="cuda"):
        options = {"tensor_type": kind, "tensor_shape": torch.Size(shape)}
        weight = ops.GGMLTensor(
            packed.data, patches=[(list(patches), "key")] if patches else [], **options
        )
        layer.weight = torch.nn.Parameter(weight.to(device), requires_grad=False)
        layer.bias = None
        return layer

    def check(layer, x, expected, expands):
        result, kernels = kernels_of(layer, x.cuda())
        assert type(result) is torch.Tensor
        assert_near(result, expected)
        assert sum("dequantize" in name for name in kernels) == expands, kernels
        assert not any("bitwise" in name for name in kernels), kernels

    for patches, expands in (
        ([], 0),
        ([lora(48), lora(48, alpha=2.0), lora(16, part=(0, 32, 16))], 0),
        ([lora(48, own_strength=0.5)], 1),
        ([lora(48, dora=torch.rand(48, 1))], 1),
        ([lora(48), (1.0, ("diff", (torch.randn(48, 256),)), 1.0, None, None)], 1),
    ):
        expected = F.linear(x, calculate_weight(patches, dense.clone(), "key"), bias)
        for device in ("cuda", "cpu"):
            layer = holding(ops.GGMLOps.Linear(256, 48), patches=patches, device=device)
            layer.bias = torch.nn.Parameter(bias.to(device), requires_grad=False)
            check(layer, x, expected, expands)

    plain = holding(ops.GGMLOps.Linear(256, 48))
    check(torch.compile(plain), x, F.linear(x, dense), 0)
    reshaped = holding(ops.GGMLOps.Linear(192, 64), (64, 192))
    check(reshaped, x[..., :192], F.linear(x[..., :192], dense.view(64, 192)), 1)
    image, filters = torch.randn(1, 64, 5, 5), dense.view(48, 64, 2, 2)
    check(holding(ops.GGMLOps.Conv2d(64, 48, 2), filters.shape), image, F.conv2d(image, filters), 1)
    tokens = torch.tensor([[3, 47, 0]])
    check(holding(ops.GGMLOps.Embedding(48, 256)), tokens, dense[tokens], 0)


if __name__ == "__main__":
    with torch.no_grad():
        main(*sys.argv[1:])
