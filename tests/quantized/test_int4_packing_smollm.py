"""The check for CUDA's int4 packing is statistical, so it is held to trained weights."""

import pytest
import torch

from pumice._quantized.tile_packing import pack_tiles
from support.packed_layers import pack_as_the_device_does, quantize_to_int4
from support.smollm import load


@pytest.fixture(scope="module")
def weights():
    return [x.detach()[:2048, :512] for x in load(dtype=torch.float32).parameters() if x.ndim == 2]


@pytest.mark.parametrize("is_symmetric", [False, True])
@pytest.mark.parametrize("group", [32, 64, 128, 256])
def test_every_matrix_is_told_apart(weights, group, is_symmetric):
    assert len(weights) == 211
    for weight in weights:
        codes, groups, _ = quantize_to_int4(weight, group, is_symmetric)
        ours, theirs = pack_as_the_device_does(codes), pack_tiles(codes)
        torch.ops.pumice.refuse_cuda_packing(ours, group, groups)
        with pytest.raises(RuntimeError, match="packed on CUDA"):
            torch.ops.pumice.refuse_cuda_packing(theirs, group, groups)
