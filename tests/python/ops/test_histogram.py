import math

import pytest
import torch

import pumice
from support.compare import assert_same, check, name_of

EXACT = {"rtol": 0, "atol": 0}


def histogram(*args, **kwargs):
    return tuple(torch.histogram(*args, **kwargs))


def histogramdd(*args, **kwargs):
    return tuple(torch.histogramdd(*args, **kwargs))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=name_of)
@pytest.mark.parametrize("bins", [1, 10, 255, 3000])
def test_points_on_edges_fall_as_on_the_cpu(bins, dtype):
    edges = torch.linspace(-0.3, 0.7, bins + 1, dtype=dtype)
    x = torch.cat([edges, edges.nextafter(edges + 1), edges.nextafter(edges - 1)])
    x = x[x.abs() > 1e-30]  # a device may flush denormals
    check(histogram, x, bins, range=(-0.3, 0.7), tolerance=EXACT)
    check(histogram, x, bins, tolerance=EXACT)
    check(histogram, x, edges, tolerance=EXACT)


@pytest.mark.parametrize(("bins", "kernel"), [([4, 3], "histogramdd"), ([70, 40], "bin_numbers")])
@pytest.mark.parametrize("density", [False, True])
def test_weights_and_density(bins, kernel, density):
    points, weight = torch.randn(2, 100, 90).permute(1, 2, 0), torch.rand(90, 100).T
    edges = [torch.randn(2 * count + 2).sort().values[::2] for count in bins]
    sums = {"rtol": 1e-5, "atol": 1e-5}
    with pumice.profile() as log:
        check(histogramdd, points, bins, density=density)
    assert any(kernel in run.name for run in log.runs)
    check(histogramdd, points, bins, (-1, 1, 0, 2), weight=weight, density=density, tolerance=sums)
    check(histogramdd, points, edges, weight=weight, density=density, tolerance=sums)


def test_16_bit_counts_are_rounded_once():
    x = torch.rand(5000).bfloat16()
    counts, edges = torch.histogram(x.to("vulkan"), 4, range=(0, 1))
    assert_same(counts, torch.histogram(x.float(), edges.float().cpu()).hist.bfloat16(), **EXACT)


def test_deterministic_weights_are_added_in_order():
    x, weight = torch.rand(300), torch.randn(300)
    torch.use_deterministic_algorithms(True)
    try:
        with pumice.profile() as log:
            check(histogram, x, 3, weight=weight)
    finally:
        torch.use_deterministic_algorithms(False)
    assert any("sort" in run.name for run in log.runs)


def test_odd_input():
    wild = torch.tensor([math.nan, math.inf, -math.inf, 0.5, 2, 1])
    check(histogram, wild, 2, range=(0, 2))
    check(histogram, wild, torch.tensor([-math.inf, 1, 1, math.inf]))
    check(histogram, torch.ones(0), 3, density=True)
    check(histogram, torch.tensor(2.0), 3, weight=torch.tensor(4.0))
    check(histogramdd, torch.ones(3, 0), [])
    counts, _ = torch.histogram(
        wild.to("vulkan"), torch.tensor([0, math.nan, 9, -3, 4]).to("vulkan")
    )
    assert counts.sum().item() == 3


def test_out():
    def into_strided(x):
        counts, edges = x.new_zeros(8), x.new_zeros(10)
        torch.histogram(x, 4, out=(counts[::2], edges[::2]))
        return counts, edges

    check(into_strided, torch.randn(50))


@pytest.mark.parametrize(
    ("x", "arguments", "message"),
    [
        ([math.nan, 1], {"bins": 2}, "is not finite"),
        ([1.0], {"bins": 0}, "bins must be > 0"),
        ([1.0], {"bins": 2, "range": (1, 0)}, "min should not exceed max"),
        ([1], {"bins": 2}, "not implemented for 'Long'"),
    ],
)
def test_bad_arguments(x, arguments, message):
    with pytest.raises(RuntimeError, match=message):
        torch.histogram(torch.tensor(x, device="vulkan"), **arguments)
