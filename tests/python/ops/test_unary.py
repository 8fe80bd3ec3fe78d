import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from support.compare import DTYPES, FLOATS, check, check_writes, name_of
from support.opinfo import check_opinfo, opinfo_cases
from support.strategies import outputs, shapes, tensors

EXACT = "abs neg sign sgn floor ceil round trunc frac bitwise_not nan_to_num"
TO_FLOAT = """reciprocal sqrt rsqrt exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan
    sinh cosh tanh asinh acosh atanh erf erfc sigmoid logit"""
DECIMALS = "round.decimals_0 round.decimals_3 round.decimals_neg_3"
SPECIAL = [0.0, -0.0, 0.5, -0.5, 1.5, 2.5, -2.5, 1e4, torch.inf, -torch.inf, torch.nan]


@opinfo_cases(EXACT.split(), (torch.float32, torch.float16, torch.int64, torch.uint8, torch.bool))
def test_opinfo_of_exact_operators(op, dtype):
    check_opinfo(op, dtype, {"rtol": 0, "atol": 0})


@opinfo_cases(TO_FLOAT.split() + DECIMALS.split(), (torch.float32, torch.bfloat16))
def test_opinfo(op, dtype):
    check_opinfo(op, dtype)


@pytest.mark.parametrize("dtype", [torch.int64, torch.int8, torch.bool], ids=name_of)
def test_integers_become_float(dtype):
    for function in (torch.sqrt, torch.exp, torch.reciprocal):
        check(function, torch.arange(-3, 9).to(dtype))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=name_of)
@pytest.mark.parametrize("name", ["abs", "neg", "floor", "ceil", "round", "trunc", "sqrt"])
def test_special_values_keep_their_sign(name, dtype):
    x = torch.tensor(SPECIAL, dtype=dtype)
    actual, expected = check(getattr(torch, name), x).cpu(), getattr(torch, name)(x)
    assert torch.equal(actual.nan_to_num().signbit(), expected.nan_to_num().signbit())


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=name_of)
@pytest.mark.parametrize("name", ["floor", "ceil", "round", "trunc", "frac"])
def test_rounding_is_exact_at_every_magnitude(name, dtype):
    powers = 2 ** torch.arange(-3, 66, dtype=dtype)[:, None]
    near = powers + torch.tensor([-0.5, 0, 0.25, 0.5, 0.75, 1.5], dtype=dtype)
    x = torch.cat([near, near.nextafter(torch.zeros_like(near))])
    check(getattr(torch, name), torch.cat([x, -x]), tolerance={"atol": 0, "rtol": 0})


@pytest.mark.parametrize("dtype", [*FLOATS, torch.float64], ids=name_of)
def test_nan_to_num_defaults_to_the_extremes_of_the_dtype(dtype):
    x = torch.tensor(SPECIAL, dtype=dtype)
    assert torch.equal(x.to("vulkan").nan_to_num().cpu(), x.nan_to_num())


@given(st.data())
def test_any_view(data):
    x = data.draw(tensors(shapes(), st.sampled_from(DTYPES[:-1])))
    check(torch.abs, x)
    check_writes(lambda out, x: torch.abs(x, out=out), data.draw(outputs(x.shape, x.dtype)), x)


def test_wrong_dtypes_are_refused():
    whole = torch.ones(3, dtype=torch.int32, device="vulkan")
    with pytest.raises(RuntimeError, match="can't be cast to the desired output type"):
        whole.exp_()
    with pytest.raises(RuntimeError, match="Negation, the `-` operator, on a bool tensor"):
        whole.bool().neg()
    with pytest.raises(NotImplementedError, match="not implemented for 'Float'"):
        whole.float().bitwise_not()


def test_what_the_device_cannot_compute_is_left_to_the_cpu(monkeypatch):
    x = torch.randn(5, dtype=torch.complex64)
    with pytest.raises(NotImplementedError, match="would run on the CPU"):
        x.to("vulkan").erf()
    monkeypatch.setenv("PUMICE_FALLBACK", "quiet")
    with pytest.raises(NotImplementedError, match="not implemented for 'ComplexFloat'"):
        x.to("vulkan").erf()
