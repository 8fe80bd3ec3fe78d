"""The gradients of pooling, resizing and grid_sample."""

from functools import partial

import pytest
import torch
import torch.nn.functional as F

from support.compare import check, check_writes, name_of
from support.images import check_gradients, gradients_of, has_bicubic_volumes, image

aten = torch.ops.aten
LAYOUTS = pytest.mark.parametrize("channels_last", [False, True], ids=["planar", "channels_last"])


@LAYOUTS
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=name_of)
@pytest.mark.parametrize("pool", [F.max_pool2d, F.avg_pool2d], ids=["max", "average"])
def test_pooling_of_resnet(pool, dtype, channels_last):
    x = image(2, 8, 7, 16, dtype=dtype, channels_last=channels_last)
    (gradient,) = check_gradients(lambda x: pool(x, 3, 2, 1), x)
    assert gradient.stride() == x.stride()


POOLS = {
    "stride_3": partial(F.max_pool2d, kernel_size=2, stride=3, ceil_mode=True),
    "dilated": partial(F.max_pool2d, kernel_size=(2, 3), stride=1, padding=1, dilation=(3, 2)),
    "large_max": partial(F.max_pool2d, kernel_size=(9, 13), stride=(5, 7), padding=4),
    "overhanging": partial(F.avg_pool2d, kernel_size=(3, 4), stride=2, padding=1, ceil_mode=True),
    "large_average": partial(
        F.avg_pool2d, kernel_size=(7, 9), stride=(9, 5), padding=3, count_include_pad=False
    ),
    "adaptive_average": partial(F.adaptive_avg_pool2d, output_size=(4, 7)),
    "enlarging_average": partial(F.adaptive_avg_pool2d, output_size=(25, 3)),
    "adaptive_max": partial(F.adaptive_max_pool2d, output_size=(13, 3)),
}


@LAYOUTS
@pytest.mark.parametrize("name", POOLS)
def test_pooling_windows(name, channels_last):
    check_gradients(POOLS[name], image(2, 4, 11, 20, channels_last=channels_last))


@LAYOUTS
def test_pooling_volumes(channels_last):
    x = image(2, 4, 5, 6, 7, channels_last=channels_last)
    check_gradients(lambda x: F.max_pool3d(x, 2), x)
    check_gradients(lambda x: F.avg_pool3d(x, 3, (1, 2, 2), 1, divisor_override=5), x)
    check_gradients(lambda x: F.adaptive_max_pool3d(x, (2, 4, 3)), x)


def test_pooling_takes_an_expanded_gradient():
    x = image(2, 4, 6, 8, channels_last=True)
    upstream = torch.tensor(3.0).expand(2, 4, 3, 4)
    check_gradients(lambda x: F.avg_pool2d(x, 2), x, upstream=upstream)
    check_gradients(lambda x: F.adaptive_max_pool2d(x, (3, 4)), x, upstream=upstream)


@pytest.mark.parametrize(
    "function",
    [
        partial(F.max_pool2d, kernel_size=3, stride=2, padding=1),
        partial(F.adaptive_avg_pool2d, output_size=(4, 8)),
        partial(F.interpolate, size=(4, 8), mode="nearest"),
    ],
    ids=["max", "adaptive", "nearest"],
)
def test_infinite_gradient_reaches_only_its_window(function):
    upstream = image(2, 8, 4, 8)
    upstream[0, 0, 0, 0] = upstream[1, 2, 3, 7] = upstream[1, 3, 1, 2] = torch.inf
    check_gradients(function, image(2, 8, 7, 16), upstream=upstream)


def test_gradients_write_only_their_view():
    x, grad = image(1, 2, 5, 6), image(1, 2, 2, 3)
    target = image(1, 2, 7, 13)[:, :, 1:6, 1::2]

    def pool(out, grad, x):
        aten.avg_pool2d_backward(grad, x, [2], [2], [0], False, True, None, grad_input=out)

    def resize(out, grad):
        aten.upsample_bilinear2d_backward(grad, [2, 3], x.shape, False, grad_input=out)

    check_writes(pool, target, grad, x)
    check_writes(resize, target, grad)


def test_pooling_refuses_gradients_that_do_not_fit():
    x, grad = image(2, 3, 4, 4).to("vulkan"), image(2, 3, 2, 2).to("vulkan")
    with pytest.raises(RuntimeError, match="batch and channels"):
        aten._adaptive_avg_pool2d_backward(grad[:1], x)
    with pytest.raises(RuntimeError, match="expected sizes"):
        aten.adaptive_max_pool2d_backward(grad, x, grad[:1].long())


@LAYOUTS
@pytest.mark.parametrize("mode", ["nearest", "bilinear"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=name_of)
def test_upsample_2x(mode, dtype, channels_last):
    for height, width in ((5, 12), (1, 4)):
        x = image(2, 8, height, width, dtype=dtype, channels_last=channels_last)
        check_gradients(partial(F.interpolate, scale_factor=2, mode=mode), x)


@pytest.mark.parametrize("mode", ["nearest-exact", "trilinear"])
def test_upsample_2x_volumes(mode):
    for factors in (2, (1, 2, 2)):
        check_gradients(
            partial(F.interpolate, scale_factor=factors, mode=mode), image(2, 1, 3, 5, 4)
        )


@LAYOUTS
@pytest.mark.parametrize("mode", ["nearest", "nearest-exact", "bilinear", "bicubic"])
def test_resizing(mode, channels_last):
    x = image(2, 8 if channels_last else 3, 7, 10, channels_last=channels_last)
    corners = [None] if "nearest" in mode else [False, True]
    for align_corners in corners:
        resize = partial(F.interpolate, mode=mode, align_corners=align_corners)
        for size in ((14, 20), (3, 23), (1, 1)):
            check_gradients(partial(resize, size=size), x)
        for factors in ((1.7, 0.6), (1.05, 2.03), (1.05, 1.05)):
            check_gradients(partial(resize, scale_factor=factors), x)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=name_of)
