"""Nested tensors of layout torch.jagged."""

import io
import math

import pytest
import torch
import torch.nn.functional as F

import pumice
from support.compare import assert_same, check, name_of

aten = torch.ops.aten

LENGTHS = [3, 0, 11, 1]


def offsets_of(lengths):
    return torch.tensor([0, *lengths]).cumsum(0)


def nest(values, lengths=LENGTHS):
    offsets = offsets_of(lengths).to(values.device)
    return torch.nested.nested_tensor_from_jagged(values, offsets, max_seqlen=max(lengths))


def with_gradients(function, *inputs):
    leaves = [x.detach().requires_grad_() for x in inputs]
    result = function(*leaves)
    result = result.values() if result.is_nested else result
    upstream = torch.arange(result.numel()).sin().view(result.shape).bfloat16().to(result)
    return result, torch.autograd.grad(result, leaves, upstream)


@pytest.mark.parametrize(
    "dtype", [torch.float32, torch.float16, torch.int64, torch.bool], ids=name_of
)
def test_conversions(dtype):
    values, offsets = (torch.randn(2, 3, 15) * 9).to(dtype).permute(2, 1, 0), offsets_of(LENGTHS)
    for length in (0, 2, 11, 13):
        check(aten._jagged_to_padded_dense_forward, values, [offsets], [length], 1.0)
    padded = aten._jagged_to_padded_dense_forward(values, [offsets], [12])
    check(aten._padded_dense_to_jagged_forward, padded, [offsets])
    check(aten._padded_dense_to_jagged_forward, padded[..., 1, 1], [offsets.int()], 15)


def test_infinite_padding_of_integers():
    values, offsets = torch.ones(15, 1, dtype=torch.int32), offsets_of(LENGTHS)
    for padding in (-math.inf, math.inf):
        check(aten._jagged_to_padded_dense_forward, values, [offsets], [4], padding)


def test_rows_that_padding_cuts_off_get_no_gradient():
    values = torch.ones(15, 2, device="vulkan", requires_grad=True)
    nest(values).to_padded_tensor(0, (4, 2, 2)).sum().backward()
    assert values.grad[:, 0].nonzero().flatten().tolist() == [0, 1, 3, 4, 14]


@pytest.mark.parametrize("offsets", [[0, 9, 4], [-1, 2, 4], [0, 2, 2**40]])
def test_bad_offsets(offsets):
    x, offsets = torch.ones(4, 2, 8, device="vulkan"), torch.tensor(offsets, device="vulkan")
    with pytest.raises(RuntimeError, match="out of order, or does not fit 4 rows"):
        aten._jagged_to_padded_dense_forward(x, [offsets], [5]).cpu()
    with pytest.raises(RuntimeError, match="out of order, or does not fit 4 rows"):
        aten._padded_dense_to_jagged_forward(x[:2], [offsets], 4).cpu()
    heads = torch.nested.nested_tensor_from_jagged(x, offsets).transpose(1, 2)
    with pytest.raises(ValueError, match="out of order, or do not fit 4 rows"):
        F.scaled_dot_product_attention(heads, heads, heads)


def test_making_moving_and_saving():
    parts = [torch.randn(length, 4) for length in LENGTHS]
    made = torch.nested.nested_tensor(parts, layout=torch.jagged, device="vulkan")
    moved = torch.nested.nested_tensor(parts, layout=torch.jagged).to("vulkan")
    torch.save(made, file := io.BytesIO())
    loaded = torch.load(io.BytesIO(file.getvalue()), weights_only=False)
    for jagged in (made, moved, loaded):
        assert jagged.values().is_vulkan
        assert jagged.offsets().is_vulkan
        assert_same(list(jagged.unbind()), parts)
        assert_same(list(jagged.cpu().unbind()), parts)


def narrowed(x):
    starts, lengths = (torch.tensor(each, device=x.device) for each in ([1, 0, 2], [3, 5, 1]))
    return torch.nested.narrow(x.view(3, 5, -1), 1, starts, lengths, layout=torch.jagged)


OPERATORS = {
    "padded": lambda x: nest(x).to_padded_tensor(-1),
    "unbind": lambda x: torch.cat(nest(x).unbind()[::-1]),
    "narrow": lambda x: torch.cat(narrowed(x).unbind()),
    "elementwise": lambda x: F.gelu(j := nest(x)) * j + x[0],
    "broadcast": lambda x: nest(x) * x[:4, None],
    "linear": lambda x: F.linear(nest(x), x[:5], x[0, :5]),
    "batched matmul": lambda x: nest(x) @ x[:8].view(4, 8, 2),
    "layer norm": lambda x: F.layer_norm(nest(x), [8], x[0], x[1]),
    "rms norm": lambda x: F.rms_norm(nest(x), [8], x[0]),
    "softmax": lambda x: nest(x).softmax(-1),
    "chunk and cat": lambda x: torch.cat(nest(x).chunk(2, 2)[::-1], 2),
}
WITHOUT_GRADIENT = {
    "sum of features": lambda x: nest(x).sum(2),
    "ragged softmax": lambda x: nest(x).softmax(1),
    "ragged sum": lambda x: nest(x).sum(1),
    "ragged mean": lambda x: nest(x).mean(1),
    "ragged amax": lambda x: nest(x).amax(1),
    "ragged argmin": lambda x: nest(x).argmin(1),
    "holes filled": lambda x: narrowed(x).contiguous(),
}


