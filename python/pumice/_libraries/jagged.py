"""Attention on jagged tensors, which PyTorch leaves to CUDA's kernels or to strided nested tensors.

Sequences of about one length form a bucket, which is padded and given to the fused kernel. So
memory stays linear in the lengths, and the number of calls does not grow with the batch.
"""

from __future__ import annotations

import functools
import math
import operator
from collections import defaultdict
from itertools import accumulate, chain, pairwise
from types import ModuleType
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from pumice._name import NAME

_SHORTEST_BUCKET = 32  # a tile of the kernel, so shorter sequences would be no faster
_BUCKETS_PER_DOUBLING = 2


class _Sequences(NamedTuple):
    """Where sequences lie among a jagged tensor's rows."""

    starts: list[int]
    lengths: list[int]


class _Padding:
    """Pads each sequence to the longest of its bucket. The buckets lie end to end."""

    def __init__(
        self, sequences: _Sequences, buckets: list[list[int]], device: torch.device
    ) -> None:
        self.lengths = [[sequences.lengths[number] for number in bucket] for bucket in buckets]
        self._shapes = [(len(lengths), max(lengths)) for lengths in self.lengths]
        starts = [sequences.starts[number] for bucket in buckets for number in bucket]
        widths = [width for count, width in self._shapes for _ in range(count)]
        *firsts, total = accumulate(widths, initial=0)
        columns = [widths, starts, firsts, list(chain.from_iterable(self.lengths))]
        table = torch.tensor(columns, device="cpu").to(device, non_blocking=True)
        start, first, length = table[1:].repeat_interleave(table[0], 1, output_size=total)
        position = torch.arange(total, device=device) - first
        self._is_real = position < length
        # Padding repeats a sequence's last row, so that no NaN reaches another sequence.
        self._sources = start + position.minimum(length - 1)

    def _by_bucket(self, rows: Tensor) -> list[Tensor]:
        parts = rows.split([count * width for count, width in self._shapes])
        return [part.unflatten(0, shape) for part, shape in zip(parts, self._shapes, strict=True)]

    def masks(self) -> list[Tensor]:
        """For each bucket, (sequence, position): whether that is not padding."""
        return self._by_bucket(self._is_real)

    def pad(self, rows: Tensor) -> list[Tensor]:
        """For each bucket, (sequence, heads..., position, feature). One gather serves them all."""
        parts = self._by_bucket(rows.index_select(0, self._sources))
        return [part.movedim(1, -2) for part in parts]

    def unpad(self, results: list[Tensor], count: int) -> Tensor:
        """Undoes `pad`, into `count` rows. Those of no bucket get zeros."""
        parts = [result.movedim(-2, 1).flatten(0, 1) for result in results]
        total = len(self._sources)
        index = self._sources.new_full([count + 1], total)  # padding goes to the spare last place
        places = torch.arange(total, device=index.device)
        index.scatter_(0, self._sources.where(self._is_real, count), places)
        return torch.cat([*parts, torch.zeros_like(parts[0][:1])]).index_select(0, index[:count])


def _sequences_of(jagged: Any) -> _Sequences:
    """This waits for the device."""
    offsets, given = jagged.offsets().tolist(), jagged.lengths()
    lengths = [end - start for start, end in pairwise(offsets)] if given is None else given.tolist()
    sequences, rows = _Sequences(offsets[:-1], lengths), jagged._values.size(-2)
    if not all(
        0 <= start <= start + length <= rows for start, length in zip(*sequences, strict=True)
    ):
        raise ValueError(f"a jagged tensor's offsets are out of order, or do not fit {rows} rows")
    return sequences


def _lie_alike(first: Any, second: Any) -> bool:
    return (
        first.offsets() is second.offsets()
        and first.lengths() is second.lengths()
        and first._values.size(-2) == second._values.size(-2)
    )


def _bucket_of(length: int) -> int:
    return math.ceil(_BUCKETS_PER_DOUBLING * math.log2(max(length, _SHORTEST_BUCKET)))


def _buckets(queries: _Sequences, keys: _Sequences) -> list[list[int]]:
    """The sequences of each bucket. One without queries or without keys is in none."""
    buckets: dict[tuple[int, int], list[int]] = defaultdict(list)
    lengths = zip(queries.lengths, keys.lengths, strict=True)
    for number, (query_length, key_length) in enumerate(lengths):
        if query_length and key_length:
            buckets[_bucket_of(query_length), _bucket_of(key_length)].append(number)
    return list(buckets.values())


