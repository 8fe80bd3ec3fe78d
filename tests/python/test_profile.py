import json
from collections import Counter

import pytest
import torch

import pumice

ADD, MUL, SUB = "add<float32>", "mul<float32>", "sub<float32>"
# Unified memory is read where it lies.
TRANSFERS = [] if "unified_memory=1" in pumice._C.devices()[0]["limits"] else ["transfer"]


def names(log):
    return [run.name for run in log.runs]


@pytest.fixture
def x():
    return torch.ones(2**18, device="vulkan")


@pytest.fixture
def log(x):
    with pumice.profile() as recorded:
        x.add_(x).mul_(x).add_(x).cpu()
    x.sub_(x)
    return recorded


def test_runs_are_named_and_timed_in_order(log):
    assert names(log) == [ADD, MUL, ADD, *TRANSFERS]
    assert all(run.duration_us > 0 for run in log.runs)
    starts = [run.start_us for run in log.runs]
    assert starts == sorted(starts) and starts[0] >= 0


def test_totals_and_table(log):
    kernels = log.kernels()
    assert {name: calls for name, calls, _ in kernels} == Counter([ADD, MUL, ADD, *TRANSFERS])
    totals = [kernel.total_us for kernel in kernels]
    assert totals == sorted(totals, reverse=True)
    assert sum(totals) == pytest.approx(sum(run.duration_us for run in log.runs))
    header, _, *rows = str(log).splitlines()
    assert header.split()[:2] == ["kernel", "count"]
    assert [row.split()[:2] for row in rows] == [[name, str(calls)] for name, calls, _ in kernels]


def test_chrome_trace(log, tmp_path):
    log.export_chrome_trace(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [(event["name"], event["ts"], event["dur"]) for event in events] == log.runs
    assert {event["ph"] for event in events} == {"X"}


def test_nesting(x):
    with pumice.profile() as outer:
        x.add_(x)
        with pumice.profile("vulkan:0") as inner:
            x.mul_(x)
        x.sub_(x)
    assert (names(outer), names(inner)) == ([ADD, MUL, SUB], [MUL])


def test_an_exception_ends_the_profile(x):
    with pytest.raises(KeyError), pumice.profile() as failed:
        x.add_(x)
        raise KeyError
    with pumice.profile() as idle:
        x.view(2, -1).t()
    assert names(failed) == [ADD]
    assert idle.runs == [] and len(idle.table().splitlines()) == 2
