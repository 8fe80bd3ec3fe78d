import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import pumice
from support.compare import DTYPES, assert_same, check, name_of, to_device
from support.strategies import shapes, tensors

EXACT = {"rtol": 0, "atol": 0}
SPECIAL = [0.0, -0.0, torch.inf, -torch.inf, torch.nan, -torch.nan, 1e-40, -1e-40]
# Too many for a multiway merge.
MANY_ROWS = max(240, 3 * torch.vulkan.get_device_properties().multi_processor_count)


def awkward(shape, dtype=torch.float32):
    """Makes values with many ties, and with the extremes of the dtype."""
    if dtype == torch.bool:
        return torch.rand(shape) < 0.5
    if dtype.is_floating_point:
        pool = torch.cat([torch.tensor(SPECIAL, dtype=dtype), torch.randn(200, dtype=dtype)])
    else:
        low, high = torch.iinfo(dtype).min, torch.iinfo(dtype).max
        pool = torch.cat([torch.tensor([low, high] * 9), torch.randint(low, high, (200,))])
    return pool.to(dtype)[torch.randint(len(pool), shape)]


def stable_sort(x, dim=-1, descending=False):
    return tuple(x.sort(stable=True, dim=dim, descending=descending))


def assert_sorts(x, dim=-1, descending=False):
    values, indices = stable_sort(to_device(x), dim, descending)
    expected, positions = stable_sort(x, dim, descending)
    assert_same(indices, positions)
    assert torch.equal(*(v.cpu().flatten().view(torch.uint8) for v in (values, expected)))


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("dtype", [*DTYPES, torch.float64], ids=name_of)
def test_every_dtype_keeps_its_bits_and_its_ties(dtype, descending):
    assert_sorts(awkward((3, 700), dtype), descending=descending)


@pytest.mark.parametrize("dtype", [torch.float32, torch.int64], ids=name_of)
def test_lengths_around_tiles_and_passes(dtype):
    for length in (1, 2, 8, 9, 100, 1024, 2047, 2048, 2049, 6145, 40_001):
        x = awkward((max(2, 3000 // length), length), dtype)
        assert_sorts(x, descending=length % 2 == 0)
        assert_sorts(x.t().contiguous(), 0)


@pytest.mark.parametrize(
    ("shape", "k", "kernel"),
    [
        ((3, 64), 8, "sort_by_rank"),
        ((1, 8), 8, "sort_by_rank"),
        ((2, 9000), 9000, "merge_by_rank"),
        ((2, 9000), 3000, "merge_by_rank"),
        ((MANY_ROWS, 8200), 8200, "merge_runs"),
    ],
)
def test_each_algorithm(shape, k, kernel):
    x = awkward(shape)
    with pumice.profile() as log:
        actual = tuple(to_device(x).topk(k))
    assert_same(actual, [each[:, :k] for each in stable_sort(x, descending=True)], **EXACT)
    assert any(kernel in each.name for each in log.runs)


def test_runs_that_do_not_interleave():
    for descending in (False, True):
        assert_sorts(torch.arange(70_000.0), descending=descending)


@given(tensors(shapes(max_dims=3), torch.float32), st.integers(0, 2))
def test_any_view(x, dim):
    check(stable_sort, x, dim % max(x.dim(), 1), tolerance=EXACT)


def test_out_may_be_the_input():
    x = awkward((5000,))
    values, indices = to_device((x, torch.zeros(10_000, dtype=torch.long)[::2]))
    torch.sort(values, out=(values, indices))
    assert_same((values, indices), stable_sort(x), **EXACT)


@pytest.mark.parametrize("length", [5, 300, 2050, 50_257])
def test_topk_is_the_start_of_a_stable_sort(length):
    x = awkward((2, length))
    x[0] = torch.randn(length)
    for largest in (False, True):
        expected = stable_sort(x, descending=largest)
        for k in (0, 1, 9, 50, 512, 513, 5000):
            if k <= length:
                actual = tuple(to_device(x).topk(k, largest=largest))
                assert_same(actual, [each[:, :k] for each in expected], **EXACT)


@pytest.mark.parametrize("median", [torch.median, torch.nanmedian], ids=name_of)
def test_medians_pick_the_ties_that_the_cpu_does(median):
    x = torch.randint(9, (4, 3000)).float()
    x[1, 7::5] = torch.nan
    x[2] = torch.nan
    for rows in (x, x.t(), x[[0, 3]].long()):
        check(median, rows, tolerance=EXACT)
    check(lambda x: tuple(median(x, 1)), x[[0, 1, 3]], tolerance=EXACT)
    assert median(to_device(x), 1).values[2].isnan()


def test_kthvalue_and_mode_of_long_rows():
    x = torch.randint(50, (3000, 3))
    check(lambda x: x.kthvalue(2500, 0, keepdim=True).values, x)
    values, indices = to_device(x).mode(0)
    assert_same(values, x.mode(0).values)
    assert_same(x.gather(0, indices.cpu()[None])[0], values)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: x.topk(4), "out of range"),
        (lambda x: x.kthvalue(0), "k out of range"),
        (lambda x: x[:0].median(0), "non-zero size"),
        (lambda x: x.sort(1), "Dimension out of range"),
        (lambda x: torch.mode(x, out=(x.long(), x.long())), "dtype"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises((RuntimeError, IndexError), match=message):
        call(torch.zeros(3, device="vulkan"))


@pytest.mark.parametrize("unique", [torch.unique, torch.unique_consecutive], ids=name_of)
def test_unique(unique):
    both = {"return_inverse": True, "return_counts": True}
    check(unique, torch.randint(-3, 3, (70, 90)).t(), **both)
    # Slices that differ only in their first or last element.
    slices = torch.zeros(300, 37)
    slices[:, [0, -1]] = torch.randint(-1, 2, (300, 2)).float()
    check(unique, slices, dim=0, **both)
    check(unique, slices.t(), dim=-1, **both)


def test_each_nan_is_unique():
    x = torch.tensor([torch.nan, 1, 0.0, torch.nan, -0.0, 1], device="vulkan")
    values, counts = x.unique(return_counts=True)
    assert_same(values, torch.tensor([0, 1, torch.nan, torch.nan]))
    assert counts.tolist() == [2, 2, 1, 1]
