"""Inputs for matrix products and convolutions."""

import torch


def whole_numbers(shape, dtype, transposed=False):
    """Sums of their products are exact in float32, so the order of addition cannot matter."""
    if transposed:
        return whole_numbers(shape[::-1], dtype).T
    return torch.randint(-4, 5, shape).to(dtype)


def int4_layer(outputs, inputs, group, dtype):
    """The bytes, the scales and zeros, and the weights that they stand for, all exact."""
    whole = torch.randint(16, (outputs, inputs))
    scales = 2.0 ** torch.randint(-3, 0, (inputs // group, outputs))
    zeros = torch.randint(-2, 3, scales.shape).float()
    weight = (whole - 8) * scales.t().repeat_interleave(group, 1)
    weight += zeros.t().repeat_interleave(group, 1)
    pairs = (whole[:, ::2] << 4 | whole[:, 1::2]).to(torch.uint8)
    return pairs, torch.stack([scales, zeros], -1).to(dtype), weight.double()
