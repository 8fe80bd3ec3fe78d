import copy
import math
import os

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.checkpoint import checkpoint

from support.attention import (
    CHUNKED,
    assert_near,
    attend,
    check_attention,
    check_dropout,
    operands,
    peak_bytes,
    run_with_attention,
    with_gradients,
)
from support.compare import FLOATS, assert_same, check, name_of, to_device
from support.device import has_feature, is_software, limit_of

TIERS = pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=name_of)

# A software device needs many seconds to compile each variant of the FlashAttention kernels.
IS_THOROUGH = "PUMICE_TEST_ALL_DTYPES" in os.environ or not is_software()
VARIANTS = pytest.mark.parametrize("dtype", FLOATS if IS_THOROUGH else FLOATS[:1], ids=name_of)

HAS_FLASH_BACKWARD = limit_of("registers") > 128


@TIERS
@pytest.mark.parametrize("is_causal", [False, True])
@pytest.mark.parametrize(("queries", "keys"), [(64, 64), (70, 133), (133, 35), (9, 2)])
def test_lengths_around_the_tiles(queries, keys, is_causal, dtype):
    kernels = check_attention(operands(dtype, queries, keys), is_causal=is_causal)
    assert len(kernels) == 3
    assert CHUNKED not in kernels or not HAS_FLASH_BACKWARD


@VARIANTS
@pytest.mark.parametrize(("head_dim", "value_head_dim"), [(8, 24), (64, 40)])
def test_head_dims(head_dim, value_head_dim, dtype):
    check_attention(operands(dtype, 20, 37, head_dim, value_head_dim))


@pytest.mark.skipif(not IS_THOROUGH, reason="slow to compile on a software device")
@VARIANTS
@pytest.mark.parametrize("head_dim", [80, 128, 256])
def test_large_head_dims(head_dim, dtype):
    check_attention(operands(dtype, 70, 75, head_dim, heads=1))


@TIERS
@pytest.mark.parametrize("size", [8, 60, 5000])
def test_rows_whose_largest_score_grows_large(size, dtype):
    """Whole numbers, so that the scores are exact. Every other query's stay ordinary."""
    query, key, value = operands(dtype, 40, 150)
    query, key = query.round(), key.round()
    query[..., 0], key[..., 0] = 0, 0
    query[..., ::2, 0], key[..., 70:, 0] = size, min(size, 512)
    check_attention((query, key, value), has_gradients=False, scale=0.25)


@VARIANTS
def test_operands_without_aligned_vectors(dtype):
    check_attention(operands(dtype, 20, 37, 13, 7))
    check_attention([torch.randn(2, 2, 16, 21).to(dtype).mT for _ in range(3)])
    check_attention([torch.randn(3, 19, 18).to(dtype)[..., 1:17] for _ in range(3)])


@TIERS
@pytest.mark.parametrize("key_heads", [1, 2])
def test_grouped_query_attention(key_heads, dtype):
    inputs = operands(dtype, 40, 45, heads=4, key_heads=key_heads)
    assert check_attention(inputs, enable_gqa=True, is_causal=True, scale=-0.3)


@VARIANTS
@pytest.mark.parametrize("shape", [(2, 1, 20, 72), (2, 1, 1, 72), (2, 20, 71), (20, 1)])
def test_masks_broadcast(shape, dtype):
    inputs = operands(dtype, 20, max(shape[-1], 5))
    assert check_attention(inputs, torch.randn(shape).to(dtype))
    assert check_attention(inputs, torch.rand(shape) < 0.6)


@VARIANTS
@pytest.mark.parametrize("queries", [2, 20])
def test_a_fully_masked_query_gets_zeros(queries, dtype):
    inputs, visible = operands(dtype, queries, 72), torch.ones(queries, 72, dtype=torch.bool)
    visible[0], visible[1, :70] = False, False
    check_attention(inputs, visible)
    assert not attend(*to_device((*inputs, visible)))[:, :, 0].cpu().any()


@pytest.mark.parametrize("queries", [2, 20])
def test_the_lowest_finite_mask_is_not_infinity(queries):
    mask = torch.zeros(queries, 72)
    mask[0] = mask[1, :70] = torch.finfo(torch.float32).min
    check_attention(operands(torch.float32, queries, 72), mask, has_gradients=False)


@TIERS
@pytest.mark.parametrize("queries", [2, 20])
def test_nan_reaches_only_its_query(queries, dtype):
    inputs = operands(dtype, queries, 40)
    inputs[0][:, :, 1, 3] = math.nan
    is_nan = attend(*to_device(inputs)).cpu().isnan()
    assert torch.equal(is_nan, (torch.arange(queries) == 1)[:, None].expand_as(is_nan))


