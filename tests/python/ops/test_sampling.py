"""What picks a language model's next token, from a row as long as a vocabulary."""

import pytest
import torch

import pumice
from support.compare import assert_same, name_of
from support.device import has_feature

WORDS = 150_000


def dispatched(function, *inputs):
    inputs = [each.vulkan() for each in inputs]
    with pumice.profile() as log:
        result = function(*inputs)
    return result, [each.name for each in log.runs if each.name != "poison"]


def logits():
    """As from a bfloat16 model, and so with many ties."""
    return torch.randn(1, WORDS).bfloat16().float()


def test_topk_takes_two_dispatches():
    x = logits()
    x[0, [7, 99_999]] = torch.nan
    result, kernels = dispatched(lambda x: tuple(x.topk(50)), x)
    expected = [each[:, :50] for each in x.sort(stable=True, descending=True)]
    assert_same(result, expected, rtol=0, atol=0)
    assert len(kernels) == 2


def test_sort_takes_three_dispatches():
    x = logits()
    x[x < 0] = -torch.inf
    result, kernels = dispatched(lambda x: tuple(x.sort()), x)
    assert_same(result, x.sort(stable=True), rtol=0, atol=0)
    assert len(kernels) == 3


@pytest.mark.parametrize("function", [torch.softmax, torch.cumsum, torch.argmax], ids=name_of)
def test_reductions_take_two_dispatches(function):
    x = logits().abs()
    result, kernels = dispatched(lambda x: function(x, -1), x)
    assert_same(result, function(x, -1), rtol=1e-4, atol=0)
    assert 1 <= len(kernels) <= 2


@pytest.mark.parametrize(
    "weights",
    [
        lambda: logits().softmax(-1),
        lambda: torch.rand(5, 300).t(),
        lambda: torch.rand(3, 1001).bfloat16(),
        lambda: torch.rand(4, 40, dtype=torch.float64),
    ],
    ids=["vocabulary", "columns", "bfloat16", "float64"],
)
def test_one_sample_takes_two_dispatches_and_is_the_first_of_several(weights):
    weights = weights()
    if weights.dtype == torch.float64 and not has_feature("float64"):
        pytest.skip("the device lacks float64")
    torch.manual_seed(1)
    one, kernels = dispatched(lambda x: x.multinomial(1), weights)
    torch.manual_seed(1)
    assert_same(one, weights.vulkan().multinomial(2)[:, :1])
    assert len(kernels) == 2


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        *((bad, "probability tensor contains") for bad in (-1, torch.inf, torch.nan)),
        (0, "sum of probabilities <= 0"),
    ],
)
def test_bad_weights_for_one_sample_are_reported(bad, message):
    weights = torch.zeros(2, 3000)
    weights[0, 5], weights[1, 2999] = 1, bad
    weights.vulkan().multinomial(1)
    with pytest.raises(RuntimeError, match=f"multinomial: .*{message}"):
        torch.vulkan.synchronize()
    weights[1, 2999] = 1e-30
    assert weights.vulkan().multinomial(1).tolist() == [[5], [2999]]
