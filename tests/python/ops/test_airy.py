"""PyTorch's own Airy function is off by 3e-6 near -2, even in float64. mpmath is the reference."""

import mpmath
import pytest
import torch

from support.accuracy import special_values
from support.compare import check, name_of


@pytest.mark.no_fallback
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=name_of)
def test_error(dtype):
    x = torch.linspace(-30, 20, 401, dtype=dtype)
    exact = torch.tensor([float(mpmath.airyai(each)) for each in x.tolist()], dtype=torch.float64)
    error = (torch.special.airy_ai(x.to("vulkan")).cpu() - exact).abs()
    # The phase, or the exponent, is rounded. Where the function oscillates, the error is absolute.
    scale = torch.where(x < 0, 0.5, exact) * (1 + x.abs() ** 1.5)
    assert (error / scale).max() < 8 * torch.finfo(dtype).eps


def test_special_values():
    x = special_values()
    check(torch.special.airy_ai, x[~((x < -100) & x.isfinite())])