@pytest.mark.parametrize("mode", ["nearest", "nearest-exact"])
def test_nearest_gradient_picks_the_same_pixels(mode, dtype):
    for width, size in ((82, 2), (2, 82), (14, 46), (26, 22), (1000, 999), (333, 1001)):
        upstream = torch.arange(size, dtype=dtype).view(1, 1, size)
        resize = partial(F.interpolate, size=size, mode=mode)
        check_gradients(resize, image(1, 1, width, dtype=dtype), upstream=upstream)


@LAYOUTS
def test_large_enlargement_goes_axis_by_axis(channels_last):
    x = image(1, 4, 2, 1, 3, dtype=torch.float64, channels_last=channels_last)
    check_gradients(partial(F.interpolate, size=(9, 12, 20), mode="trilinear"), x)


def warp(*points, noise):
    """Pixel centres, shifted a little and then shaken."""
    centres = [(torch.arange(size) + 0.8) / size * 2 - 1 for size in points]
    grid = torch.stack(torch.meshgrid(*centres, indexing="ij")[::-1], -1).expand(2, *points, -1)
    return grid + noise * image(*grid.shape)


@pytest.mark.parametrize(
    ("mode", "padding"),
    [
        ("bilinear", "border"),
        ("bilinear", "reflection"),
        ("nearest", "zeros"),
        ("bicubic", "zeros"),
    ],
)
def test_grid_sample(mode, padding):
    x = image(
        2, 16, 5, 37, dtype=torch.float64
    )  # the grid's gradient is a difference of large sums
    for align_corners, noise in ((False, 0.0), (True, 0.1), (False, 2.0)):
        sample = partial(
            F.grid_sample, mode=mode, padding_mode=padding, align_corners=align_corners
        )
        check_gradients(sample, x, warp(5, 37, noise=noise).double())


@pytest.mark.parametrize(
    ("channels", "dtype"), [(8, torch.float16), (3, torch.float32), (6, torch.float32)], ids=name_of
)
def test_grid_sample_volumes(channels, dtype):
    sample = partial(F.grid_sample, align_corners=False)
    for noise in (0.0, 0.5):
        x, grid = image(2, channels, 3, 5, 9, dtype=dtype), warp(3, 5, 9, noise=noise).to(dtype)
        check_gradients(sample, x, grid)


@pytest.mark.skipif(not has_bicubic_volumes(), reason="this PyTorch refuses them")
@pytest.mark.parametrize(("channels", "padding"), [(16, "zeros"), (3, "reflection")])
def test_grid_sample_bicubic_volumes(channels, padding):
    sample = partial(F.grid_sample, mode="bicubic", padding_mode=padding, align_corners=False)
    x = image(2, channels, 3, 5, 9, dtype=torch.float64)
    for noise in (0.0, 2.0):
        check_gradients(sample, x, warp(3, 5, 9, noise=noise).double())


def test_grid_sample_goes_through_many_channels():
    sample = partial(F.grid_sample, align_corners=False)
    x, grid = image(2, 32, 9, 9, channels_last=True), warp(72, 64, noise=0.1)
    check_gradients(sample, x.double(), grid.double())


def test_grid_sample_makes_only_the_gradients_wanted():
    x, grid, grad = image(2, 3, 4, 5), warp(2, 2, noise=0.1), image(2, 3, 2, 2)
    for which, mask in enumerate(([True, False], [False, True])):

        def gradient(*tensors, which=which, mask=mask):
            return aten.grid_sampler_2d_backward(*tensors, 0, 0, False, mask)[which]

        check(gradient, grad, x, grid)
    on_device = [t.to("vulkan") for t in (grad, x, grid)]
    assert aten.grid_sampler_2d_backward(*on_device, 0, 0, False, [False, True])[0] is None


def test_grid_sample_gradient_skips_points_that_are_not_finite():
    grid = torch.tensor([torch.nan, 0, 0, torch.inf, -1e30, 0]).view(1, 1, 3, 2)
    tensors = [t.to("vulkan") for t in (image(1, 3, 1, 3), image(1, 3, 4, 5), grid)]
    for gradient in gradients_of(partial(F.grid_sample, align_corners=False), *tensors):
        assert not gradient.cpu().any()


def test_grid_sample_gradient_admits_to_being_nondeterministic():
    tensors = [t.to("vulkan") for t in (image(2, 3, 2, 2), image(2, 3, 4, 5), warp(2, 2, noise=0))]
    torch.use_deterministic_algorithms(True)
    try:
        with pytest.raises(RuntimeError, match="grid_sampler_2d_backward does not have a determ"):
            aten.grid_sampler_2d_backward(*tensors, 0, 0, False, [True, True])
    finally:
        torch.use_deterministic_algorithms(False)
