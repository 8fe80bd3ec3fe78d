"""Writes in place, common subexpressions, repeated heads, norms, cats and sibling layers."""

import pytest
import torch
import torch.nn.functional as F

from support.compare import assert_same, to_device
from support.graphs import check_compiled, kernels_of

X, Y, W = torch.randn(3, 24, 24, generator=torch.Generator().manual_seed(0))
PLACE = torch.tensor([5])
TOLERANCE = {"rtol": 1e-4, "atol": 1e-5}


def check_changes(function, *inputs):
    """The results and the inputs, after two calls, against the CPU. Returns the kernels' names."""
    given, expected = to_device(inputs), [each.clone() for each in inputs]
    result, kernels = kernels_of(torch.compile(function, fullgraph=True), *given)
    function(*expected)
    assert_same((result, list(given)), (function(*expected), expected), **TOLERANCE)
    return kernels


def assigning(key):
    def assign(cache, x, place):
        cache[key(place)] = x * 2

    return assign


WRITES = {
    "index_copy_": lambda cache, x, place: cache.index_copy_(2, place, x.expand(2, 12, 1, 24) * 2),
    "index_put_": assigning(lambda place: (slice(None), slice(None), place)),
    "two indices": assigning(lambda place: (place - 4, slice(None), place - 24)),
    "scatter_": lambda cache, x, place: cache.scatter_(2, place.expand(1, 1, 1, 24), x[None, None]),
    "a slice": assigning(lambda _: (slice(None), slice(None), slice(3, 4))),
    "a part of a layer": assigning(lambda place: (1, slice(2, 4), place)),
    "a reshaped cache": lambda cache, x, place: cache.view(-1, 24).index_copy_(0, place, x + 1),
}


@pytest.mark.parametrize("name", WRITES)
def test_a_write_touches_only_its_part(name):
    def write(*inputs):
        WRITES[name](*inputs)
        return inputs[0].sum(2)

    kernels = check_changes(write, (X[None] * Y[:, None]).view(2, 12, 24, 24), X[:1], PLACE)
    assert len(kernels) == 2


def test_a_write_is_in_place_though_an_eager_operator_follows():
    def function(cache, x, place):
        return cache.index_copy_(0, place, x).sum(0).cummax(0).values + 1

    assert not any("copy<" in kernel for kernel in check_changes(function, X, Y[:1], PLACE))


def test_a_cache_that_is_read_before_its_write_is_seen_unchanged():
    def function(cache, x, place):
        new = cache.index_copy(0, place, x)
        old = cache.cumsum(0)
        cache.copy_(new)
        return old

    check_changes(function, X, Y[:1], PLACE)


def test_a_source_in_the_cache_is_read_before_it_is_overwritten():
    def shift(cache, places):
        cache.copy_(cache.slice_scatter(cache[:-1], 0, 1))
        cache[places] = cache[:2].clone()

    check_changes(shift, X, torch.tensor([1, 0]))


def test_equal_work_is_done_once_but_random_work_twice():
    assert len(check_compiled(lambda x: x.cumsum(0) * x.cumsum(0), X, **TOLERANCE)) == 2
    check_compiled(
        lambda x: (x * 1.0000001, x * 1.0000002, 1 / (x * 0.0), 1 / (x * -0.0)), X, rtol=0, atol=0
    )
    first, second = torch.compile(lambda x: (F.dropout(x), F.dropout(x)))(X.vulkan())
    assert not torch.equal(first, second)


def test_copies_of_float64_need_no_arithmetic_in_it():
    kernels = check_compiled(lambda x, y: torch.cat([x, y]), X[0].double(), Y[0].double())
    assert kernels == ["copy<uint64>"] * 2


def repeat_by_expanding(x):
    return x[:, :, None].expand(-1, -1, 3, -1, -1).reshape(1, 6, 12, 24)


@pytest.mark.parametrize(
    ("repeat", "dispatches"),
    [
        (repeat_by_expanding, 1),
        (lambda x: x.repeat_interleave(3, 1), 1),
        (lambda x: x.repeat(1, 3, 1, 1), 3),
    ],
)
def test_repeated_heads_are_not_made(repeat, dispatches):
    def attend(query, key, value):
        return F.scaled_dot_product_attention(query, repeat(key), repeat(value))

    inputs = W.view(1, 4, 6, 24).transpose(1, 2), X.view(1, 2, 12, 24), Y.view(1, 2, 12, 24)
    assert len(check_compiled(attend, *inputs, **TOLERANCE)) == dispatches


