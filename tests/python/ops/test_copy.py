import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from support.compare import (
    DTYPES,
    FLOATS,
    assert_same,
    check_writes,
    name_of,
    to_device,
    whole_storage,
)
from support.opinfo import check_opinfo, opinfo_cases
from support.strategies import outputs, random_values, shapes, tensors

FLOAT8S = (
    torch.float8_e4m3fn,
    torch.float8_e4m3fnuz,
    torch.float8_e5m2,
    torch.float8_e5m2fnuz,
    torch.float8_e8m0fnu,
)
WIDE_UNSIGNED = (torch.uint16, torch.uint32, torch.uint64)
COMPLEX = (torch.complex32, torch.complex64, torch.complex128)
ALL = (*DTYPES, torch.float64, *WIDE_UNSIGNED, *COMPLEX, *FLOAT8S)

pytestmark = pytest.mark.filterwarnings("ignore:Casting complex", "ignore:ComplexHalf")


def assert_same_values(actual, expected):
    assert actual.dtype == expected.dtype
    wide = torch.complex128 if expected.is_complex() else torch.float64
    torch.testing.assert_close(
        actual.cpu().to(wide), expected.to(wide), rtol=0, atol=0, equal_nan=True
    )


@pytest.mark.parametrize("source", ALL, ids=name_of)
def test_casts_between_all_dtypes(source):
    values = torch.tensor([0, 1, 2, 0.5, 3.75, 7, 100, 12.5, 1.5, 64, 9, 31, 2.5, 5, 6, 11, 13]).to(
        source
    )
    for target in ALL:
        assert_same_values(values.to("vulkan").to(target), values.to(target))


@pytest.mark.parametrize("dtype", [*FLOATS, torch.float64], ids=name_of)
def test_denormals_are_true(dtype):
    denormal = torch.finfo(dtype).smallest_normal / 4
    values = torch.tensor([denormal, -denormal, 0.0, -0.0, torch.nan], dtype=dtype)
    assert values.vulkan().bool().tolist() == [True, True, False, False, True]


def test_float32_denormals_pass_to_and_from_float64():
    steps = torch.tensor([0, 0.25, 0.5, 0.75, 1, 1.5, 2.5, 77, 2**23 - 1, 2**23, 2**23 + 1, 2**40])
    steps = torch.cat([steps.double(), steps.double() + 0.5])
    wide = torch.cat([steps, -steps]) * 2.0**-149
    for x, target, bits in (
        (wide, torch.float32, torch.int32),
        (wide.float(), torch.float64, torch.int64),
    ):
        assert torch.equal(x.vulkan().to(target).cpu().view(bits), x.to(target).view(bits))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, *FLOAT8S], ids=name_of)
def test_every_value_widens_and_every_midpoint_rounds_to_even(dtype):
    bits = {1: torch.uint8, 2: torch.int16}[dtype.itemsize]
    every = torch.arange(256**dtype.itemsize).to(bits).view(dtype)
    assert_same_values(every.to("vulkan").float(), every.float())

    exact = every.float()[every.float().isfinite()].sort().values
    middle = exact[:-1] / 2 + exact[1:] / 2
    near = [middle.nextafter(torch.tensor(side)) for side in (-torch.inf, torch.inf)]
    probes = torch.cat([exact, middle, *near, torch.tensor([torch.nan, -0.0])])
    if dtype != torch.float8_e4m3fn:  # whose overflow differs between PyTorch versions
        probes = torch.cat([probes, torch.tensor([torch.inf, -torch.inf, 65520, 1e30, -3.4e38])])
    if dtype == torch.float8_e8m0fnu:  # as does its rounding here, which the next test pins
        probes = probes[~((probes > 2**-127) & (probes < 1.5 * 2**-127))]
    assert_same_values(probes.to("vulkan").to(dtype), probes.to(dtype))


def test_the_smallest_bare_exponents_round_to_the_nearest():
    values = torch.tensor([0, 1, 1.01, 1.49, 1.5, 2], dtype=torch.float64).mul(2**-127).float()
    rounded = values.to("vulkan").to(torch.float8_e8m0fnu).cpu()
    assert rounded.view(torch.uint8).tolist() == [0, 0, 0, 0, 1, 1]


def test_wide_integers_keep_every_bit():
    values = torch.tensor([2**62 + 1, -(2**53) - 1, 2**31, -1, 255, 256])
    for target in (torch.int32, torch.int16, torch.int8, torch.uint8, torch.bool, torch.float32):
        assert torch.equal(values.to("vulkan").to(target).cpu(), values.to(target))
    assert torch.equal(values.to("vulkan")[::2].clone().cpu(), values[::2])


@given(st.data())
def test_copies_between_any_views(data):
    shape = data.draw(shapes())
    source = data.draw(
        tensors(shape[data.draw(st.integers(0, len(shape))) :], st.sampled_from(DTYPES))
    )
    target = data.draw(outputs(shape, st.sampled_from([source.dtype, torch.float32, torch.bool])))
    check_writes(torch.Tensor.copy_, target, source)


@given(st.data())
def test_transfers_between_any_views(data):
    shape = data.draw(shapes())
    source = data.draw(tensors(shape, st.sampled_from(DTYPES)))
    target = data.draw(outputs(shape, st.sampled_from([source.dtype, torch.float32])))
    uploaded = to_device(target).copy_(source)
    downloaded = torch.empty_like(target).copy_(to_device(source))
    target.copy_(source)
    assert_same(whole_storage(uploaded), whole_storage(target))
    assert_same(downloaded, target)


@given(st.data(), st.sampled_from([0, 1, 3.5, 100, True]))
def test_fills_any_view(data, value):
    target = data.draw(
        outputs(shapes(), st.sampled_from([*DTYPES, torch.float64, torch.complex64]))
    )
    check_writes(torch.Tensor.fill_, target, value)
    check_writes(torch.Tensor.fill_, target, torch.tensor(value))
    check_writes(torch.Tensor.zero_, target)


def test_fill_refuses_a_value_out_of_range():
    with pytest.raises(RuntimeError, match="without overflow"):
        torch.empty(3, dtype=torch.int8, device="vulkan").fill_(300)


@pytest.mark.parametrize("conj", [False, True])
@pytest.mark.parametrize("neg", [False, True])
def test_conjugate_and_negative_bits(conj, neg):
    def view(z):
        z = z.conj() if conj else z
        return torch._neg_view(z) if neg else z

    z = random_values(10, torch.complex64, 0)
    on_device = z.to("vulkan")
    assert_same(view(on_device).cpu(), view(z))
    assert_same(view(on_device)[::2].cpu(), view(z)[::2])
    assert_same(view(on_device).clone(), view(z))
    assert_same(view(z).to("vulkan"), view(z))


def test_overlapping_copy_is_refused():
    x = torch.zeros(8, device="vulkan")
    with pytest.raises(RuntimeError, match="refer to a single memory location"):
        x[1:].copy_(x[:-1])


@opinfo_cases(["clone", "contiguous", "fill", "zero_", "zeros_like", "ones_like", "full_like"])
def test_opinfo(op, dtype):
    check_opinfo(op, dtype)
