import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import grid_sample

from support.compare import FLOATS, HALVES, assert_same, check, name_of, to_device, whole_storage
from support.images import has_bicubic_volumes
from support.opinfo import check_opinfo, opinfo_cases
from support.strategies import tensors

PADDINGS = ("zeros", "border", "reflection")
MODES = [("bilinear", 2), ("nearest", 2), ("bicubic", 2), ("bilinear", 3), ("nearest", 3)]
if has_bicubic_volumes():
    MODES.append(("bicubic", 3))

every_mode = pytest.mark.parametrize(("mode", "dims"), MODES)
every_padding = pytest.mark.parametrize("padding", PADDINGS)


def random_grid(batch, points, reach=1.2):
    return (torch.rand(batch, *points, len(points)) * 2 - 1) * reach


def check_sample(x, grid, mode="bilinear", padding="zeros", corners=(False, True)):
    for align_corners in corners:
        check(grid_sample, x, grid, mode, padding, align_corners)


@opinfo_cases(["nn.functional.grid_sample", "grid_sampler_2d"], (torch.float32, torch.float16))
def test_opinfo(op, dtype):
    check_opinfo(op, dtype)


@every_mode
@given(data=st.data())
def test_samples_any_view_at_any_view(mode, dims, data):
    def sides(*choices):
        return data.draw(st.tuples(*[st.sampled_from(choices)] * dims))

    dtype = data.draw(st.sampled_from([torch.float32, torch.float16]))
    batch, channels = data.draw(st.integers(1, 3)), data.draw(st.sampled_from([3, 8, 1]))
    x = data.draw(tensors((batch, channels, *sides(5, 8, 1, 2)), dtype))
    grid = data.draw(tensors((batch, *sides(3, 1, 9), dims), dtype))
    whole_storage(grid).mul_(0.7)
    check_sample(x, grid, mode, data.draw(st.sampled_from(PADDINGS)))


@every_mode
@pytest.mark.parametrize("dtype", [*FLOATS, torch.float64], ids=name_of)
def test_vectors_of_channels(mode, dims, dtype):
    """A channels-last input is read in place; a planar one is packed for a dense grid."""
    x = torch.randn(2, 24, *(2, 3, 5)[-dims:]).to(dtype)
    grid = random_grid(2, (3, 11, 37)[-dims:]).to(dtype)
    for view in (x, x[..., 1:], x.movedim(1, -1).contiguous().movedim(-1, 1)):
        check_sample(view, grid, mode, corners=[False])


@pytest.mark.parametrize(
    ("batch", "points"),
    [(2, (9, 13, 70)), (1, (700, 1, 1)), (1, (1, 1, 700)), (70, (1, 2, 3)), (3, (300, 2))],
)
def test_tiles_cover_any_grid(batch, points):
    check_sample(torch.randn(batch, 7, *(4, 5, 6)[-len(points) :]), random_grid(batch, points))


@every_mode
@every_padding
def test_far_outside_the_input(mode, dims, padding):
    # Multiples of 1/16 are exact at every step, and land on mirrors and on ties between pixels.
    grid = torch.randint(-150, 150, (1, *(4, 16, 16)[-dims:], dims)) / 16
    grid[:, :2] /= 8
    check_sample(torch.randn(1, 2, *(3, 4, 7)[-dims:]), grid, mode, padding)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=name_of)
def test_nearest_breaks_ties_to_even(dtype):
    x = torch.arange(9, dtype=dtype).view(1, 1, 1, 9)
    midpoints = (torch.arange(8, dtype=dtype) + 0.5) / 4 - 1
    grid = torch.stack([midpoints, torch.zeros(8)], -1)[None, None]
    actual = grid_sample(*to_device((x, grid)), "nearest", "zeros", True)
    assert actual.flatten().tolist() == [0, 2, 2, 4, 4, 6, 6, 8]


@every_mode
@every_padding
def test_takes_no_sample_at_wild_coordinates(mode, dims, padding):
    """The CPU's kernels disagree about these points, so only the others are compared with it."""
    wild = torch.tensor([torch.nan, torch.inf, -torch.inf, 3e38, -3e38, 2.0**31, -(2.0**32), 1e12])
    x = torch.rand(1, 2, *(4, 5, 6)[-dims:]) + 1
    grid = random_grid(1, (2, dims + 1, len(wild))[-dims:], reach=0.8)
    expected = grid_sample(x, grid, mode, padding, True)
    for axis in range(dims):
        grid[..., axis, :, axis] = wild
    actual = grid_sample(*to_device((x, grid)), mode, padding, True).cpu()
    assert_same(actual[..., dims, :], expected[..., dims, :])
    at_wild = actual[..., :dims, :]
    assert ((at_wild == 0) if padding == "zeros" else (at_wild > 0) & (at_wild < 3)).all()


@every_mode
@pytest.mark.parametrize("channels", [1, 4])
@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_outside_taps_contribute_nothing(mode, dims, channels, value):
    x = torch.randn(1, channels, *(4, 5, 6)[-dims:])
    x.flatten(2)[..., [0, -1]] = value
    grid = random_grid(1, (6, 20, 20)[-dims:], reach=2)

    def sample(x, grid, align_corners):
        y = grid_sample(x, grid, mode, "zeros", align_corners)
        # A tiny cubic weight may round to 0, which makes NaN of an infinity.
        return y.where(y.isfinite(), torch.nan) if mode == "bicubic" else y

    for align_corners in (False, True):
        check(sample, x, grid, align_corners)


@pytest.mark.parametrize("dtype", HALVES, ids=name_of)
def test_halves_compute_coordinates_in_float32(dtype):
    check_sample(torch.randn(1, 2, 150, 210).to(dtype), random_grid(1, (16, 16), 1).to(dtype))


@pytest.mark.parametrize(("batch", "channels", "width"), [(0, 2, 3), (2, 0, 3), (2, 2, 0)])
def test_empty(batch, channels, width):
    check_sample(torch.randn(batch, channels, 4, 4), random_grid(batch, (3, width)))


def test_refuses_what_the_cpu_refuses():
    x, grid = to_device((torch.randn(1, 1, 2, 2, 2), random_grid(1, (2, 2, 2))))
    bicubic = ((x, grid, 2, 0), "bicubic interpolation only supports 4D input")
    for arguments, message in (
        *([] if has_bicubic_volumes() else [bicubic]),
        ((x, grid[..., :2], 0, 0), "expected grid to have size 3 in last dimension"),
        ((x, grid.half(), 0, 0), "expected scalar type Float but found Half"),
        ((x, grid.cpu(), 0, 0), "same device"),
        ((x, grid, 0, 3), "unknown padding mode"),
    ):
        with pytest.raises(RuntimeError, match=message):
            torch.grid_sampler_3d(*arguments, False)
