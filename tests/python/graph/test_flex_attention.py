"""FlexAttention's mask and score functions run inside the attention kernels."""

import math
import sys

import pytest
import torch
from torch.nn.attention.flex_attention import (
    AuxRequest,
    BlockMask,
    create_block_mask,
    flex_attention,
)

import pumice
from support.attention import assert_near, operands
from support.compare import to_device
from support.device import has_feature
from support.flex import attention_kernels, bound, by_definition, causal, check_flex
from support.graphs import kernels_of
from support.launch import launch_on_the_device

DEVICE = "vulkan"

pytestmark = pytest.mark.filterwarnings(
    "error:part of a compiled graph", "error:FlexAttention will", "error:flex_attention called"
)


@pytest.fixture(autouse=True)
def without_earlier_graphs():
    torch.compiler.reset()


def doubled(inputs):
    return [x.double() for x in inputs]


def test_causal_with_grouped_queries_and_unequal_heads():
    inputs = operands(torch.float16, 70, 133, 16, 24, heads=4, key_heads=2)
    check_flex(inputs, causal, block_size=64, scale=0.3)


def test_documents_and_a_prefix_in_blocks_smaller_than_a_tile():
    """The last document sees nothing."""

    def mask(t, b, h, q, k):
        is_own = t["documents"][b, q] == t["documents"][b][k]
        return (is_own & (q >= k) | (k < t["prefix"][h])) & (t["documents"][b, q] < 3)

    documents = torch.randint(0, 4, (2, 75)).sort().values
    tensors = {"documents": documents, "prefix": torch.tensor([0, 9], dtype=torch.int32)}
    inputs = operands(torch.float32, 75, 75, 16)
    check_flex(inputs, mask, None, tensors, block_size=(12, 5), mask_heads=(2, 2))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_soft_capping_and_learned_biases(dtype):
    def score(t, score, b, h, q, k):
        relative = t["table"][h][(k - q).clamp(-6, 5)]
        return 3 * torch.tanh(score * t["temperature"] / 3) + relative + t["slopes"][h] * (k - q)

    tensors = {
        "table": torch.randn(2, 12).to(dtype),
        "slopes": torch.tensor([0.125, 0.03125]).to(dtype),
        "temperature": torch.tensor(1.5).to(dtype),
    }
    inputs = operands(dtype, 40, 45, 16)
    attend = torch.compile(flex_attention, fullgraph=True)
    check_flex(inputs, None, score, tensors, learned=[*tensors], attend=attend)


def test_keys_shared_by_all_batches_and_work_on_a_whole_captured_tensor():
    def score(t, score, b, h, q, k):
        return score + t["bias"].exp()[k] + t["bias"][q] * t["bias"][0]

    query, key, value = operands(torch.float32, 20, 33, 16)
    inputs, tensors = (query, key[:1], value[:1]), {"bias": torch.randn(33)}
    check_flex(inputs, causal, score, tensors, learned=["bias"], mask_heads=(2, None))


def test_arithmetic_on_positions_is_exact():
    """PyTorch traces them as int32. Nor is 41 * (1 / 41) quite 1 in float32."""

    def mask(t, b, h, q, k):
        return (q - k < sys.maxsize) & (k <= q + (2**31 - 1)) & (q * 2**30 >= k * 2**29)

    def score(t, score, b, h, q, k):
        hashed = ((q * 2654435761 + (k << 28)) * k) % 5
        return score + (torch.floor(k / 41) + (k / 47).long() + hashed) / 4

    check_flex(operands(torch.float32, 50, 100, 16), mask, score, has_gradients=False)


def test_decoding_with_a_window_and_sinks():
    def mask(t, b, h, q, k):
        return (k < 4) | (k <= t["position"]) & (t["position"] - k < 200)

    def alibi(t, score, b, h, q, k):
        return score + torch.exp2(-(h + 1.0)) * (k - t["position"])

    inputs = operands(torch.float16, 1, 1100, 16, heads=4, key_heads=2)
    kernels = check_flex(inputs, mask, alibi, {"position": torch.tensor(900)}, has_gradients=False)
    if has_feature("subgroups"):
        assert "attention_flex_decode" in kernels


