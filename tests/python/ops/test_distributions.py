import math

import pytest
import torch

from support.compare import assert_same, name_of, to_device
from support.statistics import assert_follows, assert_share

COUNT = 50_000


def filled(value=0.0, dtype=torch.float32):
    return torch.full((COUNT,), value, dtype=dtype, device="vulkan")


def assert_counts_follow(samples, log_probability):
    """Spreading each whole number over its step of the distribution makes the samples uniform."""
    samples = samples.cpu().double()
    assert torch.equal(samples, samples.round()) and samples.min() >= 0
    steps = log_probability(torch.arange(samples.max() + 1, dtype=torch.float64)).exp()
    at = samples.long()
    assert_follows(steps.cumsum(0)[at] - steps[at] * torch.rand(len(at)), lambda x: x)


def test_exponential():
    assert_follows(filled().exponential_(2.5), lambda x: 1 - (-2.5 * x).exp())
    assert filled(dtype=torch.float16).exponential_().cpu().min() > 0


def test_cauchy():
    assert_follows(filled().cauchy_(1, 3), lambda x: 0.5 + ((x - 1) / 3).atan() / math.pi)


def test_log_normal():
    assert_follows(filled().log_normal_(1, 2), lambda x: torch.special.ndtr((x.log() - 1) / 2))


@pytest.mark.parametrize(("probability", "dtype"), [(0.7, torch.float32), (0.001, torch.int64)])
def test_geometric(probability, dtype):
    failures = filled(dtype=dtype).geometric_(probability).cpu() - 1
    assert_counts_follow(failures, lambda k: k * math.log1p(-probability) + math.log(probability))


@pytest.mark.parametrize("rate", [0, 0.3, 9.9, 10, 47.5, 2e6])
def test_poisson(rate):
    exact = torch.distributions.Poisson(torch.tensor(rate, dtype=torch.float64))
    assert_counts_follow(torch.poisson(filled(rate)), exact.log_prob)


@pytest.mark.parametrize(
    ("trials", "probability"), [(1, 0.3), (30, 0.9), (20, 0.5), (500, 0.8), (1e9, 3e-8), (1e6, 0.4)]
)
def test_binomial(trials, probability):
    exact = torch.distributions.Binomial(trials, torch.tensor(probability, dtype=torch.float64))
    assert_counts_follow(torch.binomial(filled(trials), filled(probability)), exact.log_prob)


def test_binomial_of_certainties():
    trials, chances = to_device((torch.tensor([0.0, 7, 7]), torch.tensor([0.5, 0, 1])))
    assert torch.binomial(trials, chances).tolist() == [0, 0, 7]


@pytest.mark.parametrize("shape", [0.2, 1, 3.5, 1e5])
def test_gamma(shape):
    exact = torch.tensor(shape, dtype=torch.float64)
    assert_follows(torch._standard_gamma(filled(shape)), lambda x: torch.special.gammainc(exact, x))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=name_of)
def test_gamma_is_never_zero(dtype):
    assert torch._standard_gamma(filled(1e-3, dtype)).cpu().min() == torch.finfo(dtype).tiny


def test_float64():
    ones = filled(1, torch.float64)
    normal = torch.randn_like(ones).cpu()
    assert_follows(normal, torch.special.ndtr)
    assert (normal != normal.float()).all()
    for samples in (torch._standard_gamma(ones), ones.clone().exponential_()):
        assert_follows(samples, lambda x: 1 - (-x).exp())
    assert_counts_follow(torch.poisson(ones * 30), torch.distributions.Poisson(30.0).log_prob)


def test_dirichlet():
    shares = torch._sample_dirichlet(to_device(torch.tensor([1, 0.5, 2]).expand(COUNT, 3))).cpu()
    assert_same(shares.sum(1), torch.ones(COUNT))
    assert_follows(shares[:, 0], lambda x: 1 - (1 - x) ** 2.5)
    corners = torch._sample_dirichlet(to_device(torch.tensor([1e-4, 3e-4]).expand(COUNT, 2))).cpu()
    assert corners.min() > 0 and corners.max() < 1
    assert_share(corners[:, 0] > 0.9, 0.25)


def test_randperm():
    for count, dtype in ((0, torch.int64), (100, torch.float16), (COUNT, torch.int64)):
        order = torch.randperm(count, dtype=dtype, device="vulkan").cpu()
        assert_same(order.sort().values, torch.arange(count, dtype=dtype))
    assert_share(order[1:] > order[:-1], 0.5)
    assert_follows(order[:2000], lambda x: x / COUNT)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=name_of)
def test_multinomial_with_replacement(dtype):
    weights = torch.tensor([[0, 1], [1, 0], [0, 4], [3, 3], [0, 0]], dtype=dtype).t()
    for row, drawn in zip(weights, to_device(weights).multinomial(COUNT, True).cpu(), strict=True):
        for category, weight in enumerate(row.tolist()):
            assert_share(drawn == category, weight / row.sum().item())


def test_multinomial_without_replacement():
    drawn = to_device(torch.tensor([1.0, 0, 2, 5]).expand(COUNT, 4)).multinomial(3).cpu()
    assert (drawn.sort().values == torch.tensor([0, 2, 3])).all()
    assert_share(drawn[:, 0] == 3, 5 / 8)
    assert_share((drawn[:, 0] == 3) & (drawn[:, 1] == 0), 5 / 8 / 3)


@pytest.mark.parametrize("replacement", [False, True])
def test_a_wide_row_never_gives_a_zero_weight(replacement):
    weights = torch.rand(50_257) * (torch.rand(50_257) < 0.01)
    assert weights[to_device(weights).multinomial(300, replacement).cpu()].min() > 0


@pytest.mark.parametrize(
    ("draw", "values", "message"),
    [
        *((torch.bernoulli, [0.5, bad], r"outside \[0, 1\]") for bad in (-0.1, 1.1, math.nan)),
        (torch.poisson, [1, -1.0], "poisson: invalid Poisson rate"),
        *(
            (lambda x, each=each: x.multinomial(2, each), values, f"multinomial: {message}")
            for each in (False, True)
            for values, message in (
                ([2, -1.0], "probability tensor contains"),
                ([1, math.inf], "probability tensor contains"),
                ([1, math.nan], "probability tensor contains"),
                ([[1, 1.0], [0, 0]], "invalid multinomial distribution"),
            )
        ),
    ],
)
def test_bad_parameters_are_reported_at_the_next_synchronisation(draw, values, message):
    draw(torch.tensor(values, device="vulkan"))
    with pytest.raises(RuntimeError, match=message):
        torch.vulkan.synchronize()
    assert draw(torch.ones(2, device="vulkan")).cpu().shape == (2,)
