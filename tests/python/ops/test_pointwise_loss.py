from functools import partial

import pytest
import torch
import torch.nn.functional as F

from support.compare import check, check_writes, name_of

LOSSES = {
    "mse": F.mse_loss,
    "smooth_l1": partial(F.smooth_l1_loss, beta=0.3),
    "huber": partial(F.huber_loss, delta=0.3),
    "binary_cross_entropy": F.binary_cross_entropy,
}


def with_gradient(loss, x, *args, **kwargs):
    x = x.detach().requires_grad_()
    value = loss(x, *args, **kwargs)
    return value.detach(), torch.autograd.grad(value, x, torch.full_like(value, 1.5))


@pytest.mark.parametrize(
    ("name", "dtype"),
    [*((name, torch.float16) for name in LOSSES), ("binary_cross_entropy", torch.float64)],
    ids=name_of,
)
def test_value_and_gradient_of_views(name, dtype):
    x, target = torch.rand(7, 12).to(dtype)[:, 1::2], torch.rand(6, 7).to(dtype).t()
    for reduction in ("none", "mean"):
        check(partial(with_gradient, LOSSES[name], reduction=reduction), x, target)


def test_float16_terms_may_exceed_its_range():
    x = torch.zeros(64, dtype=torch.float16)
    x[0] = 1000
    assert check(F.mse_loss, x, torch.zeros_like(x)).isfinite()


def test_of_nothing():
    for reduction in ("none", "mean", "sum"):
        check(partial(with_gradient, F.mse_loss, reduction=reduction), *torch.ones(2, 0, 3))


def test_out():
    x, target = torch.randn(2, 3, 4)
    huber = torch.ops.aten.huber_loss.out
    check_writes(lambda out, *args: huber(*args, 0, out=out), torch.ones(3, 8)[:, ::2], x, target)
    check(lambda out, *args: huber(*args, 1, out=out), torch.ones(0), x, target)


def test_cross_entropy_is_finite_at_certainty():
    x, target = torch.cartesian_prod(*[torch.tensor([0, 0.5, 1])] * 2).t().reshape(2, 3, 3)
    loss = partial(with_gradient, F.binary_cross_entropy, reduction="none")
    check(loss, x, target, torch.rand(3))


@pytest.mark.parametrize("bad", [-0.1, 1.1, torch.nan])
@pytest.mark.parametrize(("row", "name"), [(0, "input"), (1, "target")])
def test_cross_entropy_refuses_what_is_not_a_probability(row, name, bad):
    pair = torch.rand(2, 3000)
    pair[row, -1] = bad
    with pytest.raises(RuntimeError, match=f"all elements of {name} should be between 0 and 1"):
        F.binary_cross_entropy(*pair.to("vulkan")).item()
    check(F.binary_cross_entropy, *pair[:, :-1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: F.huber_loss(x, x, delta=0), "non-positive values for delta"),
        (lambda x: F.smooth_l1_loss(x, x, beta=-1), "negative values for beta"),
        (lambda x: F.mse_loss(x.long(), x.long()), "not implemented for 'Long'"),
        (lambda x: F.binary_cross_entropy(x, x.long()), "Found dtype Long but expected Float"),
        (lambda x: F.mse_loss(x, x.cpu()), "same device"),
    ],
)
def test_errors(call, message):
    with pytest.raises(RuntimeError, match=message):
        call(torch.ones(8, device="vulkan"))
