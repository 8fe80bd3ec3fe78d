"""Checks operators made of long sums against float64, since the CPU's own float32 sums drift."""

import torch

from support.compare import to_device

# Relative and absolute: torch.testing's, but for float64, where those would let float32 pass.
TOLERANCES = {
    torch.float64: (1e-13, 1e-13),
    torch.float32: (1.3e-6, 1e-5),
    torch.float16: (1e-3, 1e-5),
}


def _result_and_gradients(function, inputs, upstream):
    inputs = [x.detach().requires_grad_() for x in inputs]
    result = function(*inputs)
    return result, *torch.autograd.grad(result, inputs, upstream)


def check_with_gradients(function, *inputs, upstream=None):
    """The result has the first input's dtype. A sum's terms may cancel, so its error is
    held against the largest element of its tensor."""
    wide = [x.double() for x in inputs]
    if upstream is None:
        upstream = torch.randn_like(function(*wide)).to(inputs[0].dtype)
    expected = _result_and_gradients(function, wide, upstream.double())
    actual = _result_and_gradients(function, to_device(inputs), to_device(upstream))
    for got, wanted, like in zip(actual, expected, (inputs[0], *inputs), strict=True):
        assert got.dtype == like.dtype
        largest = wanted.abs().max().item() if wanted.numel() > 0 else 0
        rtol, atol = TOLERANCES[got.dtype]
        atol = max(atol, TOLERANCES[torch.promote_types(got.dtype, torch.float32)][0] * largest)
        torch.testing.assert_close(got.cpu().double(), wanted, rtol=rtol, atol=atol)
    return actual[0]
