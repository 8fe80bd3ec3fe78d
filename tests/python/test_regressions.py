"""Inputs on which other GPU back ends of PyTorch have given wrong answers."""

import io
import itertools
from functools import partial
from math import inf, nan

import pytest
import torch
import torch.nn.functional as F

from support.compare import HALVES, assert_same, check, check_writes, name_of

BOOLS = (False, True)


@pytest.mark.parametrize(("old", "new"), [(20, 11), (14, 3), (6, 9), (26, 13), (10, 35)])
def test_nearest_exact_picks_the_cpus_pixel(old, new):
    check(F.interpolate, torch.randn(2, 3, old), size=new, mode="nearest-exact")


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact", "bilinear"])
@pytest.mark.parametrize("recomputes", BOOLS)
def test_a_given_scale_is_not_the_ratio_of_the_sizes(mode, recomputes):
    image = torch.randn(1, 2, 9, 13)
    check(F.interpolate, image, None, (1.7, 0.6), mode, recompute_scale_factor=recomputes)


def test_resizing_reads_a_permuted_image():
    image = torch.randn(2, 11, 14, 3).permute(0, 3, 1, 2)
    in_both_layouts = torch.randn(1, 1, 1, 5).permute(0, 3, 1, 2)
    for source in (image, in_both_layouts):
        check(F.interpolate, source, (6, 17), mode="bilinear")
    for mode, aligns in itertools.product(("bilinear", "bicubic"), BOOLS):
        check(F.interpolate, image, (4, 5), mode=mode, antialias=True, align_corners=aligns)


def test_ceil_mode_drops_a_max_pool_window_that_starts_outside():
    pool = partial(F.max_pool2d, ceil_mode=True, return_indices=True)
    x = torch.randn(2, 2, 6, 10)
    check(pool, x, 1, 2)
    check(pool, x, 2, 3)
    x[0, 0] = -inf
    x[0, 1, 2, 3] = nan
    x[1, 0] = -1 - x[1, 0].abs()  # padding must not win as 0
    check(pool, x, 3, 2, 1)


def test_average_pool_divides_rightly_at_a_ceil_mode_edge():
    x = torch.randn(2, 2, 8, 11)
    for padding, counts_padding, divisor in itertools.product((0, 1), BOOLS, (None, 5)):
        check(F.avg_pool2d, x, (3, 4), (2, 3), padding, True, counts_padding, divisor)


def test_float16_averages_survive_a_sum_beyond_its_range():
    x = (4 + torch.rand(1, 2, 200, 200)).half()
    for size in (1, 2):
        check(F.adaptive_avg_pool2d, x, size)
    check(lambda x: (x.mean((2, 3)), x.var((2, 3)), x.sum(3)), x)


def volume_and_image(reach):
    volume, grid = torch.randn(1, 2, 4, 5, 6), torch.empty(1, 2, 3, 4, 3).uniform_(-reach, reach)
    return (volume, grid), (volume[:, :, 1], grid[:, 0, :, :, :2].clone())


@pytest.mark.parametrize("coordinate", [nan, inf, -inf])
def test_grid_sample_takes_no_sample_at_a_coordinate_that_is_not_finite(coordinate):
    for source, grid in volume_and_image(0.8):
        points = grid.view(-1, grid.shape[-1])
        for axis in range(points.shape[1]):
            points[5 * axis, axis] = coordinate
        # The CPU gives NaN or 0 at such a point.
        expected = F.grid_sample(source, grid, align_corners=True)
        expected.masked_fill_(~grid.isfinite().all(-1).unsqueeze(1), 0)
        assert_same(F.grid_sample(source.vulkan(), grid.vulkan(), align_corners=True), expected)


@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
def test_grid_sample_far_outside(padding):
    for (source, grid), aligns in itertools.product(volume_and_image(3.2), BOOLS):
        check(F.grid_sample, source, grid, padding_mode=padding, align_corners=aligns)