@pytest.mark.parametrize("name", OPERATORS)
def test_operators(name):
    check(with_gradients, OPERATORS[name], torch.randn(15, 8))


@pytest.mark.parametrize("name", WITHOUT_GRADIENT)
def test_operators_without_their_gradients(name):
    check(lambda x: list(WITHOUT_GRADIENT[name](x).unbind()), torch.randn(15, 8))


def attention(query_lengths, key_lengths, **options):
    """Of rows of (head, feature). The CPU attends to one dense sequence at a time."""

    def attend(query, key, value):
        if query.is_cpu:
            sequences = query.split(query_lengths), key.split(key_lengths), value.split(key_lengths)
            results = [
                F.scaled_dot_product_attention(*(x.movedim(0, -2) for x in each), **options)
                for each in zip(*sequences, strict=True)
            ]
            return torch.cat(results, -2).movedim(-2, 0)
        jagged = nest(query, query_lengths), nest(key, key_lengths), nest(value, key_lengths)
        jagged = [x.transpose(1, -2) if x.dim() == 4 else x for x in jagged]
        result = F.scaled_dot_product_attention(*jagged, **options)
        assert result.shape[:-1] == jagged[0].shape[:-1]
        return result.values().movedim(-2, 0)

    return attend


@pytest.mark.parametrize("is_causal", [False, True])
@pytest.mark.parametrize(
    ("queries", "keys"),
    [([3, 0, 40, 11, 35], [3, 0, 40, 11, 35]), ([9, 2, 4, 0], [3, 37, 0, 5]), ([9, 4], [3, 8])],
    ids=["self", "cross", "more queries"],
)
def test_attention(queries, keys, is_causal):
    inputs = [torch.randn(sum(lengths), 2, 8) for lengths in (queries, keys, keys)]
    with pumice.profile() as log:
        check(with_gradients, attention(queries, keys, is_causal=is_causal, scale=0.3), *inputs)
    assert any("attention" in run.name or "flash" in run.name for run in log.runs)


def test_attention_of_other_shapes():
    query, key = torch.randn(15, 4, 8), torch.randn(15, 2, 8)
    check(with_gradients, attention(LENGTHS, LENGTHS, enable_gqa=True), query, key, key[..., :4])
    check(with_gradients, attention(LENGTHS, LENGTHS), query[:, 0], key[:, 0], key[:, 1])
    check(with_gradients, attention([15, 0], [0, 15]), key, key, key)


def test_attention_in_float64():
    query, key = torch.randn(13, 2, 8).double(), torch.randn(11, 2, 8).double()
    check(with_gradients, attention([9, 4], [3, 8], is_causal=True), query, key, key)


def test_attention_keeps_a_nan_to_its_sequence():
    x = torch.randn(15, 2, 8)
    x[3] = math.nan
    result = attention(LENGTHS, LENGTHS)(*[x.to("vulkan")] * 3)
    assert result.isnan().any((1, 2)).tolist() == [False] * 3 + [True] * 11 + [False]


def test_attention_skips_holes():
    x = torch.randn(15, 16)
    heads = narrowed(x.to("vulkan")).unflatten(2, (2, 8)).transpose(1, 2)
    parts = [part.view(-1, 2, 8).transpose(0, 1) for part in narrowed(x).unbind()]
    expected = [F.scaled_dot_product_attention(part, part, part) for part in parts]
    assert_same(list(F.scaled_dot_product_attention(heads, heads, heads).unbind()), expected)


def test_attention_does_not_pad_to_the_longest_sequence():
    lengths = [300] + [2] * 500
    x = torch.randn(sum(lengths), 2, 8, device="vulkan")
    torch.vulkan.reset_peak_memory_stats()
    before = torch.vulkan.memory_allocated()
    attention(lengths, lengths, is_causal=True)(x, x, x)
    assert torch.vulkan.max_memory_allocated() - before < 16 * x.nbytes


def test_attention_under_autocast():
    x = torch.randn(15, 2, 8).half().float()
    with torch.autocast("vulkan", torch.float16):
        result = attention(LENGTHS, LENGTHS)(*[x.to("vulkan")] * 3)
    assert_same(result, attention(LENGTHS, LENGTHS)(x, x, x).half(), rtol=2e-3, atol=2e-3)


def test_attention_runs_eagerly_within_a_compiled_function():
    def attend(jagged):
        heads = (jagged * 2).transpose(1, 2)
        return F.scaled_dot_product_attention(heads, heads, heads).transpose(1, 2).values() + 1

    x = torch.randn(15, 2, 8)
    expected = attention(LENGTHS, LENGTHS)(*[x * 2] * 3) + 1
    assert_same(torch.compile(attend)(nest(x.to("vulkan"))), expected)
