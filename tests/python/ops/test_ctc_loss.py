import pytest
import torch
import torch.nn.functional as F

from support.compare import check


def losses_and_gradient(log_probs, targets, steps, labels, **options):
    log_probs = log_probs.detach().requires_grad_()
    losses = F.ctc_loss(log_probs, targets, steps, labels, reduction="none", **options)
    weights = torch.arange(1, len(losses) + 1).to(losses)
    return losses, *torch.autograd.grad(losses, log_probs, weights)


def log_probs_of(steps, samples, classes, dtype=torch.float32):
    return torch.randn(samples, steps, classes, dtype=dtype).log_softmax(2).transpose(0, 1)


@pytest.mark.parametrize("blank", [0, 3])
def test_padded_and_concatenated_targets(blank):
    rows = (torch.randint(1, 4, (4, 8)) + blank) % 4
    lengths = [9, 7, 0, 8], [4, 0, 0, 3]
    check(losses_and_gradient, log_probs_of(9, 4, 4), rows[:, ::2], *lengths, blank=blank)
    check(losses_and_gradient, log_probs_of(9, 4, 4), rows.flatten()[1:15:2], *lengths, blank=blank)


def test_more_states_than_threads():
    """In float32, the rounding of so many steps would hide a mistake."""
    log_probs, targets = log_probs_of(200, 2, 9, torch.float64), torch.randint(1, 9, (2, 140))
    check(losses_and_gradient, log_probs, targets, [200, 190], [140, 127])


def test_no_labels_at_all():
    check(losses_and_gradient, log_probs_of(3, 2, 4), torch.zeros(2, 0).long(), [3, 2], [0, 0])


@pytest.mark.parametrize("zero_infinity", [False, True])
def test_a_target_that_does_not_fit(zero_infinity):
    arguments = log_probs_of(3, 3, 4), torch.tensor([[1, 1, 2]] * 3), [3, 3, 0], [3, 2, 1]
    check(losses_and_gradient, *arguments, zero_infinity=zero_infinity)


def test_lengths_as_tensors():
    def run(log_probs, *rest):
        log_probs = log_probs.detach().requires_grad_()
        losses, _ = torch.ops.aten._ctc_loss.Tensor(log_probs, *rest)
        return losses, *torch.autograd.grad(losses.sum(), log_probs)

    targets = torch.randint(1, 4, (2, 2), dtype=torch.int32)
    check(run, log_probs_of(6, 2, 4), targets, torch.tensor([6, 5]), torch.tensor([2, 1]))


@pytest.mark.parametrize("label", [-1, 4, 2**40])
def test_a_label_out_of_range_is_reported(label):
    log_probs = log_probs_of(5, 1, 4).to("vulkan")
    with pytest.raises(RuntimeError, match=f"ctc_loss.*{label} is out of bounds"):
        F.ctc_loss(log_probs, torch.tensor([[1, label]]), [5], [2], reduction="none").cpu()
    check(losses_and_gradient, log_probs.cpu(), torch.tensor([[1, 2]]), [5], [2])


@pytest.mark.parametrize(("steps", "labels"), [(6, 2), (-1, 2), (5, 3), (5, -1)])
def test_lengths_are_checked(steps, labels):
    with pytest.raises(RuntimeError, match="Expected"):
        F.ctc_loss(log_probs_of(5, 1, 4).to("vulkan"), torch.ones(1, 2).long(), [steps], [labels])