def _attend_bucket(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor,
    query_lengths: list[int],
    key_lengths: list[int],
    is_causal: bool,
    **options: Any,
) -> Tensor:
    # Causality alone hides the padding, unless a sequence has more queries than keys.
    is_hidden = is_causal and all(map(operator.le, query_lengths, key_lengths))
    if is_hidden or min(key_lengths) == max(key_lengths):
        return F.scaled_dot_product_attention(query, key, value, is_causal=is_causal, **options)
    mask = mask.view(len(mask), *[1] * (query.dim() - 2), -1)
    unordered = F.scaled_dot_product_attention(query, key, value, mask, **options)
    if not is_causal:
        return unordered
    # PyTorch takes a mask or causality, but not both. A query beyond the last key sees every key.
    causal = F.scaled_dot_product_attention(query, key, value, is_causal=True, **options)
    positions = torch.arange(query.size(-2), device=query.device)[:, None]
    return torch.where(positions < mask.sum(-1, keepdim=True), causal, unordered)


def _attend(query: Any, key: Any, value: Any, is_causal: bool, **options: Any) -> Tensor:
    """The result's rows. A query without keys gets zeros."""
    queries = _sequences_of(query)
    keys = queries if _lie_alike(key, query) else _sequences_of(key)
    values = keys if _lie_alike(value, key) else _sequences_of(value)
    if len(queries.lengths) != len(keys.lengths) or keys.lengths != values.lengths:
        raise ValueError(
            "Expected query, key and value to have the same batch size, and key and value to have "
            "the same lengths"
        )
    rows: list[Tensor] = [jagged.values().movedim(-2, 0) for jagged in (query, key, value)]
    buckets = _buckets(queries, keys)
    if not buckets:
        # Empty sums tie the zeros to the inputs, whose gradients are zeros too.
        zeros = rows[0].new_zeros(*rows[0].shape[:-1], value.size(-1))
        return sum((each[:0].sum().to(zeros.dtype) for each in rows), zeros)
    of_queries = _Padding(queries, buckets, query.device)
    of_keys = of_queries if keys == queries else _Padding(keys, buckets, query.device)
    of_values = of_keys if values == keys else _Padding(values, buckets, query.device)
    padded = map(_Padding.pad, (of_queries, of_keys, of_values), rows)
    attend = functools.partial(_attend_bucket, is_causal=is_causal, **options)
    results = map(attend, *padded, of_keys.masks(), of_queries.lengths, of_keys.lengths)
    return of_queries.unpad(list(results), len(rows[0]))


def patch(operators: ModuleType) -> None:
    from torch.nested._internal import nested_tensor, sdpa

    original = operators.jagged_scaled_dot_product_attention
    autocast: Any = sdpa._autocast
    validate: Any = sdpa._validate_sdpa_input
    nest: Any = nested_tensor.nested_view_from_values_offsets_lengths

    @functools.wraps(original)
    def on_any_device(
        query: Any,
        key: Any,
        value: Any,
        attn_mask: Tensor | None = None,
        dropout_p: float = 0.0,
        is_causal: bool = False,
        scale: float | None = None,
        enable_gqa: bool = False,
    ) -> Any:
        if query.device.type != NAME or getattr(query, "_ragged_idx", None) != query.dim() - 2:
            return original(query, key, value, attn_mask, dropout_p, is_causal, scale, enable_gqa)
        query, key, value, attn_mask = autocast(query, key, value, attn_mask)
        validate(query, key, value, attn_mask, dropout_p, is_causal, scale)
        options = {"dropout_p": dropout_p, "scale": scale, "enable_gqa": enable_gqa}
        try:
            rows = _attend(query, key, value, is_causal, **options)
        except NotImplementedError as error:
            # PyTorch would swallow this type, and then complain of something else.
            raise RuntimeError(str(error)) from error
        result = nest(
            rows,
            query.offsets(),
            query.lengths(),
            min_seqlen=query._maybe_min_seqlen,
            max_seqlen=query._maybe_max_seqlen,
        )
        for dim in range(1, query.dim() - 2):
            result = result.transpose(dim, dim + 1)
        return result

    vars(operators)["jagged_scaled_dot_product_attention"] = on_any_device
