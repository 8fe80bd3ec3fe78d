"""Attention on jagged tensors, which PyTorch leaves to CUDA's kernels or to strided nested tensors.

Sequences of about one length form a bucket, which is padded and given to the fused kernel. So
memory stays linear in the lengths, and the number of calls does not grow with the batch.
"""

from __future__ import annotations

import functools
import math
from collections import defaultdict
from types import ModuleType
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from pumice._name import NAME

_SHORTEST_BUCKET = 32  # a tile of the kernel, so shorter sequences would be no faster
_BUCKETS_PER_DOUBLING = 2


class _Sequences(NamedTuple):
    """Where sequences lie among a jagged tensor's rows. Both tensors are on the CPU."""

    starts: Tensor
    lengths: Tensor

    def chosen(self, numbers: list[int]) -> _Sequences:
        return _Sequences(self.starts[numbers], self.lengths[numbers])

    def is_real(self) -> Tensor:
        """For each sequence and padded position, whether it is not padding."""
        return torch.arange(int(self.lengths.max()), device="cpu") < self.lengths[:, None]

    def padded_rows(self) -> Tensor:
        """Padding repeats a sequence's last row, so that no NaN reaches another sequence."""
        return self.starts[:, None] + self.is_real().cumsum(1) - 1


def _rows_of(jagged: Any) -> Tensor:
    rows: Tensor = jagged.values().movedim(-2, 0)
    return rows


def _sequences_of(jagged: Any) -> _Sequences:
    """This waits for the device."""
    offsets, given = jagged.offsets().cpu().long(), jagged.lengths()
    starts, lengths = offsets[:-1], offsets.diff() if given is None else given.cpu().long()
    rows = jagged._values.size(-2)
    if ((starts < 0) | (lengths < 0) | (lengths > rows - starts)).any():
        raise ValueError(f"a jagged tensor's offsets are out of order, or do not fit {rows} rows")
    return _Sequences(starts, lengths)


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
    lengths = zip(queries.lengths.tolist(), keys.lengths.tolist(), strict=True)
    for number, (query_length, key_length) in enumerate(lengths):
        if query_length and key_length:
            buckets[_bucket_of(query_length), _bucket_of(key_length)].append(number)
    return list(buckets.values())


def _upload(tensor: Tensor, device: torch.device) -> Tensor:
    return tensor.to(device, non_blocking=True)


def _padded(rows: Tensor, buckets: list[_Sequences]) -> list[Tensor]:
    """For each bucket, (sequence, heads..., position, feature). One gather serves them all."""
    places = [bucket.padded_rows() for bucket in buckets]
    index = _upload(torch.cat([each.flatten() for each in places]), rows.device)
    parts = rows.index_select(0, index).split([each.numel() for each in places])
    return [
        part.view(*each.shape, *rows.shape[1:]).movedim(1, -2)
        for part, each in zip(parts, places, strict=True)
    ]


def _unpadded(results: list[Tensor], buckets: list[_Sequences], count: int) -> Tensor:
    """Undoes `_padded`, into `count` rows. Those of no bucket get zeros."""
    parts = [result.movedim(-2, 1).flatten(0, 1) for result in results]
    is_real = torch.cat([bucket.is_real().flatten() for bucket in buckets])
    places = torch.cat([bucket.padded_rows().flatten() for bucket in buckets])
    index = places.new_full([count], len(places))
    index[places[is_real]] = is_real.nonzero().flatten()
    rows = torch.cat([*parts, torch.zeros_like(parts[0][:1])])
    return rows.index_select(0, _upload(index, rows.device))


def _attend_bucket(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    queries: _Sequences,
    keys: _Sequences,
    is_causal: bool,
    **options: Any,
) -> Tensor:
    is_real = keys.is_real()
    # Causality alone hides the padding, unless a sequence has more queries than keys.
    if is_real.all() or (is_causal and (queries.lengths <= keys.lengths).all()):
        return F.scaled_dot_product_attention(query, key, value, is_causal=is_causal, **options)
    mask = _upload(is_real, query.device).view(len(is_real), *[1] * (query.dim() - 2), -1)
    if is_causal and not _is_fused(query, key, value, **options):
        # PyTorch's own composition takes a mask or causality, but not both.
        mask, is_causal = mask.expand(*mask.shape[:-2], query.size(-2), -1).tril(), False
    return F.scaled_dot_product_attention(query, key, value, mask, is_causal=is_causal, **options)


def _is_fused(query: Tensor, key: Tensor, value: Tensor, **options: Any) -> bool:
    choice = torch._fused_sdp_choice(query, key, value, **options)
    return choice != int(torch.nn.attention.SDPBackend.MATH)


def _attend(query: Any, key: Any, value: Any, is_causal: bool, **options: Any) -> Tensor:
    """The result's rows. A query without keys gets zeros."""
    queries = _sequences_of(query)
    keys = queries if _lie_alike(key, query) else _sequences_of(key)
    values = keys if _lie_alike(value, key) else _sequences_of(value)
    if len(queries.lengths) != len(keys.lengths) or not keys.lengths.equal(values.lengths):
        raise ValueError(
            "Expected query, key and value to have the same batch size, and key and value to have "
            "the same lengths"
        )
    rows = [_rows_of(jagged) for jagged in (query, key, value)]
    buckets = _buckets(queries, keys)
    if not buckets:
        # Empty sums tie the zeros to the inputs, whose gradients are zeros too.
        zeros = rows[0].new_zeros(*rows[0].shape[:-1], value.size(-1))
        return sum((each[:0].sum().to(zeros.dtype) for each in rows), zeros)
    chosen = [[every.chosen(bucket) for bucket in buckets] for every in (queries, keys, values)]
    padded = map(_padded, rows, chosen)
    attend = functools.partial(_attend_bucket, is_causal=is_causal, **options)
    return _unpadded(list(map(attend, *padded, *chosen[:2])), chosen[0], len(rows[0]))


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
