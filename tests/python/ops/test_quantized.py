"""Linear layers with int8 and int4 weights."""

import pytest
import torch

import pumice
from support.compare import FLOATS, assert_same, check, name_of, to_device
from support.gemm_inputs import int4_layer, whole_numbers

DTYPES = pytest.mark.parametrize("dtype", FLOATS, ids=name_of)


def linear_int4(x, pairs, groups, inner_tiles=2):
    packed = torch._convert_weight_to_int4pack(pairs, inner_tiles)
    return torch._weight_int4pack_mm(x, packed, x.shape[1] // len(groups), groups)


@DTYPES
@pytest.mark.parametrize("m", [0, 1, 3, 21])
@pytest.mark.parametrize("k", [1040, 37])
def test_int8(dtype, m, k):
    x = whole_numbers((m, k), dtype)
    weight = torch.randint(-128, 128, (27, k), dtype=torch.int8)
    scales = (2.0 ** torch.randint(-9, -5, (27,))).to(dtype)
    expected = (x.double() @ weight.double().t() * scales).to(dtype)
    assert_same(
        torch._weight_int8pack_mm(*to_device((x, weight, scales))), expected, atol=0, rtol=0
    )


@pytest.mark.parametrize("k", [48, 37])
def test_int8_with_more_rows_than_outputs(k):
    x, scales = whole_numbers((100, k), torch.float32), torch.arange(1.0, 5.0)
    weight = torch.randint(-128, 128, (4, k), dtype=torch.int8)
    # A plain layer of these sizes is transposed, and its cached config must not serve here.
    check(torch.nn.functional.linear, x, weight.float())
    actual = torch._weight_int8pack_mm(*to_device((x, weight, scales)))
    assert_same(actual, x @ weight.float().t() * scales, atol=0, rtol=0)


def test_int8_weights_are_scaled_before_they_are_rounded():
    x = whole_numbers((3, 64), torch.float16) * 64
    weight = torch.randint(-128, 128, (8, 64), dtype=torch.int8)
    check(torch._weight_int8pack_mm, x, weight, torch.full((8,), 2**-8, dtype=torch.float16))


def test_int8_takes_any_views():
    x = whole_numbers((3, 64), torch.float32, transposed=True)
    weight = torch.randint(-128, 128, (64, 9), dtype=torch.int8).t()[1:]
    scales = torch.arange(16.0)[::2]
    assert_same(
        torch._weight_int8pack_mm(*to_device((x, weight, scales))), x @ weight.float().t() * scales
    )


@DTYPES
@pytest.mark.parametrize("m", [0, 1, 3, 21])
@pytest.mark.parametrize(("group", "inner_tiles"), [(32, 2), (256, 8)])
def test_int4(dtype, m, group, inner_tiles):
    x = whole_numbers((m, 768), dtype)
    pairs, groups, weight = int4_layer(40, 768, group, dtype)
    actual = linear_int4(*to_device((x, pairs, groups)), inner_tiles)
    assert_same(actual, (x.double() @ weight.t()).to(dtype), atol=0, rtol=0)


@pytest.mark.parametrize("m", [1, 29])
def test_a_wide_int4_layer(m):
    x = whole_numbers((m, 768), torch.float16)
    pairs, groups, weight = int4_layer(4296, 768, 64, torch.float16)
    actual = linear_int4(*to_device((x, pairs, groups)))
    assert_same(actual, (x.double() @ weight.t()).half(), atol=0, rtol=0)


def test_int4_means_what_it_does_on_the_cpu():
    x, groups = torch.randn(2, 128), torch.randn(4, 16, 2)
    whole = torch.randint(16, (16, 128), dtype=torch.int32)
    packed = torch._convert_weight_to_int4pack_for_cpu(whole, 2)
    expected = torch._weight_int4pack_mm_for_cpu(x, packed, 32, groups)
    pairs = (whole[:, ::2] << 4 | whole[:, 1::2]).to(torch.uint8)
    assert_same(linear_int4(*to_device((x, pairs, groups))), expected, atol=1e-4, rtol=1e-5)


def test_packing_keeps_the_bytes_that_checkpoints_hold():
    pairs = torch.randint(256, (128, 16), dtype=torch.uint8).t()
    packed = torch._convert_weight_to_int4pack(pairs.vulkan(), 4)
    assert packed.shape == torch._convert_weight_to_int4pack(pairs.to("meta"), 4).shape
    assert torch.equal(packed.cpu().view(torch.uint8).view(16, 128), pairs)


@pytest.mark.parametrize("m", [1, 21])
def test_weights_are_never_expanded_in_memory(m):
    pairs, groups, _ = to_device(int4_layer(40, 768, 32, torch.float16))
    packed = torch._convert_weight_to_int4pack(pairs, 2)
    x = whole_numbers((m, 768), torch.float16).vulkan()
    torch._weight_int4pack_mm(x, packed, 32, groups)  # a first call may probe the matrix units
    with pumice.profile() as log:
        torch._weight_int4pack_mm(x, packed, 32, groups)
    names = {each.name for each in log.runs if each.name != "poison"}
    assert names
    assert all(name.startswith(("matmul", "sum_splits")) for name in names)


def zeros(*shape, dtype=torch.float32):
    return torch.zeros(shape, dtype=dtype, device="vulkan")


@pytest.mark.parametrize(
    ("place", "argument", "message"),
    [
        (0, lambda: zeros(64), "2 dimensions"),
        (0, lambda: zeros(1, 64, dtype=torch.int32), "float32, float16 or bfloat16, not int32"),
        (0, lambda: zeros(1, 48), "do not divide"),
        (1, lambda: zeros(8, 32, dtype=torch.uint8), "_convert_weight_to_int4pack"),
        (1, lambda: zeros(1, 4, 32, 1, dtype=torch.int32), "does not hold 8 rows of 64"),
        (2, lambda: 16, "32, 64, 128 or 256"),
        (3, lambda: zeros(8, 2, 2), r"sizes \[2, 8, 2\]"),
        (3, lambda: zeros(2, 8, 2, dtype=torch.float16), "must be float32"),
    ],
)
def test_int4_refuses(place, argument, message):
    arguments = [zeros(1, 64), zeros(1, 2, 32, 1, dtype=torch.int32), 32, zeros(2, 8, 2)]
    arguments[place] = argument()
    with pytest.raises(RuntimeError, match=message):
        torch._weight_int4pack_mm(*arguments)


def test_packing_and_int8_refuse():
    with pytest.raises(RuntimeError, match="multiples of 8 and 16, not 7 and 16"):
        torch._convert_weight_to_int4pack(zeros(7, 16, dtype=torch.uint8), 2)
    with pytest.raises(RuntimeError, match="innerKTiles"):
        torch._convert_weight_to_int4pack(zeros(8, 16, dtype=torch.uint8), 3)
    with pytest.raises(RuntimeError, match="int8, with 5 columns"):
        torch._weight_int8pack_mm(zeros(1, 5), zeros(2, 6, dtype=torch.int8), zeros(2))
    with pytest.raises(RuntimeError, match="must be 2 floats"):
        torch._weight_int8pack_mm(zeros(1, 5), zeros(2, 5, dtype=torch.int8), zeros(3))
