from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import interpolate

from support.compare import FLOATS, assert_same, check, check_writes, name_of
from support.opinfo import check_opinfo, opinfo_cases
from support.strategies import outputs, random_values, tensors

NEAREST = ("nearest", "nearest-exact")
MODES = [
    *((mode, dims) for mode in NEAREST for dims in (1, 2, 3)),
    ("linear", 1),
    ("bilinear", 2),
    ("trilinear", 3),
    ("bicubic", 2),
]
CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}


def image(*shape, dtype=torch.float32):
    return random_values(torch.Size(shape).numel(), dtype, seed=len(shape)).view(shape)


def numbered(*shape, dtype=torch.float32):
    return torch.arange(torch.Size(shape).numel(), dtype=dtype).view(shape)


def channels_last(x):
    return x.contiguous(memory_format=CHANNELS_LAST[x.dim()])


def check_resize(x, mode, **options):
    tolerance = {"rtol": 0, "atol": 0} if mode in NEAREST else None
    return check(interpolate, x, mode=mode, tolerance=tolerance, **options)


@opinfo_cases(
    [f"nn.functional.interpolate.{mode}" for mode in dict(MODES)], (torch.float32, torch.bfloat16)
)
def test_opinfo(op, dtype):
    check_opinfo(op, dtype)


@pytest.mark.parametrize(("mode", "dims"), MODES)
@given(data=st.data())
def test_resizes_any_view(mode, dims, data):
    def sides(*choices):
        return data.draw(st.tuples(*[st.sampled_from(choices)] * dims))

    shape = (data.draw(st.integers(1, 3)), data.draw(st.sampled_from([3, 8, 1])))
    dtypes = (torch.float32, torch.uint8 if mode in NEAREST else torch.float16)
    x = data.draw(tensors(shape + sides(5, 8, 2, 13), st.sampled_from(dtypes)))
    options = {} if mode in NEAREST else {"align_corners": data.draw(st.booleans())}
    if data.draw(st.booleans()):
        options["size"] = sides(7, 16, 1, 3, 26)
    else:
        options["scale_factor"] = sides(2.0, 1.7, 0.6, 3.0)
        options["recompute_scale_factor"] = data.draw(st.booleans())
    check_resize(x, mode, **options)


@given(st.data())
def test_writes_into_any_view(data):
    x = data.draw(tensors((2, 4, 3, 4), torch.float32))
    size = data.draw(st.sampled_from([(5, 8), (2, 3)]))

    def resize(out, x):
        torch.ops.aten.upsample_bilinear2d.out(x, size, False, out=out)

    check_writes(resize, data.draw(outputs((2, 4, *size), torch.float32)), x)


@pytest.mark.parametrize("dtype", [*FLOATS, torch.float64], ids=name_of)
@pytest.mark.parametrize(("mode", "dims"), [case for case in MODES if case[0] != "nearest-exact"])
def test_rows_of_whole_vectors(mode, dims, dtype):
    x = image(2, 3, *(3, 5, 12)[-dims:], dtype=dtype)
    check_resize(x, mode, scale_factor=2.0)
    check_resize(x, mode, size=(4, 11, 40)[-dims:])


@pytest.mark.parametrize("factor", [2, 4, 8])
@pytest.mark.parametrize("mode", [*NEAREST, "bilinear", "bicubic"])
def test_integer_factors(mode, factor):
    dtype = torch.uint8 if mode == "nearest-exact" else torch.float16
    for width in (1, 8 // factor, 48 // factor):
        check_resize(image(1, 2, 3, width, dtype=dtype), mode, scale_factor=(1.5, factor))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=name_of)