@pytest.mark.parametrize(
    ("dtype", "head_dim"),
    [(torch.float32, 13), (torch.float16, 64), (torch.bfloat16, 256)],
    ids=str,
)
@pytest.mark.parametrize("keys", [1, 37, 300])
def test_flash_decoding_of_a_short_cache_is_one_dispatch(keys, head_dim, dtype):
    inputs = operands(dtype, 1, keys, head_dim, heads=4, key_heads=2)
    kernels = check_attention(inputs, has_gradients=False, enable_gqa=True)
    # A subgroup holds a whole key, and no GPU's is as narrow as lavapipe's four lanes.
    if has_feature("subgroups") and head_dim <= 32 * torch.vulkan.get_device_properties().warp_size:
        assert kernels == ["attention_decode"]
    else:
        assert kernels and "attention_decode" not in kernels


@VARIANTS
def test_flash_decoding_splits_a_long_cache(dtype):
    inputs = [x[:1] for x in operands(dtype, 2, 1100, heads=1)]
    visible = torch.rand(2, 1100) < 0.5
    visible[0, :600] = False
    check_attention(inputs, visible)
    check_attention(inputs, is_causal=True)


@VARIANTS
def test_dropout_is_the_same_in_both_passes(dtype):
    check_dropout(dtype, 32)


def test_checkpointing_replays_dropout():
    inputs, result_grad = to_device(operands(torch.float32, 20, 20)), torch.randn(2, 2, 20, 32)

    def dropping(*x):
        return attend(*x, dropout_p=0.5)

    def run(function):
        torch.manual_seed(1)
        return with_gradients(function, inputs, result_grad)

    replayed = run(lambda *x: checkpoint(dropping, *x, use_reentrant=False))
    assert_same(replayed, run(dropping), rtol=0, atol=0)


@pytest.mark.parametrize("head_dim", [32, 128] if IS_THOROUGH else [32])
@pytest.mark.parametrize("is_causal", [False, True])
def test_enough_heads_for_the_tallest_tiles(head_dim, is_causal):
    heads = torch.vulkan.get_device_properties().multi_processor_count
    check_attention(operands(torch.float16, 133, 150, head_dim, heads=heads), is_causal=is_causal)


def test_online_softmax_with_a_row_max_that_keeps_rising():
    query, key, value = operands(torch.float16, 70, 300)
    ramp = torch.linspace(0, 4, 300).view(-1, 1).half()
    check_attention([query.abs(), key.abs() * ramp, value], has_gradients=False)


def test_with_the_layout_of_fragments_unknown():
    run_with_attention(
        "fragment_layout=0",
        """
        check_attention(operands(torch.float16, 70, 133), is_causal=True)
        check_attention(operands(torch.float16, 70, 133), scale=1.0, has_gradients=False)
        """,
    )


def test_with_few_registers_and_no_matrix_units():
    """Polaris's budget, in which the backward pass has no room for a FlashAttention tile."""
    run_with_attention(
        "cooperative_matrix=0,registers=64,thread_shared_bytes=64",
        """
        kernels = check_attention(operands(torch.float16, 70, 133, 16), is_causal=True)
        assert CHUNKED in kernels and "attention_backward_fma" not in kernels, kernels
        """,
    )


@TIERS
def test_fifty_repeats_give_the_same_bits(dtype):
    inputs = to_device(operands(dtype, 70, 133))
    result_grad = torch.randn(2, 2, 70, 32).vulkan()
    first = with_gradients(attend, inputs, result_grad)
    for _ in range(49):
        assert all(map(torch.equal, with_gradients(attend, inputs, result_grad), first))


def test_bfloat16():
    check_attention(operands(torch.bfloat16, 70, 40), has_gradients=IS_THOROUGH)


def test_the_result_has_the_querys_layout():
    separate = torch.randn(2, 3, 20, 8)
    side_by_side = torch.randn(2, 20, 3, 3, 8)[:, :, 1].transpose(1, 2)
    head_dim_outermost = torch.randn(2, 3, 8, 20).mT
    for x in (separate, side_by_side, head_dim_outermost):
        result = check(F.scaled_dot_product_attention, x, x, x)
        assert result.stride() == torch.empty_like(x).stride()


def test_under_vmap():
    check(torch.vmap(lambda x: F.scaled_dot_product_attention(x, x, x)), torch.randn(2, 1, 2, 3, 8))


