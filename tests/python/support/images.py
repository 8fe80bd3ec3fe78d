"""Seeded images, and gradients checked against the CPU's."""

import torch

from support.compare import check
from support.strategies import random_values


def image(*shape, dtype=torch.float32, channels_last=False):
    x = random_values(torch.Size(shape).numel(), dtype, seed=len(shape)).view(shape)
    return x.movedim(1, -1).contiguous().movedim(-1, 1) if channels_last else x


def has_bicubic_volumes():
    """Whether PyTorch's grid_sample takes them, as 2.16 does and 2.13 does not."""
    try:
        torch.grid_sampler_3d(torch.ones(1, 1, 1, 1, 1), torch.ones(1, 1, 1, 1, 3), 2, 0, False)
    except RuntimeError:
        return False
    return True


def gradients_of(function, upstream, *inputs):
    inputs = [x.detach().requires_grad_() for x in inputs]
    return torch.autograd.grad(function(*inputs), inputs, upstream)


def check_gradients(function, *inputs, upstream=None, tolerance=None):
    """Without an `upstream` gradient, it is random, and has the layout of the CPU's result."""
    if upstream is None:
        result = function(*(x.float() for x in inputs))
        upstream = torch.empty_like(result, dtype=inputs[0].dtype)
        upstream.copy_(random_values(result.numel(), upstream.dtype, seed=7).view(result.shape))
    return check(gradients_of, function, upstream, *inputs, tolerance=tolerance)
