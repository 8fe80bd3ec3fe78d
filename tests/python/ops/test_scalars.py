"""0-dim tensors and Python numbers as operands."""

import operator

import pytest
import torch

import pumice
from support.compare import assert_same, check, name_of

OPERATORS = [
    operator.add,
    operator.sub,
    operator.mul,
    operator.truediv,
    operator.floordiv,
    operator.mod,
    operator.pow,
    operator.lt,
]
# Each pair promotes differently as a tensor with a 0-dim one than as two tensors.
MIXED = [
    (torch.float16, torch.float32),
    (torch.float32, torch.float64),
    (torch.int8, torch.int64),
    (torch.int64, torch.float16),
    (torch.bool, torch.int32),
]


def assert_on_device_and_same(actual, expected):
    assert actual.is_vulkan
    assert_same(actual, expected)


@pytest.mark.parametrize("place", ["vulkan", "cpu"])
@pytest.mark.parametrize("function", [*OPERATORS, torch.maximum, torch.atan2], ids=name_of)
def test_zero_dim_tensor_on_either_side(function, place):
    scalar = torch.tensor(2.5)
    for x in (torch.rand(8) + 1, torch.tensor(1.25)):
        assert_on_device_and_same(function(x.to("vulkan"), scalar.to(place)), function(x, scalar))
        assert_on_device_and_same(function(scalar.to(place), x.to("vulkan")), function(scalar, x))


@pytest.mark.parametrize("function", OPERATORS, ids=name_of)
def test_number_on_either_side(function):
    for x in (torch.rand(8) + 1, torch.arange(1, 9)):
        check(lambda x: (function(x, 3), function(3, x), function(x, 2.5), function(2.5, x)), x)


@pytest.mark.parametrize("place", ["vulkan", "cpu"])
@pytest.mark.parametrize(("dtype", "scalar_dtype"), MIXED, ids=name_of)
def test_promotion(dtype, scalar_dtype, place):
    scalar = torch.tensor(3, dtype=scalar_dtype)
    for x in (torch.arange(16).to(dtype), torch.tensor(1).to(dtype)):
        assert_on_device_and_same(x.to("vulkan") * scalar.to(place), x * scalar)
        assert_on_device_and_same(scalar.to(place) + x.to("vulkan"), scalar + x)


def test_scalar_is_not_rounded_to_16_bits():
    x = torch.full((8,), 2.0**-10, dtype=torch.float16, device="vulkan")
    for scale in (2.0**20, torch.tensor(2.0**20), torch.tensor(2.0**20, device="vulkan")):
        assert (x * scale).tolist() == [1024] * 8


def test_where_takes_several_cpu_scalars():
    mask, one, two = torch.tensor([True, False]), torch.tensor(1), torch.tensor(2.5)
    assert_on_device_and_same(torch.where(mask.to("vulkan"), one, two), torch.where(mask, one, two))
    assert_on_device_and_same(torch.where(mask[1], one, two.to("vulkan")), two)


@pytest.mark.parametrize(
    "function",
    [
        *OPERATORS,
        operator.imul,
        lambda x, scalar: scalar / x,
        lambda x, scalar: x.clamp(min=scalar),
        lambda x, scalar: x.lerp(x, scalar),
        lambda x, scalar: x.masked_fill(x > 1, scalar),
        lambda x, scalar: torch.where(x > 1, x, scalar),
    ],
    ids=name_of,
)
def test_device_scalar_is_never_read_back(function):
    x, scalar = torch.rand(8) + 0.5, torch.tensor(1.5)
    operands = x.to("vulkan"), scalar.to("vulkan")
    with pumice.profile() as log:
        result = function(*operands)
    assert log.runs
    assert not [run for run in log.runs if "transfer" in run.name]
    assert_same(result, function(x, scalar))


def test_device_scalar_does_not_mix_with_a_cpu_tensor():
    scalar = torch.tensor(2.0, device="vulkan")
    with pytest.raises(RuntimeError, match="Expected all tensors to be on the same device"):
        torch.ones(3) * scalar
    with pytest.raises(RuntimeError, match="Expected all tensors to be on the same device"):
        torch.tensor(1.0).add_(scalar)