@pytest.mark.parametrize("queries", [1, 128])
def test_the_blocks_decide_before_the_mask_function(queries):
    """Empty blocks are not read, and full ones are not masked."""
    inputs = operands(torch.float32, queries, 512, 16, heads=1)
    partial, full = (
        [torch.tensor(x, dtype=torch.int32, device=DEVICE) for x in ([[[count]]], [[[blocks]]])]
        for count, blocks in ((3, [3, -1, 77, 1]), (1, [0, 1, 2, 3]))
    )

    def is_even(b, h, q, k):
        return k % 2 == 0

    def is_seen(b, h, q, k):
        return (k < 128) | (k >= 384) & is_even(b, h, q, k)

    exact = by_definition(*doubled(inputs), is_seen, None)[0]
    for x in inputs[1:]:
        x[:, :, 128:384] = math.nan
    blocks = BlockMask.from_kv_blocks(*partial, *full, 128, is_even, (queries, 512), False)
    assert_near([flex_attention(*to_device(inputs), block_mask=blocks)], [exact], torch.float32)


def test_queries_without_any_block_and_the_largest_scores():
    def mask(b, h, q, k):
        return (q >= 128) & (k <= q - 135)

    inputs = operands(torch.float16, 150, 21, 16, heads=1)
    inputs[2][:, :, 15:] = 0
    blocks = create_block_mask(mask, None, None, 150, 21, DEVICE)
    wanted = AuxRequest(lse=True, max_scores=True)
    result, extra = flex_attention(*to_device(inputs), block_mask=blocks, return_aux=wanted)
    exact, *statistics = by_definition(*doubled(inputs), mask, None)
    assert_near([result], [exact], torch.float16)
    torch.testing.assert_close([x.cpu() for x in extra], [x.float() for x in statistics])


def test_captured_values_and_lengths_change_without_a_new_kernel():
    def score_of(window, cap, bias):
        return lambda score, b, h, q, k: torch.where(
            q - k < window, cap * torch.tanh(score / cap) + bias[k], -math.inf
        )

    @torch.compile(fullgraph=True)
    def attend(query, *captured):
        return flex_attention(query, query, query, score_of(*captured))

    counts = set()
    # PyTorch 2.16 cannot trace a float that changes, on any device.
    caps = (2.5, 3.5, 7.0) if torch.__version__ < "2.16" else (2.5,) * 3
    for length, window, cap in zip((40, 44, 48), (5, 9, 12), caps, strict=True):
        query, bias = torch.randn(1, 2, length, 16), torch.randn(length)
        result = attend(query.to(DEVICE), window, cap, bias.to(DEVICE))
        exact = by_definition(*doubled([query] * 3), None, score_of(window, cap, bias))
        assert_near([result], exact[:1], torch.float32)
        counts.add(pumice._C.compiled_kernels(0))
    assert len(counts) == 1


def test_an_index_out_of_bounds_raises_unless_its_score_is_masked():
    def score(t, score, b, h, q, k):
        return score + t["table"][q - k]

    query = torch.randn(1, 1, 40, 16)
    table = torch.randn(8)
    on_device = bound(score, {"table": table.to(DEVICE)})

    def attend(window):
        def mask(b, h, q, k):
            return (q >= k) & (q - k < window)

        window = torch.tensor(window, device=DEVICE)
        blocks = create_block_mask(mask, None, None, 40, 40, DEVICE)
        return flex_attention(*to_device([query] * 3), on_device, blocks).cpu()

    padded = bound(score, {"table": torch.cat([table, torch.full([80], -math.inf)])})
    assert_near([attend(8)], by_definition(*doubled([query] * 3), None, padded)[:1], torch.float32)
    with pytest.raises(
        (IndexError, RuntimeError), match="out of bounds for a captured tensor's size 8"
    ):
        attend(9)


