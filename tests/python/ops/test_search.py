import pytest
import torch

import pumice
from support.compare import check, check_writes, to_device


@pytest.mark.parametrize("members", [0, 1, 128, 129, 5000])
def test_isin(members):
    values = torch.randint(-3000, 3000, (40, 50)).t()
    check(torch.isin, values, torch.randint(-3000, 3000, (members,)))
    tests = torch.randint(-6000, 6000, (members, 2))[:, 0] / 2
    tests[::3] = torch.nan
    check(torch.isin, values, tests, invert=True)


def test_isin_of_numbers():
    x = torch.tensor([2**60, 2**60 + 1, 3])
    check(torch.isin, x, 2**60)
    check(torch.isin, 2**60 + 2, x)
    check(torch.isin, 3.0, x, invert=True)


def test_a_small_isin_is_one_dispatch():
    tokens, ends = to_device((torch.tensor([5, 2]), torch.tensor([2, 7])))
    torch.vulkan.synchronize()
    with pumice.profile() as log:
        torch.isin(tokens, ends)
    assert sum(run.name != "poison" for run in log.runs) == 1


@pytest.mark.filterwarnings("ignore:.*is non-contiguous")  # on the CPU
@pytest.mark.parametrize("right", [False, True])
def test_searchsorted(right):
    rows = torch.randint(300, (1000, 2, 3)).float().permute(1, 2, 0)
    values = torch.randint(-5, 305, (2, 3, 200))[..., ::2]
    ordered, sorter = rows.sort()
    check(torch.searchsorted, ordered, values, right=right)
    check(torch.searchsorted, rows, values, right=right, sorter=sorter, out_int32=True)
    special = torch.tensor([torch.nan, torch.inf, -torch.inf, -0.0])
    check(torch.bucketize, special, ordered[0, 0], right=right)
    check(torch.bucketize, 7.5, ordered[0, 0].long(), right=right)
    check_writes(
        lambda out, *args: torch.searchsorted(*args, right=right, out=out),
        torch.zeros(2, 3, 300, dtype=torch.long)[..., 1::3],
        ordered,
        values,
    )


def test_a_bad_sorter_is_refused():
    x = torch.zeros(3, device="vulkan")
    with pytest.raises(RuntimeError, match="sorter index out of range"):
        torch.searchsorted(x, x, sorter=torch.tensor([0, 1, 3], device="vulkan"))
