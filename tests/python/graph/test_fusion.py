"""What fuses, and that fusing changes no result."""

import pytest
import torch
import torch.nn.functional as F

from support.compare import assert_same
from support.graphs import check_compiled

X, Y, W = torch.randn(3, 24, 24, generator=torch.Generator().manual_seed(0))
IMAGES = torch.cat([X, Y, W, X]).view(1, 16, 12, 12).contiguous(memory_format=torch.channels_last)


def batch_norm(x, v):
    return F.batch_norm(x, v[:16], v[1:17].square(), v[2:18], v[3:19])


def with_residual(x, w, v):
    return F.relu(batch_norm(F.conv2d(x, w[:16, :16, None, None], v[4:20]), v) + x)


# Each with the number of dispatches that it takes.
CASES = {
    "a chain": (lambda x, y: torch.tanh(x * 2 + y).clamp(min=-0.5) / 3, (X, Y), 1),
    "broadcasts and casts": (lambda x, y: (x.half() + y[0].half() * 2).double(), (X, Y), 1),
    "several outputs": (lambda x, y: (s := x + y, s.sin() > 0, s.long()), (X, Y), 1),
    "views between": (lambda x, y: ((x + 1).t() * y).flatten()[None].exp(), (X, Y), 1),
    "a slice of a result": (lambda x, y: (x * 2)[:, ::2] + y[:, 12:], (X, Y), 1),
    "constants": (lambda x: torch.where(x > 0, torch.ones_like(x), x.new_zeros(())), (X,), 1),
    "into and out of a sum": (lambda x, y: (x * y).sum(1).abs().sqrt(), (X, Y), 1),
    "into softmax": (lambda x, y: (x * 0.5).masked_fill(y > 1, -1e9).softmax(-1), (X, Y), 1),
    "around layer norm": (lambda x, y: F.gelu(F.layer_norm(x + y, (24,), y[0])), (X, Y), 1),
    "after a matmul": (lambda x, y, w: F.silu(F.linear(x, w, w[0])) + y, (X, Y, W), 1),
    "a matmul kept too": (lambda x, w: (p := x @ w, p.relu()), (X, W), 1),
    "a matmul into cat": (lambda x, w: torch.cat([(x @ w).relu(), x.neg()], 1), (X, W), 2),
    "after pooling": (lambda x: F.avg_pool2d(x, 2).sigmoid().contiguous(), (IMAGES,), 1),
    # The batch norm's scale and shift are a small kernel of their own.
    "after a convolution": (with_residual, (IMAGES, W, Y[0]), 2),
}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.no_fallback
def test_dispatches(name):
    function, inputs, count = CASES[name]
    is_half = name == "broadcasts and casts"
    tolerance = {"rtol": 2e-3, "atol": 2e-3} if is_half else {"rtol": 1e-4, "atol": 1e-5}
    assert len(check_compiled(function, *inputs, **tolerance)) == count


def test_views_alone_cost_nothing():
    assert check_compiled(lambda x: x.t()[1:, None].expand(-1, 3, -1).unbind(1), X) == []


def test_dimensions_that_are_joined_and_split_again_are_not_copied():
    def split_heads(x):
        joined = x.view(24, 3, 8)[:, :, 4:].reshape(24, 6, 2).transpose(0, 1)
        return joined.view(3, 2, 24, 2)[1:, :, 2::3].softmax(-1)

    assert len(check_compiled(split_heads, X)) == 1
    check_compiled(lambda x: x.t().flatten()[5:-7].view(47, 12).exp(), X)


def test_a_reshaped_copy_of_an_input_outlives_its_change():
    def function(x):
        before = x.t().flatten()
        x.add_(1)
        return before.view(4, 6, 24) @ x

    assert_same(torch.compile(function)(X.vulkan()), function(X.clone()), atol=1e-4, rtol=1e-5)


def test_a_cast_down_and_up_still_rounds():
    check_compiled(lambda x: (x * 3).half().float() - x * 3, X, rtol=0, atol=0)


@pytest.mark.parametrize(
    "scale", [lambda x: x * 1e5, lambda x: x.sin() * 1e5, lambda x: x @ x * 999]
)
def test_a_value_that_two_kernels_see_is_the_same_in_both(scale):
    def distance_from_peak(x):
        y = scale(x)
        return y.float() - y.amax(-1, keepdim=True)

    distances = torch.compile(distance_from_peak)(X.bfloat16().vulkan())
    assert distances.amax(-1).tolist() == [0] * len(X)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: (x * x).mean(-1),
        lambda x: x.pow(2).sum(-1, dtype=torch.float32),
        lambda x: (x * x).std(-1),
        lambda x: (x * x).amax(-1) / 1000,
        lambda x: (x * x).softmax(-1),
        lambda x: F.layer_norm(x * x, (96,)),
        lambda x: (x * x)[:, :4] / 1000,
        lambda x: (x[:, :1] * 100) / (x + 999),
        lambda x: x.sum(-1, keepdim=True) * 100 / 1000,
        lambda x: (x @ x.T) / 1000,
    ],
)
def test_float16_does_not_overflow_within_a_kernel(function):
    x = torch.ones(2, 96, dtype=torch.half)
    x[:, 0] = 800
    assert len(check_compiled(function, x)) == 1


def test_a_reduction_compares_rounded_values():
    x = torch.tensor([10.0, 12.0]).half()
    assert torch.compile(lambda x: x.sigmoid().argmax())(x.vulkan()).item() == 0
    assert torch.compile(lambda x: x.sigmoid().max(0))(x.vulkan()).indices.item() == 0
    for count in (torch.any, lambda x: torch.linalg.vector_norm(x, 0)):
        assert torch.compile(lambda x, count=count: count(x * 1e-9))(x.vulkan()).item() == 0


def test_narrow_integers_wrap_between_steps():
    x = torch.arange(256, dtype=torch.uint8)
    check_compiled(lambda x: ((x * 3 + 7) // 2, ~x > 100, (x.to(torch.int8) - 100).abs()), x)


def test_int64_keeps_every_bit_beside_floats():
    big = torch.arange(24) + 2**60
    check_compiled(lambda big, x: torch.where(x.sin() > 0, big + 1, big % 7 - big), big, X)
