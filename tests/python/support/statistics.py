"""Tests of random samples, strict enough to find a wrong distribution and not to fail by chance."""

import math

import torch


def assert_follows(samples, cdf):
    """Kolmogorov and Smirnov's test, at a level of one in a million."""
    ordered = samples.cpu().double().flatten().sort().values
    count = len(ordered)
    gap = (cdf(ordered) - (torch.arange(count) + 0.5) / count).abs().max()
    assert gap < 2.7 / math.sqrt(count)


def assert_share(flags, probability):
    """Within five standard errors."""
    error = math.sqrt(probability * (1 - probability) / flags.numel())
    assert abs(flags.cpu().double().mean() - probability) <= 5 * error
