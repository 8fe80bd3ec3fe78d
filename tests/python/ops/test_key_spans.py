"""Attention reads only the keys that its mask leaves in use."""

import math

import pytest
import torch

from support.attention import attend, check_attention, operands
from support.compare import FLOATS, name_of, to_device

SPANS = "attention_key_spans"


def window(queries, keys, last, width):
    """The last query sees `width` keys, up to key `last`."""
    distance = torch.arange(last + 1 - queries, last + 1)[:, None] - torch.arange(keys)
    return (distance >= 0) & (distance < width)


@pytest.mark.parametrize("dtype", FLOATS, ids=name_of)
@pytest.mark.parametrize(("queries", "keys"), [(1, 1500), (3, 601), (40, 1024)])
def test_keys_outside_the_span_are_not_read(queries, keys, dtype):
    """A tile of keys is 128 at most."""
    query, key, value = operands(dtype, queries, keys, heads=4, key_heads=1)
    mask = window(queries, keys, 350, 50)
    assert SPANS in check_attention((query, key, value), mask, has_gradients=False, enable_gqa=True)
    expected = attend(*to_device((query, key, value, mask)), enable_gqa=True).cpu()
    for x in (key, value):
        x[:, :, :256] = x[:, :, 384:] = math.nan
    actual = attend(*to_device((query, key, value, mask)), enable_gqa=True).cpu()
    torch.testing.assert_close(actual, expected, rtol=0.02, atol=0.02)


@pytest.mark.parametrize("queries", [2, 40])
@pytest.mark.parametrize("hidden", [-math.inf, torch.finfo(torch.float32).min])
def test_each_sequence_has_its_own_span_and_may_have_none(queries, hidden):
    seen = torch.stack([window(queries, 1100, 1099, 700), window(queries, 1100, queries - 2, 9)])
    mask = torch.randn(seen.shape).masked_fill(~seen, hidden)[:, None]
    inputs = operands(torch.float32, queries, 1100)
    inputs[0][1, :, 0] = 0  # its keys are all hidden, and beside a finite bias its scores are lost
    assert SPANS in check_attention(inputs, mask, has_gradients=False)


def test_gradients_with_padding():
    mask = (torch.arange(300) < torch.tensor([[300], [70]]))[:, None, None]
    assert SPANS in check_attention(operands(torch.float32, 20, 300), mask)


def with_a_hole(queries, keys):
    mask = window(queries, keys, keys - 1, keys)
    mask[:, 100:103] = False
    return mask


@pytest.mark.parametrize(
    ("make_mask", "dtype"),
    [
        (lambda queries, keys: window(queries, keys, keys - 1, keys), torch.float16),
        (lambda queries, keys: window(queries, keys, keys - 20, 200), torch.float32),
        (with_a_hole, torch.float32),
    ],
    ids=["causal", "window", "hole"],
)
def test_gradients_where_the_mask_is_clear_in_part(make_mask, dtype):
    inputs = operands(dtype, 270, 300, heads=2, key_heads=1)
    kernels = check_attention(inputs, make_mask(270, 300), enable_gqa=True)
    # With few registers the backward pass is chunked, and searches no mask.
    assert kernels.count(SPANS) == 1 + any("backward_" in name for name in kernels)


def test_a_small_bias_is_not_clear():
    mask = torch.zeros(40, 512)
    mask[17, 130], mask[39, 511] = 3, -2
    assert SPANS in check_attention(operands(torch.float32, 40, 512), mask)


def test_gradients_do_not_read_keys_outside_the_span():
    query, key, value = operands(torch.float32, 40, 512)
    for x in (key, value):
        x[:, :, :256] = x[:, :, 384:] = math.nan
    query, key, value, mask = to_device((query, key, value, window(40, 512, 350, 50)))
    attend(query.requires_grad_(), key, value, mask).sum().backward()
    assert query.grad.isfinite().all()