def layer_norm_by_hand(x, w):
    centred = x - x.mean(-1, keepdim=True)
    return centred / (centred.square().mean(-1, keepdim=True) + 1e-5).sqrt() * w


NORMS = {
    "Llama's": lambda x, w: (
        w * (x.float() * (x.float().pow(2).mean(-1, True) + 1e-6).rsqrt()).to(x.dtype)
    ),
    "by a sum": lambda x, w: x / ((x * x).sum(-1)[..., None] / x.shape[-1] + 1e-6).sqrt() * (1 + w),
    "by a norm": lambda x, w: (
        x / (x.norm(dim=-1, keepdim=True) * x.shape[-1] ** -0.5).clamp(min=1e-8) * w
    ),
    "PyTorch's": lambda x, w: F.rms_norm(x + w, w.shape, w, 1e-6),
    "of heads": lambda x, w: F.rms_norm(x.transpose(0, 1), w.shape, w, 1e-6),
    "with its scale kept": lambda x, w: (x * (r := x.square().mean(-1, True).rsqrt()), r),
    "layer norm": layer_norm_by_hand,
}


@pytest.mark.parametrize("name", NORMS)
@pytest.mark.parametrize(("length", "dtype"), [(7, torch.float32), (4104, torch.bfloat16)])
def test_a_norm_is_one_kernel(name, length, dtype):
    x = torch.randn(3, 5, length, generator=torch.Generator().manual_seed(0)).to(dtype)
    tolerance = TOLERANCE if dtype == torch.float32 else {"rtol": 2e-2, "atol": 2e-2}
    assert len(check_compiled(NORMS[name], x, x[0, 0].clone(), **tolerance)) == 1


def test_a_statistic_of_other_rows_is_not_taken_for_a_norm():
    check_compiled(lambda x: x * (((s := x.sum(-1, True)) + 1) / s[0]), X, **TOLERANCE)
    check_compiled(
        lambda x: x / ((n := x.norm(dim=1, keepdim=True)).clamp(min=1) * n.T), X, **TOLERANCE
    )


def test_a_long_row_is_summed_before_it_is_overwritten():
    def function(row, x):
        total = row.sum(-1, keepdim=True)
        row[:, 3:5] = x[:, :2] + row[:, 3:5] + 1e4
        return x / total

    check_changes(function, torch.ones(1, 16383), torch.full((1, 16383), 1e4))


ROTATIONS = {
    "halves": lambda x: torch.cat((-x[..., 12:], x[..., :12]), -1),
    "pairs": lambda x: torch.stack((-x[..., 1::2], x[..., ::2]), -1).flatten(-2),
}


@pytest.mark.parametrize("name", ROTATIONS)
def test_rotary_embedding_and_the_cache_write_are_one_kernel(name):
    def write(cache, x, cos, sin, place):
        cache.index_copy_(1, place, x * cos + ROTATIONS[name](x) * sin)

    (kernel,) = check_changes(write, X[:4, None] * Y, W[:4, None], X[0], Y[0], PLACE)
    assert "scatter" in kernel


@pytest.mark.parametrize("rows", [1, 3])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_sibling_layers_are_one_dispatch(rows, dtype):
    def project(x, q, k, v):
        return F.linear(x, q, q[0]), F.linear(x, k).relu(), F.linear(x, v, q[1, :7])

    def gate(x, gate, up):
        return F.silu(F.linear(x, gate)) * F.linear(x, up)

    def gate_kept(x, gate, up):
        return (g := F.linear(x, gate)), g * F.linear(x, up)

    x, y, w = X[:rows].to(dtype), Y.to(dtype), W.to(dtype)
    tolerance = (
        {"rtol": 1e-4, "atol": 1e-4} if dtype == torch.float32 else {"rtol": 2e-2, "atol": 5e-2}
    )
    for function, weights in [
        (project, (y, w[:9], w[9:16])),
        (gate, (y[:21], w[:21])),
        (gate_kept, (y, w)),
    ]:
        (kernel,) = check_compiled(function, x, *weights, **tolerance)
        assert kernel.startswith("matmul_siblings")