def test_an_operator_that_the_kernel_lacks():
    def score(t, score, b, h, q, k):
        return score + torch.lgamma(t["bias"][k] + 2)

    inputs, tensors = operands(torch.float32, 9, 12, 8), {"bias": torch.rand(12)}
    with pytest.warns(UserWarning, match=r"cannot take aten\.(lgamma|digamma)"):
        check_flex(inputs, causal, score, tensors, learned=["bias"], is_fused=False)


def test_wide_heads_are_chunked_and_many_captured_tensors_go_in_a_table():
    def score(t, score, b, h, q, k):
        return (score + t["0"][k]).sin() * t["1"][h] + t["2"][b] * t["3"][q] * t["4"][k]

    inputs = operands(torch.float32, 9, 12, 8, 400, heads=4, key_heads=2)
    tensors = {str(number): torch.rand(12) for number in range(5)}
    kernels = check_flex(inputs, causal, score, tensors, learned=["0"], block_size=4)
    assert "attention_flex_chunk_softmax" in kernels


@pytest.mark.no_fallback
def test_a_function_that_only_the_planner_refuses():
    def score(t, score, b, h, q, k):
        return score + t["bias"][k].double().sqrt()

    torch.ones(1, dtype=torch.float64, device=DEVICE).sqrt()  # which skips a device without it
    inputs, tensors = operands(torch.float32, 9, 12, 8), {"bias": torch.rand(12) + 1}
    with pytest.warns(UserWarning, match="a function computes in float64"):
        check_flex(inputs, causal, score, tensors, learned=["bias"], is_fused=False)


def test_layers_share_a_plan_and_their_blocks_under_autocast():
    def layers(x, blocks):
        with torch.autocast(DEVICE, torch.float16):
            x = flex_attention(x, x, x, block_mask=blocks)
            return flex_attention(x, x, x, block_mask=blocks)

    x = torch.randn(1, 2, 70, 16).half().float()
    mask = bound(causal, {})
    blocks = create_block_mask(mask, None, None, 70, 70, DEVICE)
    with torch.inference_mode():
        result, kernels = kernels_of(torch.compile(layers, fullgraph=True), x.to(DEVICE), blocks)
    for _ in range(2):
        x = by_definition(*doubled([x] * 3), mask, None)[0]
    assert_near([result], [x], torch.float16)
    assert sum(name.startswith("attention_flex_blocks") for name in kernels) == 1


def test_the_cpu_is_left_as_it_was():
    x = torch.randn(1, 1, 8, 16, requires_grad=True)
    with pytest.raises(NotImplementedError, match="backward on CPU"):
        flex_attention(x, x, x)


def test_transformers():
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 32, "intermediate_size": 32, "vocab_size": 50, "head_dim": 16}
    layers = {"num_hidden_layers": 1, "num_attention_heads": 2, "num_key_value_heads": 1}
    config = transformers.LlamaConfig(**sizes, **layers, attn_implementation="eager")
    model = transformers.LlamaForCausalLM(config).eval()
    tokens = torch.randint(0, 50, (2, 20))
    is_real = torch.arange(20) >= torch.tensor([[0], [3]])
    with torch.no_grad():
        exact = model(tokens, is_real.long()).logits
        model.to(DEVICE).set_attn_implementation("flex_attention")
        with pumice.profile() as log:
            logits = model(*to_device((tokens, is_real.long()))).logits
    torch.testing.assert_close(logits.cpu()[is_real], exact[is_real])
    assert "attention_flex_tiles" in attention_kernels(log)


def test_under_launch():
    program = """
import torch, pumice
from torch.nn.attention.flex_attention import create_block_mask, flex_attention
x = torch.randn(1, 2, 40, 16)
blocks = create_block_mask(lambda b, h, q, k: q >= k, None, None, 40, 40, device="cuda")
with pumice.profile() as log:
    result = flex_attention(*[x.cuda()] * 3, block_mask=blocks)
assert any("attention_flex" in each.name for each in log.runs)
exact = torch.nn.functional.scaled_dot_product_attention(x, x, x, is_causal=True)
torch.testing.assert_close(result.cpu(), exact)
"""
    launch_on_the_device("python", "-c", program)
