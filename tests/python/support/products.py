"""Inputs for matrix products and convolutions."""

import torch


def whole_numbers(shape, dtype, transposed=False):
    """Sums of their products are exact in float32, so the order of addition cannot matter."""
    if transposed:
        return whole_numbers(shape[::-1], dtype).T
    return torch.randint(-4, 5, shape).to(dtype)
