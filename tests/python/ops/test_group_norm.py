"""Group norm's forward kernels: one pass, two passes, and the general path."""

import math

import pytest
import torch
import torch.nn.functional as F

import pumice
from support.compare import assert_same, name_of, to_device
from support.graphs import check_compiled

ONE_PASS = ["group_norm_cached"]
TWO_PASSES = ["group_norm_moments", "group_norm_apply"]


def channels_last(x):
    return x.movedim(1, -1).contiguous().movedim(-1, 1)


def planar(x):
    return x


def normalise(x, groups, weight=None, bias=None):
    """The result, the mean and the inverse standard deviation."""
    sizes = (*x.shape[:2], math.prod(x.shape[2:]))
    return torch.native_group_norm(x, weight, bias, *sizes, groups, 1e-5)


def run(x, groups, *parameters):
    """The device's results, float64's, and the kernels that ran."""
    on_device = to_device((x, *parameters))
    with pumice.profile() as log:
        results = normalise(on_device[0], groups, *on_device[1:])
    exact = normalise(x.double().contiguous(), groups, *(p.double() for p in parameters))
    kernels = [each.name.partition("<")[0] for each in log.runs if each.name != "poison"]
    return results, [e.to(r.dtype) for e, r in zip(exact, results, strict=True)], kernels


@pytest.mark.parametrize(
    ("shape", "groups", "layout", "dtype", "wanted"),
    [
        ((2, 80, 3, 7), 8, channels_last, torch.float16, ONE_PASS),  # vectors that straddle groups
        ((2, 160, 41, 43), 16, channels_last, torch.float16, TWO_PASSES),
        ((1, 128, 67, 65), 32, channels_last, torch.bfloat16, TWO_PASSES),  # two groups a vector
        ((2, 21, 5, 31, 29), 7, channels_last, torch.float32, TWO_PASSES),  # no vectors
        ((3, 36, 4, 6), 6, planar, torch.float16, ONE_PASS),  # several groups a workgroup
        ((2, 30, 68, 70), 3, planar, torch.float32, TWO_PASSES),
        ((2, 6, 1, 1), 2, planar, torch.float32, ONE_PASS),
    ],
    ids=name_of,
)
def test_passes(shape, groups, layout, dtype, wanted):
    offsets = torch.randn(*shape[:2], *[1] * len(shape[2:]))
    x = layout((torch.randn(shape) + offsets).to(dtype))
    results, exact, kernels = run(x, groups, *torch.randn(2, shape[1]))
    assert_same(results, exact)
    assert kernels == wanted


@pytest.mark.parametrize("layout", [planar, channels_last], ids=name_of)
@pytest.mark.parametrize("side", [4, 104])
def test_hard_data(layout, side):
    x = torch.randn(5, 16, side, side)
    x[0] += 1e4
    x[1] = 1234.567
    x[2, :, 0, 0] = 1e4  # each group starts with an outlier
    x[3, 1, -1, -1], x[3, 5, 0, 0] = math.nan, math.inf
    (out, mean, invstd), exact, _ = run(layout(x), 4)
    assert_same(out[0], exact[0][0], rtol=0, atol=4e-3)  # the mean's last bit is 1e-3
    assert_same(invstd[0], exact[2][0], rtol=2e-4, atol=0)
    assert not out[1].any() and mean[1].eq(1234.567).all()
    assert_same((out[2:], invstd[2:]), (exact[0][2:], exact[2][2:]))
    assert out[3, :8].isnan().all()


def test_views():
    unaligned = torch.randn(2 * 16 * 64 + 1)[1:].view(2, 16, 8, 8)
    results, exact, kernels = run(unaligned, 4, *torch.randn(16, 2).t())
    assert_same(results, exact)
    assert kernels == ONE_PASS
    results, exact, kernels = run(torch.randn(2, 16, 8, 9)[..., 1:], 4)
    assert_same(results, exact)
    assert "group_norm" in kernels


@pytest.mark.parametrize(("side", "wanted"), [(4, ONE_PASS), (48, TWO_PASSES)])
def test_an_activation_fuses(side, wanted):
    x, (weight, bias) = channels_last(torch.randn(2, 80, side, side)), torch.randn(2, 80)
    kernels = check_compiled(lambda x, *rest: F.silu(F.group_norm(x, 8, *rest)), x, weight, bias)
    assert [name.partition("<")[0] for name in kernels] == [*wanted[:-1], f"{wanted[-1]}+silu"]
