"""Work that a GEMM does as it stores its tiles."""

import pytest
import torch
import torch.nn.functional as F

from support.compare import FLOATS, name_of, to_device
from support.graphs import assert_near, check_compiled, kernels_of


@pytest.mark.parametrize("dtype", FLOATS, ids=name_of)
@pytest.mark.parametrize(("m", "n", "k"), [(150, 136, 72), (67, 35, 16)])
def test_residuals_and_gates(m, n, k, dtype):
    def function(x, weight, gate, first, second, third):
        return (F.linear(x, weight) * gate + first) * second - third[:, :n]

    sizes = (m, k), (n, k), (n,), (m, n), (m, n), (m, n + 8)
    inputs = [torch.randn(each).to(dtype) for each in sizes]
    torch.compiler.reset()
    actual, kernels = kernels_of(torch.compile(function, fullgraph=True), *to_device(inputs))
    expected = function(*(x.double() for x in inputs))
    assert_near(actual.double(), expected, 4 * torch.finfo(dtype).eps + 1e-6)
    assert "+mul+add+mul+sub" in kernels[-1] and kernels[-1].startswith(("matmul", "sum_splits"))


@pytest.mark.parametrize("dtype", [*FLOATS, torch.int32], ids=name_of)
@pytest.mark.parametrize(("divisor", "name"), [(1.0, "mul"), (-8, "mul"), (3, "div"), (0, "div")])
def test_division_is_a_product_only_where_that_is_exact(divisor, name, dtype):
    x = (torch.randn(64) * 1000).to(dtype)
    assert check_compiled(lambda x: x / divisor, x, rtol=0, atol=0)[0].startswith(name)
