"""Where the engine cannot run a call that eager mode can, that call runs eagerly."""

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

from pumice._graph.compile import backend
from support.graphs import kernels_of


def steps_aside(reason):
    return pytest.warns(UserWarning, match=f"will run eagerly: .*{reason}")


@pytest.mark.parametrize(("large", "reason"), [(2_000_000, "overflows"), (2**70, "64 bits")])
def test_a_large_integer_costs_only_its_own_call_the_plan(large, reason):
    def function(x, n):
        return (x + n * n * n % 7) * 2

    compiled, x = torch.compile(function, dynamic=True), torch.arange(3)
    compiled(x.vulkan(), 3)
    with steps_aside(reason):
        for _ in range(2):
            assert compiled(x.vulkan(), large).tolist() == function(x, large).tolist()
    result, kernels = kernels_of(compiled, x.vulkan(), 5)
    assert result.tolist() == function(x, 5).tolist()
    assert len(kernels) == 1


def test_a_deep_expression():
    def function(x, n):
        for step in range(23):
            n = (3 * n + 1) % (1000 + step)
        return x + n

    with steps_aside("nested more than"):
        result = torch.compile(function, dynamic=True)(torch.arange(3).vulkan(), 5)
    assert result.tolist() == function(torch.arange(3), 5).tolist()


def test_a_view_of_more_elements_than_the_engine_takes():
    def function(x):
        return x.expand(2**20, 2**20, 2)[5, 7] + 1

    with steps_aside("elements"):
        assert torch.compile(function)(torch.ones(2).vulkan()).tolist() == [2, 2]


def test_a_call_that_is_wrong_gets_eager_modes_error():
    compiled, x = (
        torch.compile(lambda x, n: x + 12 // (n - 5), dynamic=True),
        torch.ones(2).vulkan(),
    )
    assert compiled(x, 7).tolist() == [7, 7]
    with pytest.raises(ZeroDivisionError):
        compiled(x, 5)
    assert compiled(x, 8).tolist() == [5, 5]


def test_a_chain_of_views_longer_than_pythons_stack():
    def function(x):
        for _ in range(1100):
            x = x[1:]
        return x * 2, x.lgamma()

    x = torch.ones(1102, device="vulkan")
    results, kernels = kernels_of(backend(make_fx(function)(x), [x]), x)
    assert [each.tolist() for each in results] == [[2, 2], [0, 0]]
    assert len(kernels) == 2