@pytest.mark.parametrize("dtype", HALVES, ids=name_of)
def test_16_bit_grid_sample_finds_its_coordinates_in_float32(dtype):
    image, grid = torch.randn(1, 2, 150, 210), torch.empty(1, 16, 16, 2).uniform_(-1, 1)
    check(F.grid_sample, image.to(dtype), grid.to(dtype), align_corners=False)


def test_a_comparison_keeps_the_fraction_of_its_scalar():
    x = torch.cat([torch.tensor([0.2]), torch.rand(32)])
    for view in (x, x[:1], x[0]):
        check(lambda view: (view > 0.4, view <= 0.4), view)


def test_float_times_bool_is_float():
    x, mask = torch.randn(5, 7), torch.rand(5, 7) < 0.5
    check(lambda x, mask: (x * mask, mask * x, x.half() * mask, x.clone().mul_(mask)), x, mask)


def test_beta_of_zero_ignores_an_addend_that_is_not_finite():
    addend, a, b = torch.tensor([nan, inf, -inf, nan]), torch.randn(3, 5, 7), torch.randn(3, 7, 4)
    check(torch.baddbmm, addend, a, b, beta=0, alpha=0.5)
    check(torch.addbmm, addend, a, b, beta=0)
    check(torch.addmm, addend, a[1], b[1], beta=0)


def test_matmul_writes_nothing_around_a_strided_output():
    a, b = torch.randn(9, 17), torch.randn(17, 6)
    for out in (torch.randn(9, 20)[:, 5:11], torch.randn(6, 9).t()):
        check_writes(lambda out, a, b: torch.matmul(a, b, out=out), out, a, b)


def test_matmul_reads_expanded_factors():
    row, weight = torch.randn(1, 24), torch.randn(40, 30)[3:13, 2:26]
    check(torch.matmul, torch.randn(1, 1).expand(70, 1), row)
    check(torch.matmul, row.expand(70, 24), weight.t())
    check(F.linear, torch.randn(1, 5, 24).expand(3, 5, 24), weight)


@pytest.mark.parametrize(
    ("dtype", "bits"), [(torch.int32, 27), (torch.int64, 35), (torch.int64, 58)]
)
def test_wide_integers_never_pass_through_float(dtype, bits):
    odd = torch.randint(2 ** (bits - 1), 2**bits, (12,), dtype=dtype) | 1
    odd[::2].neg_()
    check(lambda x: (x.abs(), x.max(), x.sum(), x.clamp(min=0), x == x + 1), odd)


def test_a_reduction_of_nothing_is_its_identity():
    x = torch.randn(3, 0)
    check(lambda mask: (mask.all(), mask.all(1), mask.any(), mask.any(1)), x.bool())
    check(lambda x: (x.sum(0), x.sum(1), x.prod(1), x.mean(1)), x)


def test_a_query_that_may_see_no_key_gives_zero():
    query, key, value = (torch.randn(2, 3, length, 16) for length in (5, 7, 7))
    visible = torch.rand(2, 1, 5, 7) < 0.7
    visible[0, 0, 1] = visible[1, 0, 4] = False
    for mask in (visible, torch.where(visible, 0, -inf)):
        result = check(F.scaled_dot_product_attention, query, key, value, mask)
        assert not result[0, :, 1].any()


def test_saturating_activations_give_no_nan():
    large = torch.logspace(0, 4, 41) * (1 + torch.rand(41))
    x = torch.cat([large, -large])
    for activation in (partial(F.gelu, approximate="tanh"), torch.tanh):
        check(activation, x)
        check(activation, x.half())
    check(lambda x: (F.gelu(x), x.sigmoid(), F.softplus(x)), x)


def test_pow_of_a_base_that_is_not_positive():
    base = torch.cat([torch.empty(8).uniform_(-2.5, -0.5), torch.zeros(1)])
    exponents = [0.0, 2.0, 3.0, 4.0, 5.0, -3.0, 1.5]
    check(torch.pow, base[:, None], torch.tensor(exponents))
    for exponent in exponents:
        check(torch.pow, base, exponent)


