import pytest
import torch
import torch.nn.functional as F

from support.compare import check


@pytest.mark.parametrize("dtype", [torch.int64, torch.int32])
def test_repeat_interleave(dtype):
    repeats = torch.randint(0, 4, (2000,), dtype=dtype)[::2]
    check(torch.repeat_interleave, repeats)
    check(torch.repeat_interleave, repeats, output_size=int(repeats.sum()))
    check(torch.repeat_interleave, repeats * 0)


@pytest.mark.parametrize(("repeats", "size"), [([1, 2], 2), ([1, 2], 4), ([3, -1, 1], 3)])
def test_repeats_that_do_not_fit(repeats, size):
    with pytest.raises(RuntimeError, match=r"repeat_interleave.*does not fit"):
        torch.repeat_interleave(torch.tensor(repeats, device="vulkan"), output_size=size).cpu()


@pytest.mark.parametrize("mode", ["sum", "mean", "max"])
def test_bags_and_their_gradients(mode):
    def run(table, rows, offsets, scales):
        inputs = [x.requires_grad_() for x in (table, scales) if x is not None]
        bags = F.embedding_bag(
            rows, table, offsets, mode=mode, per_sample_weights=scales, padding_idx=3
        )
        return bags.detach(), torch.autograd.grad(bags, inputs, bags.detach())

    table = torch.randint(-9, 9, (70, 30)).float().t()
    rows, offsets = torch.randint(0, 30, (100,)), torch.tensor([0, 0, 1, 17, 17, 49, 81, 100])
    check(run, table, rows, offsets, rows.float() if mode == "sum" else None)


@pytest.mark.parametrize("offsets", [[0, 3, 2], [0, 9], [-1, 2]])
def test_bad_offsets(offsets):
    x, offsets = torch.ones(4, 2, device="vulkan"), torch.tensor(offsets, device="vulkan")
    with pytest.raises(RuntimeError, match=r"embedding_bag.*out of"):
        F.embedding_bag(torch.arange(4, device="vulkan"), x, offsets).cpu()
    with pytest.raises(RuntimeError, match=r"segment_reduce.*out of order"):
        torch.segment_reduce(x, "sum", offsets=offsets).cpu()


@pytest.mark.parametrize("reduce", ["sum", "mean", "prod", "max", "min"])
def test_segments_with_ties_zeros_and_no_elements(reduce):
    def run(x, lengths):
        y = torch.segment_reduce(x.requires_grad_(), reduce, lengths=lengths)
        return y.detach(), torch.autograd.grad(y, x, torch.ones_like(y))

    check(run, torch.randint(-2, 3, (90, 12)).float().t(), torch.tensor([3, 0, 1, 8]))


def test_histograms():
    labels = torch.randint(0, 50, (10_000,))[::2]
    check(torch.bincount, labels, minlength=60)
    check(torch.bincount, labels.byte(), labels.float())
    x = torch.cat([torch.randn(5000), torch.tensor([-2, 2, torch.nan, torch.inf])])
    check(torch.histc, x, 16, -2, 2)
    check(torch.histc, x[:5000], 7)
    with pytest.raises(RuntimeError, match="non-negative"):
        torch.bincount(labels.to("vulkan") - 1)
    with pytest.raises(RuntimeError, match="not finite"):
        torch.histc(x.to("vulkan"))


@pytest.mark.parametrize(("count", "bins"), [(0, 3), (8, 64), (40_000, 64), (100, 3000)])
def test_histc_of_integers(count, bins):
    x = torch.randint(-2, bins + 2, (count,), dtype=torch.int32)
    expected = x[(x >= 0) & (x < bins)].bincount(minlength=bins)
    assert x.vulkan().histc(bins, 0, bins - 1).tolist() == expected.tolist()


def test_histc_of_a_constant_too_large_to_widen():
    check(torch.histc, torch.full((5,), 2e7), 4)


def test_bags_must_start_at_the_first_index():
    indices = torch.arange(3, device="vulkan")
    with pytest.raises(RuntimeError, match="embedding_bag"):
        torch.embedding_bag(torch.ones(3, 2, device="vulkan"), indices, indices[1:])[0].cpu()
