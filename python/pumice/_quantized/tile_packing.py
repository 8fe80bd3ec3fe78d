"""CUDA's packing of int4 weights, with 8 inner tiles."""

from __future__ import annotations

import torch
from torch import Tensor


def pack_tiles(codes: Tensor) -> Tensor:
    """From [..., n, k] codes of 0 to 15, to int32 [..., n / 8, k / 128, 32, 4].

    A tile is 8 rows by 128 columns, and each row has four of its 32 lanes. A lane's word w holds
    the columns 32 w + 8 i + 2 (lane % 4) + j, each in the nibble 4 j + i.
    """
    *experts, n, k = codes.shape
    split = codes.to(torch.uint8).reshape(-1, 8, k // 128, 4, 4, 4, 2)  # row, tile, w, i, lane, j
    nibbles = split.permute(0, 2, 1, 5, 3, 6, 4)
    packed = nibbles[..., 1::2] << 4 | nibbles[..., ::2]
    return packed.reshape(-1).view(torch.int32).view(*experts, n // 8, k // 128, 32, 4)