def test_convolution_with_more_filters_than_a_grid_has_workgroups():
    filters = 2**16 + 5
    x, weight, bias = torch.randn(1, 2, 4), torch.randn(filters, 2, 2), torch.randn(filters)
    check(F.conv1d, x, weight, bias)
    check(F.conv2d, x.unsqueeze(2), weight.unsqueeze(2), bias)


@pytest.mark.parametrize(
    "accumulate",
    [
        lambda out, rows, x: out.index_add_(0, rows, x),
        lambda out, rows, x: out.index_put_((rows,), x, accumulate=True),
        lambda out, rows, x: out.scatter_add_(0, rows[:, None].expand_as(x), x),
    ],
)
def test_repeated_indices_accumulate_in_a_transposed_target(accumulate):
    whole_numbers = torch.randint(-9, 10, (7, 300)).float().t()  # any order gives the same sums
    check_writes(accumulate, torch.ones(7, 5).t(), torch.randint(5, (300,)), whole_numbers)


def test_a_non_blocking_upload_outlives_its_source():
    backlog = torch.randn(256, 256, device="vulkan")
    for _ in range(8):
        backlog = (backlog @ backlog).tanh()
    expected = [torch.randn(size) for size in 4 * [1, 7, 1000, 30000]]
    uploads, reused = [], []
    for values in expected:
        uploads.append(values.clone().to("vulkan", non_blocking=True))
        reused.append(torch.full_like(values, nan))
    assert_same(torch.cat(uploads), torch.cat(expected))


def test_the_random_stream_advances_and_replays():
    def draws(seed):
        torch.manual_seed(seed)
        return torch.stack([torch.normal(0.0, 1.0, (20000,), device="vulkan") for _ in "12"]).cpu()

    first, second = both = draws(7)
    assert torch.equal(both, draws(7))
    assert (first == second).sum() < 10
    assert (first == draws(8)[0]).sum() < 10
    for statistic in (first.mean(), first.std() - 1, (first * second).mean()):
        assert statistic.abs() < 0.05


def test_a_draw_into_a_strided_view_fills_only_that():
    sheet = torch.zeros(8, 10, device="vulkan")
    sheet[:, 1::2].uniform_(1, 2)
    assert (sheet[:, 1::2] >= 1).all()
    assert not sheet[:, ::2].any()


@pytest.mark.parametrize("location", ["cpu", "vulkan"])
def test_saved_views_keep_their_offsets(location):
    def views(base):
        return [base[4, 3], base[2:5], base.t()[1::2]]

    base, file = torch.randint(1, 10**6, (6, 8)), io.BytesIO()
    torch.save(views(base.vulkan()), file)
    file.seek(0)
    assert_same(torch.load(file, map_location=location, weights_only=True), views(base))


@pytest.mark.parametrize(
    ("name", "options"), [("index_reduce", ["amax"]), ("index_add", []), ("scatter", [])]
)
def test_an_index_beyond_a_view_raises_and_spares_the_memory_after_it(name, options):
    around, value = torch.zeros(16, device="vulkan"), torch.tensor([50.0], device="vulkan")

    def write(index):
        getattr(around[:4], f"{name}_")(0, torch.tensor([index], device="vulkan"), value, *options)
        torch.vulkan.synchronize()

    write(2)
    with pytest.raises(RuntimeError, match=f"{name}.*index 9 is out of bounds"):
        write(9)
    assert around.tolist() == [0, 0, 50] + 13 * [0]


def test_extremes_propagate_nan():
    a, b = torch.randn(2, 21)
    a[4] = b[17] = nan
    check(lambda a, b: (a.maximum(b), a.minimum(b)), a, b)
    check(lambda a: (a.amax(), a.argmax(), a.relu(), a.clamp(-1, 1)), a)
