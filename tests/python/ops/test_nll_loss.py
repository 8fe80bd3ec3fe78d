import pytest
import torch
import torch.nn.functional as F

from support.compare import check, name_of


def loss_and_gradient(scores, labels, weight, **options):
    scores = scores.detach().requires_grad_()
    loss = F.nll_loss(scores, labels, weight, **options)
    return loss.detach(), *torch.autograd.grad(loss, scores, loss.detach())


@pytest.mark.parametrize("reduction", ["none", "sum", "mean"])
def test_strided_arguments(reduction):
    scores, labels = -torch.rand(7, 301).t(), torch.randint(0, 7, (602,))[::2]
    weight = torch.rand(14)[1::2]
    check(loss_and_gradient, scores, labels, weight, reduction=reduction, ignore_index=2)
    check(loss_and_gradient, scores[0], labels[0], weight, reduction=reduction)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=name_of)
def test_more_labels_than_threads(dtype):
    units = torch.vulkan.get_device_properties().multi_processor_count
    scores = -torch.randint(0, 4, (units, 50, 51, 3)).to(dtype).permute(0, 3, 1, 2)
    labels = torch.randint(0, 4, (units, 50, 51))
    check(F.nll_loss, scores, labels, ignore_index=3)
    check(loss_and_gradient, scores.contiguous(), labels, None, ignore_index=3, reduction="none")


def test_a_mean_of_nothing():
    scores, labels = torch.full((3, 2), -torch.inf), torch.full((3,), -100)
    check(loss_and_gradient, scores, labels, None)
    check(loss_and_gradient, scores[:0], labels[:0], None)


def test_bad_arguments():
    scores, labels = torch.ones(3, 2, device="vulkan"), torch.ones(3, device="vulkan")
    with pytest.raises(RuntimeError, match="Long"):
        F.nll_loss(scores, labels)
    with pytest.raises(RuntimeError, match="expected scalar type Float but found Half"):
        F.nll_loss(scores, labels.long(), scores[0].half())
    with pytest.raises(RuntimeError, match="all or no classes"):
        F.nll_loss(scores[..., None], labels.long()[:, None], labels)
