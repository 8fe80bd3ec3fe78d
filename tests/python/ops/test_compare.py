import operator

import pytest
import torch

from support.compare import DTYPES, FLOATS, check, check_writes, name_of
from support.opinfo import check_opinfo, opinfo_cases

COMPARISONS = ["eq", "ne", "lt", "le", "gt", "ge"]
LOGICAL = ["logical_not", "logical_and", "logical_or", "logical_xor"]
PREDICATES = ["isnan", "isinf", "isfinite", "isposinf", "isneginf", "signbit"]
SPECIAL = torch.tensor([0, -0.0, 1, -1, 0.4, torch.inf, -torch.inf, torch.nan])


@opinfo_cases(COMPARISONS + LOGICAL + PREDICATES, (torch.float32,))
def test_opinfo(op, dtype):
    check_opinfo(op, dtype)


@pytest.mark.parametrize("name", COMPARISONS + LOGICAL[1:])
def test_pairs_of_special_values(name):
    check(getattr(torch, name), SPECIAL[:, None], SPECIAL)


@pytest.mark.parametrize(
    "dtype", [torch.float32, torch.float16, torch.float64, torch.int64, torch.bool], ids=name_of
)
def test_predicates(dtype):
    x = SPECIAL.to(dtype) if dtype.is_floating_point else torch.arange(-4, 4).to(dtype)
    for name in [*PREDICATES, "logical_not"]:
        check(getattr(torch, name), x)


@pytest.mark.parametrize("dtype", DTYPES, ids=name_of)
def test_every_dtype(dtype):
    a, b = torch.randint(0, 3, (2, 48)).to(dtype)
    check(torch.lt, a, b)
    check_writes(torch.Tensor.ge_, a, 1)


def test_masks_combine():
    a, b = torch.rand(2, 48) < 0.5
    check(lambda a, b: (a & b, a | b, a ^ b, ~a, a & True), a, b)


@pytest.mark.parametrize("function", [operator.gt, operator.le], ids=name_of)
def test_comparison_keeps_fraction_of_scalar(function):
    x = torch.linspace(0.2, 1, 33)
    for operand in (x, x[:1], x[0], torch.arange(-2, 3)):
        check(function, operand, 0.4)


@pytest.mark.parametrize("dtype", FLOATS, ids=name_of)
def test_scalar_is_rounded_to_the_dtype_of_the_tensor(dtype):
    assert (torch.full((1,), 0.1, dtype=dtype, device="vulkan") == 0.1).item()


@pytest.mark.parametrize("dtype", FLOATS, ids=name_of)
def test_rounding_within_a_kernel_is_kept(dtype):
    x = torch.tensor([0.1, 2049, 1e-7, 65520])
    check(lambda x: x[:, None].sum(1, dtype=dtype), x, tolerance={"atol": 0, "rtol": 0})
    whole = torch.tensor([2049, 257, 3])
    assert (whole.vulkan() == whole.to(dtype).vulkan()).all()
