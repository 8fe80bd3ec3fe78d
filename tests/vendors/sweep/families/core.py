from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from sweep.runner import Runner

HEADS = 16


def _bottleneck(x: Tensor, filters: list[Tensor], statistics: list[list[Tensor]]) -> Tensor:
    """ResNet's, in inference."""
    y = x
    for weight, (mean, variance, scale, shift) in zip(filters, statistics, strict=True):
        y = F.conv2d(y, weight, padding=weight.shape[-1] // 2)
        y = F.batch_norm(y, mean, variance, scale, shift)
        y = F.relu(y + x if weight is filters[-1] else y)
    return y.mean((2, 3))


def _split_heads(x: Tensor) -> Tensor:
    return x.unflatten(-1, (HEADS, -1)).transpose(1, 2)


def _rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    first, second = x.chunk(2, -1)
    return x * cos + torch.cat([-second, first], -1) * sin


def _decoder_layer(x: Tensor, w: dict[str, Tensor]) -> Tensor:
    """Llama's."""
    y = F.rms_norm(x, w["norm"].shape, w["norm"])
    q, k, v = map(_split_heads, F.linear(y, w["qkv"]).chunk(3, -1))
    q, k = (_rotate(each, w["cos"], w["sin"]) for each in (q, k))
    k, v = (torch.cat([w["cache"], each], 2) for each in (k, v))
    x = x + F.linear(F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2), w["out"])
    y = F.rms_norm(x, w["norm"].shape, w["norm"])
    return x + F.linear(F.silu(F.linear(y, w["gate"])) * F.linear(y, w["up"]), w["down"])


def _cached_attention(
    x: Tensor, w: dict[str, Tensor], cache: list[Tensor], count: Tensor
) -> Tensor:
    """With grouped queries, and a static cache."""
    places = torch.arange(x.shape[1], device=x.device) + count
    q, k, v = (F.linear(x, w[name]).unflatten(-1, (-1, 128)).transpose(1, 2) for name in "qkv")
    q, k = (_rotate(F.rms_norm(each, (128,), w["cos"][0]), w["cos"], w["sin"]) for each in (q, k))
    k, v = (old.index_copy_(2, places, new) for old, new in zip(cache, (k, v), strict=True))
    count += x.shape[1]
    mask = torch.arange(k.shape[2], device=x.device) <= places[:, None]
    return F.scaled_dot_product_attention(q, k, v, mask, enable_gqa=True)


def _feed_forward(x: Tensor, norm: list[Tensor], up: list[Tensor], down: list[Tensor]) -> Tensor:
    """BERT's, in training."""
    y = F.dropout(F.linear(F.gelu(F.linear(x, *up)), *down), 0.1)
    return F.layer_norm(x + y, x.shape[-1:], *norm)


def _decoder_weights(r: Runner, tokens: int) -> dict[str, Tensor]:
    sizes = {
        "norm": (2048,),
        "qkv": (6144, 2048),
        "q": (2048, 2048),
        "k": (512, 2048),
        "v": (512, 2048),
        "cos": (tokens, 128),
        "sin": (tokens, 128),
        "cache": (1, HEADS, 512, 128),
        "out": (2048, 2048),
        "gate": (5632, 2048),
        "up": (5632, 2048),
        "down": (2048, 5632),
    }
    return {name: r.data(*each) for name, each in sizes.items()}


def sweep(r: Runner) -> None:
    """The kernels that every family shares: above all the fused ones of compiled models."""
    r.run("assertion", torch._assert_async, r.data(1))
    torch.compiler.reset()
    compiled = partial(torch.compile, dynamic=False, fullgraph=True)

    filters = [r.data(128, 512, 1, 1), r.data(128, 128, 3, 3), r.data(512, 128, 1, 1)]
    statistics = [[r.data(len(weight)) for _ in range(4)] for weight in filters]
    r.run("compiled ResNet", compiled(_bottleneck), r.data(32, 512, 28, 28), filters, statistics)

    for tokens in (512, 1):
        inputs = r.data(1, tokens, 2048), _decoder_weights(r, tokens)
        r.run(f"compiled Llama, {tokens} tokens", compiled(_decoder_layer), *inputs)
        state = [r.data(1, 4, 4096, 128) for _ in "kv"], inputs[0].new_zeros((), dtype=torch.long)
        r.run(f"a static cache, {tokens} tokens", compiled(_cached_attention), *inputs, *state)

    norm = [r.leaf(768), r.leaf(768)]
    up, down = [r.leaf(3072, 768), r.leaf(3072)], [r.leaf(768, 3072), r.leaf(768)]
    r.run("compiled BERT", compiled(_feed_forward), r.leaf(32, 128, 768), norm, up, down)
