"""Checks fused attention against the CPU's, in float64."""

import gc
import math

import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

import pumice
from support.compare import to_device
from support.process import run_limited

attend = F.scaled_dot_product_attention

CHUNKED = "attention_chunk_softmax"


def operands(dtype, queries, keys, head_dim=32, value_head_dim=None, heads=2, key_heads=None):
    """Laid out as a projection leaves them, with the heads side by side."""
    key_heads = key_heads or heads
    shapes = [(queries, heads, head_dim), (keys, key_heads, head_dim)]
    shapes.append((keys, key_heads, value_head_dim or head_dim))
    return [torch.randn(2, *shape).to(dtype).transpose(1, 2) for shape in shapes]


def with_gradients(function, inputs, result_grad):
    inputs = [x.detach().requires_grad_() for x in inputs]
    result = function(*inputs)
    return [result, *torch.autograd.grad(result, inputs, result_grad.to(result))]


def assert_near(actual, exact, dtype):
    """Matrix units round probabilities to the dtype, so errors scale with the largest result."""
    steps = 16 if dtype == torch.float32 else 2
    for got, wanted in zip(actual, exact, strict=True):
        assert got.dtype == dtype
        error = steps * torch.finfo(dtype).eps * wanted.abs().max().item()
        torch.testing.assert_close(got.cpu().double(), wanted, rtol=0, atol=error)


def check_attention(inputs, mask=None, *, has_gradients=True, **options):
    """Compares with the CPU in float64. Returns the names of the kernels that ran."""
    query, _, value = inputs
    result_grad = torch.randn(*query.shape[:-1], value.shape[-1]).to(query.dtype)

    def run(inputs, mask):
        if not has_gradients:
            return [attend(*inputs, mask, **options)]
        return with_gradients(lambda *x: attend(*x, mask, **options), inputs, result_grad)

    with sdpa_kernel(SDPBackend.MATH):
        is_added = mask is not None and mask.is_floating_point()
        exact = run([x.double() for x in inputs], mask.double() if is_added else mask)
    with pumice.profile() as log:
        actual = run(*to_device((inputs, mask)))
    assert_near(actual, exact, query.dtype)
    return [each.name.partition("<")[0] for each in log.runs if each.name.startswith("attention")]


def check_dropout(dtype, head_dim, queries=70):
    """With the identity for values, the result shows which probabilities were kept."""
    query, key, value = operands(dtype, queries, 64, head_dim, 32)

    def probabilities_of(values):
        torch.manual_seed(1)
        return attend(*to_device((query, key, values)), dropout_p=0.3).cpu()

    identity = torch.eye(64, dtype=dtype).repeat(2, 2, 1, 1)
    kept = torch.cat([probabilities_of(half) for half in identity.chunk(2, -1)], -1) != 0
    assert abs(kept.double().mean() - 0.7) < 0.015
    assert len(kept.flatten(0, 2).unique(dim=0)) == 2 * 2 * queries
    assert len(kept.mT.flatten(0, 2).unique(dim=0)) == 2 * 2 * 64

    def by_hand(query, key, value):
        return ((query @ key.mT / math.sqrt(head_dim)).softmax(-1) * kept / 0.7) @ value

    result_grad = torch.randn(2, 2, queries, 32).to(dtype)
    exact = with_gradients(by_hand, [x.double() for x in (query, key, value)], result_grad)
    torch.manual_seed(1)
    inputs = to_device((query, key, value))
    actual = with_gradients(lambda *x: attend(*x, dropout_p=0.3), inputs, result_grad)
    assert_near(actual, exact, dtype)
    assert not torch.equal(attend(*inputs, dropout_p=0.3).cpu(), actual[0].cpu())
    assert not attend(*inputs, dropout_p=1).cpu().any()


def peak_bytes(length, head_dim):
    """What both passes allocate, for one causal head."""
    gc.collect()  # or an earlier test's tensors may be freed meanwhile
    inputs = to_device([torch.randn(1, 1, length, head_dim) for _ in range(3)])
    torch.vulkan.reset_peak_memory_stats()
    before = torch.vulkan.memory_allocated()
    with_gradients(lambda *x: attend(*x, is_causal=True), inputs, inputs[0])
    return torch.vulkan.max_memory_allocated() - before


def run_with_attention(limits, code):
    """In a process that has this module's names."""
    run_limited(limits, code, imports="from support.attention import *\ntorch.manual_seed(0)")
