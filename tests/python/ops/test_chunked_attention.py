"""Attention as GEMMs on chunks of queries, which takes heads too wide for FlashAttention."""

import math

import pytest
import torch

import pumice
from support.attention import (
    CHUNKED,
    assert_near,
    attend,
    check_attention,
    check_dropout,
    operands,
    run_with_attention,
    with_gradients,
)
from support.compare import FLOATS, name_of, to_device

WIDE = 264


def check_chunked(*args, **options):
    assert set(check_attention(*args, **options)) == {CHUNKED}


@pytest.mark.parametrize("dtype", FLOATS, ids=name_of)
def test_the_head_of_a_vae(dtype):
    check_chunked(operands(dtype, 70, 75, 512, heads=1))


@pytest.mark.parametrize(("queries", "keys"), [(9, 1), (20, 133), (133, 35)])
def test_causal_with_grouped_queries(queries, keys):
    inputs = operands(torch.float32, queries, keys, WIDE, 13, heads=4, key_heads=2)
    check_chunked(inputs, is_causal=True, enable_gqa=True, scale=-0.05)


@pytest.mark.parametrize("shape", [(2, 1, 20, 37), (2, 1, 1, 37), (20, 1)])
def test_masks_broadcast(shape):
    inputs = operands(torch.float32, 20, 37, WIDE)
    check_chunked(inputs, torch.randn(shape))
    check_chunked(inputs, torch.rand(shape) < 0.6)


def test_a_fully_masked_query_gets_zeros():
    inputs, visible = operands(torch.float32, 20, 37, WIDE), torch.ones(20, 37, dtype=torch.bool)
    visible[0] = False
    check_chunked(inputs, visible)
    assert not attend(*to_device((*inputs, visible)))[:, :, 0].cpu().any()


def test_nan_reaches_only_its_query():
    inputs = operands(torch.float32, 20, 37, WIDE)
    inputs[0][:, :, 1, 3] = math.nan
    is_nan = attend(*to_device(inputs)).cpu().isnan()
    assert torch.equal(is_nan, (torch.arange(20) == 1)[:, None].expand_as(is_nan))


def test_dropout_is_the_same_in_both_passes():
    check_dropout(torch.float32, WIDE)


def test_no_queries_give_the_keys_no_gradient():
    inputs = to_device(operands(torch.float32, 0, 5, WIDE))
    result, _, *gradients = with_gradients(attend, inputs, torch.ones(2, 2, 0, WIDE))
    assert result.shape == (2, 2, 0, WIDE)
    assert not any(gradient.cpu().any() for gradient in gradients)


def test_a_small_device_takes_many_chunks_in_linear_memory():
    run_with_attention(
        f"memory_bytes={2**25}",
        f"""
        inputs = operands(torch.float32, 300, 520, {WIDE}, 8, heads=2, key_heads=1)
        for options in ({{"is_causal": True}}, {{"mask": torch.randn(2, 2, 300, 520)}}):
            kernels = check_attention(inputs, enable_gqa=True, **options)
            assert kernels == [CHUNKED] * 2 * 4 * 3, kernels  # passes, heads, chunks
        check_dropout(torch.float32, {WIDE}, queries=1100)
        growth_of_scores = 4 * (2048**2 - 1024**2)
        assert 0 < peak_bytes(2048, {WIDE}) - peak_bytes(1024, {WIDE}) < growth_of_scores
        """,
    )


def test_compiled():
    inputs, result_grad = operands(torch.float32, 20, 37, WIDE), torch.randn(2, 2, 20, WIDE)
    exact = with_gradients(attend, [x.double() for x in inputs], result_grad)
    compiled = torch.compile(lambda *x: -attend(*x), dynamic=False)
    with pumice.profile() as log:
        actual = with_gradients(lambda *x: -compiled(*x), to_device(inputs), result_grad)
    assert any(run.name.startswith(CHUNKED) for run in log.runs)
    assert_near(actual, exact, torch.float32)