def test_a_query_that_sees_one_key_has_no_gradient():
    query, key, value = (9 * torch.randn(2, 3, 20, 8, device="vulkan") for _ in range(3))
    result = F.scaled_dot_product_attention(query.requires_grad_(), key, value, is_causal=True)
    result.backward(torch.randn_like(result))
    assert not query.grad[:, :, 0].any()


def test_the_back_end_can_be_chosen():
    inputs = to_device(operands(torch.float32, 20, 20))
    bias = torch.zeros(20, 20, device="vulkan", requires_grad=True)
    fused, composed = SDPBackend.OVERRIDEABLE.value, SDPBackend.MATH.value
    assert torch._fused_sdp_choice(*inputs) == fused
    assert torch._fused_sdp_choice(*inputs, bias) == composed
    with sdpa_kernel(SDPBackend.MATH):
        assert torch._fused_sdp_choice(*inputs) == composed
    with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        assert torch._fused_sdp_choice(*inputs) == fused
        with pytest.raises(RuntimeError, match="No available kernel"):
            attend(*inputs, bias)


def test_a_mask_gets_its_gradient():
    inputs = [*operands(torch.float32, 20, 24), torch.randn(2, 20, 24)]
    result_grad = torch.randn(2, 2, 20, 32)
    exact = with_gradients(attend, [x.double() for x in inputs], result_grad)
    assert_near(with_gradients(attend, to_device(inputs), result_grad), exact, torch.float32)


@pytest.mark.skipif(not HAS_FLASH_BACKWARD, reason="lengths this short are one chunk")
def test_memory_is_linear_in_length():
    assert 0 < peak_bytes(1024, 32) <= 4 * peak_bytes(256, 32)


def test_float64_is_composed():
    inputs = operands(torch.float64, 5, 7)
    assert_same(attend(*to_device(inputs), is_causal=True), attend(*inputs, is_causal=True))


def check_in_inference(module, *args, **kwargs):
    """The CPU's answer is taken with gradients on, which keeps it off its own fast path."""
    expected = module.eval()(*args, **kwargs)
    moved = {id(x): x.to("vulkan") for x in args}
    with torch.no_grad():
        on_device = copy.deepcopy(module).to("vulkan")
        assert_same(on_device(*(moved[id(x)] for x in args), **to_device(kwargs)), expected)


PADDING = torch.arange(11) >= torch.tensor([[11], [7]])
FUTURE = torch.ones(11, 11, dtype=torch.bool).triu(1)


@pytest.mark.parametrize(
    "options",
    [
        {"need_weights": False},
        {"need_weights": False, "key_padding_mask": PADDING},
        {"need_weights": False, "key_padding_mask": PADDING, "attn_mask": FUTURE},
        {"key_padding_mask": PADDING},
        {"attn_mask": FUTURE, "average_attn_weights": False},
    ],
    ids="+".join,
)
def test_multi_head_attention_fast_path(options):
    module, x = nn.MultiheadAttention(32, 4, batch_first=True), torch.randn(2, 11, 32)
    nn.init.normal_(module.in_proj_bias)
    check_in_inference(module, x, x, x, **options)


def test_multi_head_attention_of_three_inputs():
    inputs = list(torch.randn(3, 2, 11, 32))
    weights = [torch.randn(shape) / 6 for shape in [(96, 32), (96,), (32, 32), (32,)]]
    actual = torch._native_multi_head_attention(*to_device(inputs), 32, 4, *to_device(weights))
    assert_same(actual, torch._native_multi_head_attention(*inputs, 32, 4, *weights))


@pytest.mark.parametrize(("activation", "norm_first"), [("relu", False), ("gelu", True)])
def test_encoder_layer_fast_path(activation, norm_first):
    layer = nn.TransformerEncoderLayer(
        32, 4, 48, activation=activation, norm_first=norm_first, batch_first=True
    )
    check_in_inference(layer, torch.randn(2, 11, 32), src_mask=FUTURE)


def test_an_encoder_with_padding_needs_no_nested_tensors():
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(32, 4, 48, batch_first=True), 2)
    check_in_inference(encoder, torch.randn(2, 11, 32), src_key_padding_mask=PADDING)


def test_large_scores_cost_the_values_gradient_no_accuracy():
    """Equal scores, whose logsumexp float32 holds to only 1e-4."""
    query = key = torch.full((2, 3, 20, 8), 30.0, device="vulkan")
    value = torch.randn_like(key).requires_grad_()
    F.scaled_dot_product_attention(query, key, value).sum().backward()
    assert_same(value.grad, torch.ones(value.shape))
