from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from support.compare import DTYPES, FLOATS, assert_same, check_writes, name_of, reference
from support.opinfo import check_opinfo, opinfo_cases
from support.strategies import outputs

ALL = (*DTYPES, torch.float64, torch.complex64)
EXACT = {"rtol": 0, "atol": 0}


def check_factory(factory, *args, tolerance=None, **kwargs):
    actual = factory(*args, **kwargs, device="vulkan")
    assert actual.is_vulkan
    assert_same(actual, reference(factory, args, kwargs), **(tolerance or {}))


@opinfo_cases(["zeros", "ones", "full", "eye", "scalar_tensor"], (*FLOATS, torch.bool))
def test_opinfo(op, dtype):
    for sample in op.sample_inputs("cpu", dtype):
        sample.kwargs.pop("device", None)
        check_factory(op, sample.input, *sample.args, **sample.kwargs)


@opinfo_cases(["arange", "linspace", "logspace"], (*FLOATS, torch.float64, torch.int64))
def test_opinfo_sequences(op, dtype):
    def is_defined(sample):  # a power beyond int64 has no right answer
        ends = (sample.input, *sample.args[:1])
        return op.name != "logspace" or dtype.is_floating_point or max(ends) < 15

    check_opinfo(op, dtype, keep=lambda sample: "device" in sample.kwargs and is_defined(sample))


@pytest.mark.parametrize("dtype", ALL, ids=name_of)
def test_constants(dtype):
    check_factory(torch.zeros, 3, 5, dtype=dtype)
    check_factory(torch.ones, (), dtype=dtype)
    check_factory(torch.full, (2, 0, 3), 1, dtype=dtype)
    check_factory(torch.tensor, [[1, 0], [3, 4]], dtype=dtype)
    check_factory(torch.scalar_tensor, 7, dtype=dtype)
    check_factory(torch.eye, 3, 5, dtype=dtype)


@pytest.mark.parametrize("like", ["empty_like", "zeros_like", "ones_like", "rand_like"])
def test_like_forms_keep_the_layout(like):
    model = torch.empty(2, 3, 4, 5, device="vulkan", memory_format=torch.channels_last).half()
    made = getattr(torch, like)(model)
    assert (made.device, made.dtype, made.stride()) == (model.device, model.dtype, model.stride())


@given(st.integers(-100, 100), st.integers(0, 600), st.sampled_from([1, 3, -2]), st.data())
def test_arange_of_whole_numbers(start, count, step, data):
    dtype = data.draw(st.sampled_from([torch.int16, torch.int32, torch.int64, *FLOATS]))
    check_factory(torch.arange, start, start + count * step, step, dtype=dtype, tolerance=EXACT)


def test_an_integer_arange_whose_step_truncates_to_zero():
    """Releases differ: the CPU crashes before 2.13, then refuses, and by 2.16 repeats the start."""
    arange = partial(torch.arange, 3, 5, 0.5, dtype=torch.int64)
    try:
        expected = arange() if torch.__version__ >= "2.13" else None
    except ValueError:
        expected = None
    if expected is None:
        with pytest.raises(ValueError, match="step must be nonzero"):
            arange(device="vulkan")
    else:
        assert_same(arange(device="vulkan"), expected)


def test_arange_keeps_precision():
    check_factory(torch.arange, 2**62, 2**62 + 9, 2)
    check_factory(torch.arange, -1000, 1000, 0.1)
    check_factory(
        torch.arange, 0, 1, 1e-3, dtype=torch.float64, tolerance={"rtol": 1e-15, "atol": 0}
    )


@given(st.floats(-50, 50), st.floats(-50, 50), st.sampled_from([2, 3, 10, 777]))
def test_linspace_has_exact_ends(start, end, steps):
    check_factory(torch.linspace, start, end, steps)
    ends = torch.linspace(start, end, steps, device="vulkan").cpu()[[0, -1]]
    assert_same(ends, torch.tensor([start, end]), rtol=0, atol=torch.finfo().tiny)


@pytest.mark.no_fallback
@pytest.mark.parametrize("dtype", [torch.complex64, torch.complex128], ids=name_of)
def test_complex_arange(dtype):
    assert torch.arange(1, 2, 0.5, dtype=dtype, device="vulkan").tolist() == [1, 1.5]
    if torch.__version__ >= "2.16":  # earlier releases take only real bounds
        check_factory(torch.arange, 1j, 3 - 5j, 0.5 - 1j, dtype=dtype, tolerance=EXACT)
        with pytest.raises(RuntimeError, match="needs a complex dtype"):
            torch.arange(1j, 3 - 5j, 0.5 - 1j, dtype=torch.float32, device="vulkan")


def test_complex_linspace():
    check_factory(torch.linspace, 1 + 2j, -3j, 7)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.int64], ids=name_of)
def test_whole_powers_are_exact(dtype):
    check_factory(torch.logspace, 0, 10, 11, dtype=dtype, tolerance=EXACT)


@pytest.mark.parametrize("base", [10, 2, 0.3, 1, 0, -2])
def test_logspace_of_any_base(base):
    check_factory(torch.logspace, -30, 30, 241, base, tolerance={"rtol": 1.3e-6, "atol": 0})
    tolerance = {"rtol": 1e-14, "atol": 0}
    check_factory(torch.logspace, -30, 30, 241, base, dtype=torch.float64, tolerance=tolerance)


@given(outputs(st.sampled_from([(12,), (3, 4)]), torch.float32))
def test_out_may_be_any_view(out):
    check_writes(lambda out: torch.arange(2, 14, out=out), out)
    check_writes(lambda out: torch.linspace(0, 1, 12, out=out), out)
    if out.dim() == 2:
        check_writes(lambda out: torch.eye(3, 4, out=out), out)


@pytest.mark.parametrize(
    ("factory", "args", "dtype", "message"),
    [
        (torch.arange, (0, 5, 0), None, "step must be nonzero"),
        (torch.arange, (5, 0, 1), None, "inconsistent with step sign"),
        (torch.arange, (0, torch.inf), None, "unsupported range"),
        (torch.arange, (2,), torch.bool, "not implemented for 'Bool'"),
        (torch.linspace, (0, 1, -1), None, "must be non-negative"),
        (torch.eye, (-1,), None, "n must be greater or equal to 0"),
        (torch.zeros, (2, -1), None, "negative"),
    ],
)
def test_bad_arguments(factory, args, dtype, message):
    with pytest.raises((RuntimeError, ValueError), match=message):
        factory(*args, dtype=dtype, device="vulkan")


@pytest.mark.filterwarnings("ignore:torch.range is deprecated")
def test_range_includes_its_end():
    check_factory(torch.range, 1, 4, 0.5)
    check_factory(torch.range, 9, -3, -4, dtype=torch.int64)


@pytest.mark.parametrize("periodic", [False, True])
def test_kaiser_window(periodic):
    check_factory(torch.kaiser_window, 65, periodic, 7.5)


def test_efficient_zeros_take_no_memory():
    before = torch.vulkan.memory_allocated()
    zeros = torch._efficientzerotensor((1000, 3), device="vulkan")
    assert torch.vulkan.memory_allocated() <= before
    assert torch.equal((zeros + 1).cpu(), torch.ones(1000, 3))
    assert not zeros.cpu().any()