@pytest.mark.parametrize(("mode", "dims"), [case for case in MODES if case[1] > 1])
def test_channels_last(mode, dims, dtype):
    for channels, size in ((24, (4, 11, 13)), (24, (2, 3, 4)), (3, (4, 11, 16)), (3, (4, 11, 13))):
        x = channels_last(image(2, channels, *(3, 5, 7)[-dims:], dtype=dtype))
        result = check_resize(x, mode, size=size[-dims:])
        assert result.is_contiguous(memory_format=CHANNELS_LAST[x.dim()])


@pytest.mark.parametrize("mode", ["nearest", "bilinear", "bicubic"])
def test_tall_strips(mode):
    x = image(5, 31, 45, 32)
    for height in (90, 101, 37):
        check_resize(x, mode, size=(height, 64))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=name_of)
@pytest.mark.parametrize("mode", NEAREST)
def test_nearest_picks_the_same_pixel_as_the_cpu(mode, dtype):
    for length in (2, 6, 10, 14, 20, 26, 122):
        for size in (*range(1, 48), 74, 82, 94, 166):
            check_resize(numbered(1, 1, 1, length, dtype=dtype), mode, size=(1, size))
            # For a centre exactly between the first two pixels, the answer of the CPU's other
            # kernel depends on whether the processor fuses a multiplication and an addition.
            if mode == "nearest" or 2 * size % (2 * length) != length:
                check_resize(numbered(1, 1, length, dtype=dtype), mode, size=size)


@pytest.mark.parametrize("recompute", [False, True])
@pytest.mark.parametrize("mode", [*NEAREST, "bilinear", "bicubic"])
def test_scale_factor_differs_from_the_ratio_of_sizes(mode, recompute):
    for factors in ((1.7, 0.6), (1.1, 2.05)):
        x = image(1, 2, 9, 13)
        check_resize(x, mode, scale_factor=factors, recompute_scale_factor=recompute)


@pytest.mark.parametrize("factor", [1.1, 2.1])
@pytest.mark.parametrize("mode", NEAREST)
def test_nearest_follows_the_cpu_where_a_size_stays_or_doubles(mode, factor):
    planar = [numbered(1, c, *sides) for c in (3, 4) for sides in ((2, 9), (130, 9), (2, 3, 9))]
    for x in (numbered(1, 4, 9), *planar, *map(channels_last, planar)):
        check_resize(x, mode, scale_factor=factor)


def test_reads_permuted_input():
    for x in (image(2, 11, 14, 3), image(1, 1, 1, 5)):
        check_resize(x.permute(0, 3, 1, 2), "bilinear", size=(6, 17))


@pytest.mark.parametrize("size", [(8, 16), (7, 13), (4, 13)])
@pytest.mark.parametrize("mode", ["nearest", "bilinear", "bicubic"])
def test_nan_spreads_as_on_the_cpu(mode, size):
    x = image(1, 32, 4, 8)
    x.view(32, 32).fill_diagonal_(torch.nan)
    check_resize(x, mode, size=size)


def test_infinity_at_an_edge():
    x = image(1, 2, 3, 4)
    x[0, 0, 0, 0], x[0, 1, 1, 1] = torch.inf, -torch.inf
    check_resize(x, "bilinear", scale_factor=2.0)


def test_nearest_keeps_every_bit():
    bits = torch.arange(2**16).to(torch.int16).view(1, 1, 256, 256)
    doubled = interpolate(bits.view(torch.float16).to("vulkan"), scale_factor=2.0).cpu()
    assert_same(doubled.view(torch.int16)[..., 1::2, 1::2], bits)


def test_empty_batch():
    check_resize(image(0, 3, 4, 4), "bilinear", size=(5, 6))


def test_refuses_what_the_cpu_refuses():
    resize = partial(interpolate, size=(2, 2))
    with pytest.raises(NotImplementedError, match="not implemented for 'Int'"):
        resize(torch.ones(1, 1, 3, 3, dtype=torch.int32).to("vulkan"))
    with pytest.raises(RuntimeError, match="should be greater than 0"):
        resize(torch.ones(1, 1, 0, 3).to("vulkan"))
