"""Huge tensors and long runs. `./dev scale` runs these; the first needs 20 GiB."""

import gc
import os
import resource
import sys
import time
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F

import pumice

MIB = 2**20
HUGE = 2**32 + 2**20 + 3


def host_bytes():
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    pages = Path("/proc/self/statm").read_text().split()[1]
    return int(pages) * os.sysconf("SC_PAGE_SIZE")


def usage():
    torch.vulkan.synchronize()
    gc.collect()
    return host_bytes(), torch.vulkan.memory_reserved(), pumice._C.compiled_kernels(0)


def assert_flat(warm_up, work):
    warm_up()
    before, start = usage(), time.perf_counter()
    work()
    host, device, pipelines = (new - old for old, new in zip(before, usage(), strict=True))
    print(f"\n{time.perf_counter() - start:.1f} s; host {host / MIB:+.1f} MiB,", end=" ")
    print(f"device {device / MIB:+.1f} MiB, pipelines {pipelines:+} on {before[2]}")
    assert host < 16 * MIB and device <= 0 and pipelines == 0


@pytest.fixture(autouse=True)
def empty_cache():
    torch.vulkan.empty_cache()


@pytest.mark.skipif(
    torch.vulkan.get_device_properties().kind == "software"
    or torch.vulkan.get_device_properties().total_memory < 24 * 2**30,
    reason="it needs a large GPU",
)
def test_more_than_four_billion_elements():
    places = torch.tensor([0, 2**31 - 1, 2**31, 2**32 - 1, 2**32, HUGE - 1])
    marks = torch.arange(2, 8, dtype=torch.uint8)
    host = torch.ones(HUGE, dtype=torch.uint8)
    host[places] = marks
    x = host.to("vulkan")
    assert torch.equal(x.clone().cpu(), host)

    doubled = x + x
    assert torch.equal(doubled.cpu(), host * 2)
    assert doubled.sum().item() == 2 * (HUGE + (marks - 1).sum().item())
    assert doubled.argmax().item() == HUGE - 1

    assert torch.equal(x[places].cpu(), marks)
    assert torch.equal((x > 1).nonzero().flatten().cpu(), places)
    doubled[places[:5]] = marks[:5].to("vulkan") * 10
    assert doubled.argmax().item() == 2**32

    del doubled
    rows = x[3:].view(-1, 2**16)
    assert torch.equal(rows.amax(1).cpu(), host[3:].view(-1, 2**16).amax(1))
    assert torch.equal(rows.t().contiguous()[-1].cpu(), host[3:].view(-1, 2**16)[:, -1])
    assert x.half()[-1].item() == 7


def test_positions_and_counts_beyond_32_bits():
    """An expanded tensor takes no memory, so any device can do this."""
    x = torch.arange(3.0, device="vulkan")[:, None].expand(3, 2**31)
    assert x.argmax().item() == 2**32
    assert x.var().item() == pytest.approx(2 / 3, rel=1e-3)


def test_a_hundred_thousand_live_tensors():
    def work():
        tensors = [torch.full((1 + n % 700,), n, device="vulkan") for n in range(100_000)]
        assert torch.stack([each[-1] for each in tensors]).cpu().equal(torch.arange(100_000))
        assert torch.vulkan.memory_stats()["segment.all.current"] < 1000

    assert_flat(lambda: (work(), work()), work)


def test_a_million_operators():
    def work(rounds):
        x = torch.zeros(64, device="vulkan")
        for _ in range(rounds):
            x = (-(x + 1)).abs().clone()
        assert x[0].item() == rounds

    assert_flat(lambda: work(25_000), lambda: work(250_000))


def layers(x, weight, filters):
    y = F.layer_norm(x @ weight, (64,)).softmax(1)
    return F.max_pool2d(F.conv2d(y[None, None], filters, padding=1), 2).sum()


@pytest.mark.parametrize("compiled", [False, True])
def test_a_thousand_shapes(compiled):
    """The warm-up takes every third size, and the work a thousand others."""
    run = torch.compile(layers, dynamic=True) if compiled else layers
    weight, filters = torch.randn(48, 64), torch.randn(4, 1, 3, 3)
    parameters = weight.vulkan(), filters.vulkan()
    sizes, x = range(1800, 300, -1), torch.randn(1800, 48)
    # Beforehand, because the CPU's convolution keeps something for each shape.
    expected = {rows: layers(x[:rows], weight, filters).item() for rows in sizes}

    def work(chosen):
        for rows in chosen:
            result = run(x[:rows].vulkan(), *parameters).item()
            assert result == pytest.approx(expected[rows], rel=1e-3, abs=1e-3)

    assert_flat(lambda: work(sizes[::3]), lambda: work([*sizes[1::3], *sizes[2::3]]))
