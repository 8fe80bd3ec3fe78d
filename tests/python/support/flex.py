"""Checks FlexAttention against its definition, on the CPU in float64."""

import math

import torch
from torch.nn.attention.flex_attention import AuxRequest, create_block_mask, flex_attention
from torch.utils._pytree import tree_leaves

import pumice
from support.attention import assert_near
from support.compare import to_device


def causal(tensors, b, h, q, k):
    return q >= k


def bound(function, tensors):
    """FlexAttention tells its two kinds of function apart by their signatures."""
    if function is None:
        return None
    if function.__code__.co_argcount == 5:
        return lambda b, h, q, k: function(tensors, b, h, q, k)
    return lambda score, b, h, q, k: function(tensors, score, b, h, q, k)


class _IndexingByTensors(torch.overrides.TorchFunctionMode):
    """`x[i]` would ask a batched `i` for its value."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function is torch.Tensor.__getitem__:
            return torch.ops.aten.index(args[0], [*map(torch.as_tensor, tree_leaves(args[1]))])
        return function(*args, **kwargs or {})


def for_each_score(function, *arguments):
    with _IndexingByTensors():
        results = torch.vmap(function)(*(x.flatten() for x in arguments))
    return results.view(arguments[0].shape)


def by_definition(query, key, value, mask, score, scale=None):
    """The result, each query's logsumexp, and its largest score."""
    key, value = (x.repeat_interleave(query.size(1) // x.size(1), 1) for x in (key, value))
    scores = query @ key.mT * (scale or query.size(-1) ** -0.5)
    at = torch.meshgrid(*map(torch.arange, scores.shape), indexing="ij")
    scores = for_each_score(score, scores, *at) if score else scores
    scores = scores.where(for_each_score(mask, *at), -math.inf) if mask else scores
    is_blind = scores.isneginf().all(-1, keepdim=True)
    finite = scores.masked_fill(is_blind, 0)
    logsumexp = finite.logsumexp(-1).masked_fill(is_blind[..., 0], -math.inf)
    return finite.softmax(-1).masked_fill(is_blind, 0) @ value, logsumexp, scores.amax(-1)


def attention_kernels(log):
    names = (each.name.partition("<")[0] for each in log.runs)
    return [name for name in names if name.startswith("attention")]


def check_flex(
    inputs,
    mask=None,
    score=None,
    tensors=None,
    *,
    learned=(),
    has_gradients=True,
    block_size=128,
    mask_heads=(None, None),
    attend=flex_attention,
    scale=None,
    is_fused=True,
):
    """The functions take the dictionary `tensors` first, of which `learned` get gradients.

    The loss depends on the logsumexp too. Returns the names of the attention kernels that ran.
    """
    query, _, value = inputs
    result_grad = torch.randn(*query.shape[:-1], value.size(-1)).to(query.dtype)
    logsumexp_grad = torch.randn(query.shape[:-1])

    def run(function, inputs, tensors):
        inputs = [x.detach().requires_grad_(has_gradients) for x in inputs]
        tensors = {name: x.detach().requires_grad_(name in learned) for name, x in tensors.items()}
        result, logsumexp = function(*inputs, bound(mask, tensors), bound(score, tensors))
        if not has_gradients:
            return logsumexp, [result]
        leaves = [*inputs, *map(tensors.get, learned)]
        given = result_grad.to(result), logsumexp_grad.to(logsumexp)
        return logsumexp, [result, *torch.autograd.grad((result, logsumexp), leaves, given)]

    def on_the_device(query, key, value, mask, score):
        lengths = query.size(2), key.size(2)
        blocks = mask and create_block_mask(mask, *mask_heads, *lengths, query.device, block_size)
        result, extra = attend(
            query, key, value, score, blocks, scale, True, return_aux=AuxRequest(lse=True)
        )
        return result, extra.lse

    tensors = tensors or {}
    wide = {name: x.double() if x.is_floating_point() else x for name, x in tensors.items()}
    exact_logsumexp, exact = run(
        lambda *x: by_definition(*x, scale)[:2], [x.double() for x in inputs], wide
    )
    with pumice.profile() as log:
        logsumexp, actual = run(on_the_device, *to_device((inputs, tensors)))
    assert_near(actual, exact, query.dtype)
    torch.testing.assert_close(logsumexp.cpu(), exact_logsumexp.float(), rtol=2e-5, atol=2e-5)
    kernels = attention_kernels(log)
    # Each pass marks the blocks.
    assert kernels.count("attention_flex_blocks") == is_fused * (1 + has_gradients)
    return kernels
