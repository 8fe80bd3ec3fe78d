"""Checks of another library's quantized layers: eager, compiled and exported."""

import itertools

import torch
from torch import nn

import pumice
from support.graphs import assert_near, kernels_of, run_exported

DEVICE = torch.accelerator.current_accelerator().type  # "cuda" under `pumice launch`


class InFloat32(nn.Module):
    """.npy files have no bfloat16."""

    def __init__(self, layer, dtype):
        super().__init__()
        self.layer, self.dtype = layer, dtype

    def forward(self, x):
        return self.layer(x.to(self.dtype)).float()


def peak_bytes(function, *inputs):
    """The most device memory that a call adds."""
    before = torch.vulkan.memory_allocated()
    torch.vulkan.reset_peak_memory_stats()
    function(*inputs)
    return torch.vulkan.max_memory_allocated() - before


def assert_stays_packed(layer, x):
    """Expanded, the weight would take two bytes or more an element. Split-K takes some on a GPU."""
    assert peak_bytes(layer, x) < 2 * layer.in_features * layer.out_features


def check_compiled_layer(layer, x, relative_error):
    """Against eager mode. Returns the kernels' names."""
    torch.compiler.reset()
    with torch.no_grad():
        compiled = torch.compile(layer, fullgraph=True)
        result, kernels = kernels_of(compiled, x)
        assert_near(result, layer(x), relative_error)
        assert peak_bytes(compiled, x) < layer.in_features * layer.out_features / 2
    return kernels


def check_exported_layer(layer, x, expected, path, bits, relative_error):
    """`bits` is what a weight takes, with its share of the scales."""
    model, x = InFloat32(layer, x.dtype), x.float()
    before = dict(model.named_parameters())
    pumice.export(model, (x,), path, float16_weights=False)
    assert all(each is before[name] for name, each in model.named_parameters()) and before
    assert path.stat().st_size < layer.in_features * layer.out_features * bits / 8 + 50_000
    assert_near(run_exported(path, [x.cpu()])[0], expected.float(), relative_error)


def unpack_as_cuda_does(packed):
    """By the fragments of mma.m16n8k16: a lane has two pairs of columns in each k-tile of 16."""
    codes = torch.empty(len(packed), 8, packed.shape[1], 128, dtype=torch.int32)
    for lane, word, tile, half, second in itertools.product(range(32), range(4), *[range(2)] * 3):
        column = 32 * word + 16 * tile + 8 * half + 2 * (lane % 4) + second
        shift = 16 * second + 8 * tile + 4 * half
        codes[:, lane // 4, :, column] = packed[:, :, lane, word] >> shift & 15
    return codes.view(8 * len(packed), -1)


def pack_as_the_device_does(codes, inner_tiles=8):
    """On the host, so that the device takes it for a checkpoint's."""
    words = (codes[:, ::2] << 4 | codes[:, 1::2]).view(torch.int32)
    return words.view(len(codes) // 8, -1, 32, inner_tiles // 2)


def quantize_to_int4(weight, group, is_symmetric=False):
    """The codes, their scales and zeros, and their values."""
    least, most = weight.view(len(weight), -1, group).aminmax(dim=2, keepdim=True)
    scale = (torch.maximum(most, -least) / 7 if is_symmetric else (most - least) / 15).clamp(1e-6)
    least = -8 * scale if is_symmetric else least
    codes = ((weight.view(len(weight), -1, group) - least) / scale).round()
    groups = torch.cat([scale, least + 8 * scale], 2).transpose(0, 1).contiguous()
    return codes.flatten(1).to(torch.uint8), groups.vulkan(), (codes * scale + least).flatten(1)
