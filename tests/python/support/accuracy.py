"""Measures a function's error in units in the last place (ulp) of the CPU's float64 answer."""

import math

import torch

COUNT = 1 << 16


def special_values(dtype=torch.float32):
    limits = torch.finfo(dtype)
    magnitudes = [0, limits.tiny, 1e-30, 0.25, 0.5, 1, 2, 3, 2.0**24, 1e30, limits.max, math.inf]
    return torch.tensor([*magnitudes, *(-float(x) for x in magnitudes), math.nan], dtype=dtype)


def uniform(limit, dtype=torch.float32):
    return (torch.rand(COUNT, dtype=torch.float64) * 2 - 1).mul(limit).to(dtype)


def of_every_size(dtype=torch.float32):
    exponents = uniform(math.log2(torch.finfo(dtype).max) - 1.5, torch.float64) + 1
    return (uniform(1).sign() * torch.exp2(exponents)).to(dtype)


def probes(dtype=torch.float32):
    near_one = 1 + uniform(1, dtype) * torch.exp2(-uniform(24).abs())
    ranges = [uniform(limit, dtype) for limit in (1, 4, 12, 110, 1e4)]
    return torch.cat([special_values(dtype), of_every_size(dtype), near_one, *ranges])


def assert_within(bound, function, *inputs, exact=None, floor=0):
    """Special values must match exactly. Denormal results may have been flushed.

    Near the roots of some functions the error is absolute: `floor` is the smallest result whose ulp
    counts. `exact` replaces the CPU's answer.
    """
    result = function(*(x.to("vulkan") for x in inputs)).cpu()
    limits, actual = torch.finfo(result.dtype), result.double()
    exact = function(*(x.double() for x in inputs)) if exact is None else exact
    ulp = torch.exp2(exact.abs().clamp(min=floor).frexp().exponent.double() - 1) * limits.eps
    error = ((actual - exact).abs() / ulp).nan_to_num(nan=math.inf)
    error[(result == exact.to(result.dtype)) | (actual.isnan() & exact.isnan())] = 0
    error[(exact != 0) & (exact.abs() < limits.tiny) & (actual.abs() <= limits.tiny)] = 0
    if floor == 0:
        error[(exact == 0) & (actual != 0)] = math.inf
        error[(actual.signbit() != exact.signbit()) & ~exact.isnan()] = math.inf
    worst = error.argmax()
    where = [x[worst].item() for x in inputs]
    assert error[worst] <= bound, f"{actual[worst]} for {exact[worst]} at {where}"
