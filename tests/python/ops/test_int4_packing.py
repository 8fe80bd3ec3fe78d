"""ATen's int4 operators refuse a weight that CUDA packed, which has the shape of their own."""

import itertools

import pytest
import torch
import torch.nn.functional as F

import pumice
from pumice._quantized.tile_packing import pack_tiles
from support.graphs import assert_near
from support.packed_layers import pack_as_the_device_does, quantize_to_int4, unpack_as_cuda_does


def test_tiles_are_cudas():
    codes = torch.randint(16, (24, 256), dtype=torch.int32)
    assert torch.equal(unpack_as_cuda_does(pack_tiles(codes)), codes)


@pytest.mark.parametrize("is_symmetric", [False, True])
@pytest.mark.parametrize(
    ("n", "k", "padding", "group"),
    [
        (64, 1024, 0, 128),
        (8, 1024, 0, 32),
        (32, 4096, 0, 256),
        (64, 1024, 448, 64),
        (512, 256, 0, 256),
    ],
)
def test_cudas_packing_is_refused_and_the_devices_is_read(n, k, padding, group, is_symmetric):
    gains = torch.rand(n, 1) if k > group else 1
    weight = F.pad(torch.randn(n, k - padding) * gains, (0, padding))
    codes, groups, values = quantize_to_int4(weight, group, is_symmetric)
    x, theirs = torch.randn(1, k), pack_tiles(codes).vulkan()
    for _ in range(2):
        with pytest.raises(RuntimeError, match="packed on CUDA"):
            torch._weight_int4pack_mm(x.vulkan(), theirs, group, groups)
    saved = pack_as_the_device_does(codes)
    assert_near(torch._weight_int4pack_mm(x.vulkan(), saved.vulkan(), group, groups), x @ values.T)


def test_cudas_packing_is_refused_when_loaded_in_place_compiled_or_exported(tmp_path):
    codes, groups, _ = quantize_to_int4(torch.randn(64, 1024) * torch.rand(64, 1), 128)

    class Layer(torch.nn.Module):
        def __init__(self):
            super().__init__()
            pairs = torch.zeros(64, 512, dtype=torch.uint8, device="vulkan")
            self.packed = torch.nn.Buffer(torch._convert_weight_to_int4pack(pairs, 8))
            self.groups = torch.nn.Buffer(groups)

        def forward(self, x):
            return torch._weight_int4pack_mm(x, self.packed, 128, self.groups)

    layer, x = Layer(), torch.randn(1, 1024).vulkan()
    layer.load_state_dict({"packed": pack_tiles(codes), "groups": groups})
    for use in (
        layer,
        torch.compile(layer),
        lambda x: pumice.export(layer, (x,), tmp_path / "m.pt2"),
    ):
        with pytest.raises(RuntimeError, match="packed on CUDA"):
            use(x)


@pytest.mark.parametrize("inner_tiles", [2, 4, 8])
@pytest.mark.parametrize("group", [32, 64, 128, 256])
def test_the_devices_own_packing_of_patterned_weights_is_not_refused(inner_tiles, group):
    for k, padding in [(256, 0), (512, 0), (768, 256), (1024, 448), (3072, 1024)]:
        used = k - padding
        gains = torch.rand(k // 32).pow(4).repeat_interleave(32)[:used]
        waves = [
            (torch.arange(64)[:, None] * torch.arange(used) * step).sin()
            for step in (0.0148, 0.0165, 0.0395)
        ]
        weights = [torch.rand(64, used) - 0.5, torch.randn(64, used) * gains, *waves]
        for weight, is_symmetric in itertools.product(weights, (False, True)):
            codes, groups, _ = quantize_to_int4(F.pad(weight, (0, padding)), group, is_symmetric)
            packed = pack_as_the_device_does(codes, inner_tiles)
            assert torch.ops.pumice.refuse_cuda_packing(packed, group, groups) is None
