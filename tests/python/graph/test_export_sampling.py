"""An exported model draws what the device draws eagerly from the same seed."""

import pytest
import torch
import torch.nn.functional as F
from torch.utils._pytree import tree_leaves

import pumice
from support.compare import assert_same
from support.graphs import Stateful, run_exported


def draw_everything(p):
    """`p` has probabilities, in rows."""
    here = {"device": p.device}
    fresh = p.clone
    return [
        torch.rand(p.shape, **here),
        torch.rand_like(p.t(), dtype=torch.float16),
        fresh().uniform_(-2, 3),
        torch.randn(3, 7, **here),
        torch.randn(3, 7, **here),
        torch.randn_like(p),
        fresh().normal_(1, 2),
        torch.normal(1.0, 2.0, (5,), **here),
        torch.normal(p, 2.0),
        torch.normal(1.0, p),
        torch.normal(p[:1], p),
        fresh().log_normal_(0, 0.5),
        fresh().cauchy_(1, 2),
        fresh().exponential_(3),
        fresh().geometric_(0.2),
        torch.randint(9, (4,), **here),
        torch.randint(-(2**40), 2**40, (4,), **here),
        torch.randint_like(p, 7),
        torch.randint_like(p, -3, 7, dtype=torch.int8),
        torch.bernoulli(p),
        torch.bernoulli(p, 0.3),
        fresh().bernoulli_(p[:, :1]),
        torch.poisson(p * 9),
        torch.binomial(torch.full_like(p, 20), p),
        torch._standard_gamma(p + 1),
        torch.randperm(p.shape[0], **here),
        torch.multinomial(p, 1),
        torch.multinomial(p, 3),
        torch.multinomial(p, 9, replacement=True),
        F.gumbel_softmax(p),
        torch.rand(2, **here),
    ]


def export(function, x, path):
    """With state, so that pumice-run takes several runs."""

    def step(model, x):
        model.runs += 1
        return function(x)

    pumice.export(Stateful(step, runs=torch.zeros(())), (x,), path)


def check_against_eager(function, path, runs, *options, seed=0):
    torch.manual_seed(seed)
    expected = [each.cpu() for x in runs for each in tree_leaves(function(x.vulkan()))]
    assert_same(run_exported(path, runs, len(expected), *options), expected, rtol=1e-5, atol=1e-6)
    return expected


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.pt2"


def test_every_distribution_in_two_runs(path):
    p = torch.rand(4, 6) * 0.9 + 0.05
    export(draw_everything, p, path)
    check_against_eager(draw_everything, path, [p, p])


def test_a_seed_and_a_draw_that_needs_no_input(path):
    def draw(x):
        return x + torch.rand(5, device=x.device)

    x = torch.zeros(5)
    export(draw, x, path)
    seed = 2**64 - 3
    first, second = check_against_eager(draw, path, [x, x], "--seed", str(seed), seed=seed)
    assert not torch.equal(first, second)


def test_draws_keep_their_order_across_stages_and_past_empty_ones(path):
    def draw(x):
        rows = x[x[:, 0] > torch.rand_like(x[:, 0])].abs()
        each = torch.randn_like(rows), rows.clamp(0, 1).bernoulli(), rows.multinomial(1)
        fresh = rows.clone
        more = fresh().exponential_(), fresh().bernoulli_(0.5), torch.randint_like(rows, 4)
        return each, more, torch.poisson(rows), torch.rand_like(rows), torch.rand_like(x)

    x = torch.rand(9, 4) + 0.1
    export(draw, x, path)
    check_against_eager(draw, path, [x, -x, x + 1])
