import pytest
import torch
import torch.nn.functional as F

from support.compare import check, check_writes, name_of

aten = torch.ops.aten
REDUCTIONS = pytest.mark.parametrize("reduction", ["none", "mean", "sum"])


def with_gradient(loss):
    def run(scores, *args, **kwargs):
        scores = scores.detach().requires_grad_()
        result = loss(scores, *args, **kwargs)
        weights = torch.arange(2, result.numel() + 2).view(result.shape).to(result)
        return result, *torch.autograd.grad(result, scores, weights)

    return run


@REDUCTIONS
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=name_of)
@pytest.mark.parametrize("power", [1, 2])
def test_one_label(power, dtype, reduction):
    scores, weights = torch.randn(70, 9).to(dtype).T, torch.rand(140).to(dtype)[::2]
    labels = torch.randint(0, 70, (18,))[::2]
    loss = with_gradient(F.multi_margin_loss)
    check(loss, scores, labels, power, 0.5, weights, reduction=reduction)


@REDUCTIONS
def test_lists_that_repeat_or_end_early(reduction):
    labels = torch.tensor([[3, 0, -1, 1], [-1, 1, 2, 3], [2, 2, 1, -1], [0, 1, 2, 3], [1, 1, 1, 1]])
    loss = with_gradient(F.multilabel_margin_loss)
    check(loss, torch.randn(4, 5).T, labels.T.contiguous().T, reduction=reduction)


def test_out():
    def one_label(out, *args):
        aten.multi_margin_loss.out(*args, reduction=0, out=out)

    def lists(out, *args):
        aten.multilabel_margin_loss.out(*args, reduction=0, out=out)

    scores, labels = torch.randn(3, 4), torch.randint(0, 4, (3, 4))
    check_writes(one_label, torch.zeros(7)[1::2], scores, labels[:, 0])
    check_writes(lists, torch.zeros(7)[1::2], scores, labels)


@pytest.mark.parametrize(
    ("loss", "labels"),
    [
        (F.multi_margin_loss, [0, 3]),
        (F.multi_margin_loss, [-1, 0]),
        (F.multilabel_margin_loss, [[0, 2**40, 1], [0, 1, 2]]),
        (F.multilabel_margin_loss, [[0, -1, -2], [0, 1, 2]]),
    ],
)
def test_a_label_out_of_range_is_reported(loss, labels):
    scores = torch.zeros(2, 3, device="vulkan")
    with pytest.raises(RuntimeError, match=r"margin_loss.*out of bounds for size 3"):
        loss(scores, torch.tensor(labels, device="vulkan")).cpu()
    assert scores.sum().item() == 0
