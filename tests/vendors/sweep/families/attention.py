import torch
from torch import Tensor
from torch.nn.attention.flex_attention import create_block_mask, flex_attention
from torch.nn.functional import scaled_dot_product_attention as attend

from sweep.runner import Runner


def _flex(r: Runner) -> None:
    length = 2048
    documents = r.indices(length)

    def causal(b: Tensor, h: Tensor, q: Tensor, k: Tensor) -> Tensor:
        return q >= k

    def in_document(b: Tensor, h: Tensor, q: Tensor, k: Tensor) -> Tensor:
        return (q >= k) & (documents[q] == documents[k])

    def capped(score: Tensor, b: Tensor, h: Tensor, q: Tensor, k: Tensor) -> Tensor:
        return 30 * torch.tanh(score / 30)

    def biased(score: Tensor, b: Tensor, h: Tensor, q: Tensor, k: Tensor) -> Tensor:
        return score + table[h, (q - k).clamp(-64, 63)]

    table = r.leaf(16, 128)
    for name, size, queries, score, mask, block in (
        ("causal", 64, length, None, causal, 128),
        ("capped", 128, length, capped, causal, 128),
        ("biased documents in small blocks", 64, length, biased, in_document, 16),
        ("capped decoding", 128, 1, capped, in_document, 128),
    ):
        blocks = create_block_mask(mask, None, None, queries, length, documents.device, block)
        make = r.leaf if queries > 1 else r.data
        operands = [make(2, 16, count, size) for count in (queries, length, length)]
        r.run(f"FlexAttention, {name}, heads of {size}", flex_attention, *operands, score, blocks)


def sweep(r: Runner) -> None:
    _flex(r)

    def heads(size: int, count: int = 16, length: int = 2048) -> list[Tensor]:
        return [r.leaf(2, count, length, size) for _ in "qkv"]

    r.main("heads of 64", attend, *heads(64))
    r.main("heads of 128, causal", attend, *heads(128), is_causal=True)
    for size in (40, 80, 96, 256):
        r.run(f"heads of {size}", attend, *heads(size, 8))
    r.run("a head of 512", attend, *heads(512, 1, 4096))
    r.run("mask and dropout", attend, *heads(64, 12, 512), r.data(2, 1, 512, 512), dropout_p=0.1)
    r.run("heads of 128, masked", attend, *heads(128, 12, 512), r.data(2, 1, 512, 512))
    r.run("heads of 64, masked", attend, *heads(64, 32, 512), r.data(512, 512))
    r.run("heads of 32, dropout", attend, *heads(32, 12, 512), dropout_p=0.1)
    text = [r.data(2, 8, 77, 160) for _ in "kv"]
    r.run("cross attention", attend, r.data(2, 8, 256, 160), *text)
    for size, queries in ((64, 1), (128, 1), (128, 4), (256, 1)):
        cache = [r.data(1, 8, 4096, size) for _ in "kv"]
        query = r.data(1, 32, queries, size)
        r.run(f"decoding {queries}, heads of {size}", attend, query, *cache, enable_gqa=True)
        r.run(
            f"masked decoding {queries}, heads of {size}",
            attend,
            query[:, :8],
            *cache,
            r.data(queries, 4096),
        )
