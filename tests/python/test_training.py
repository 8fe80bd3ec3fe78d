"""What a training loop uses around its model: checkpointing, loading, determinism, the profiler."""

import contextlib

import pytest
import torch
import torch.nn.functional as F
from torch.profiler import ProfilerActivity, profile, record_function, schedule
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader, TensorDataset

import pumice
from support.compare import assert_same

BOTH = [ProfilerActivity.CPU, ProfilerActivity.PrivateUse1]


@pytest.mark.parametrize("reentrant", [False, True])
@pytest.mark.parametrize("autocasts", [False, True])
def test_checkpointing_replays_dropout_and_autocast(reentrant, autocasts):
    def gradients(call):
        torch.manual_seed(1)
        x, weight = (torch.randn(8, 8, device="vulkan", requires_grad=True) for _ in range(2))
        with torch.autocast("vulkan", enabled=autocasts):
            y = call(lambda x: F.dropout(x @ weight) @ weight, x)
        y.sum().backward()
        return x.grad, weight.grad, torch.rand(3, device="vulkan")

    replayed = gradients(lambda block, x: checkpoint(block, x, use_reentrant=reentrant))
    assert_same(replayed, gradients(lambda block, x: block(x)), rtol=0, atol=0)


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_a_pinned_loader_with_workers():
    data = torch.randn(12, 1000)
    total = torch.zeros(1000, device="vulkan")
    loader = DataLoader(TensorDataset(data), 4, num_workers=2, pin_memory=True)
    for _ in range(2):
        for (batch,) in loader:
            assert batch.is_pinned()
            total += batch.to("vulkan", non_blocking=True).sum(0)
    assert_same(total, 2 * data.sum(0))


@contextlib.contextmanager
def deterministic():
    # torch.use_deterministic_algorithms would also import the compiler, which takes seconds.
    torch._C._set_deterministic_algorithms(True)
    try:
        yield
    finally:
        torch._C._set_deterministic_algorithms(False)


def test_deterministic_mode_fills_fresh_memory():
    largest = torch.iinfo(torch.int32).max
    with deterministic():
        assert torch.empty(3, device="vulkan").isnan().all()
        x = torch.empty_strided((2,), (2,), dtype=torch.int32, device="vulkan")
        assert x.tolist() == [largest] * 2
        assert x.new_zeros(2).resize_(4).tolist() == [0, 0, largest, largest]


def device_times(profiler):
    return {each.key: each for each in profiler.key_averages()}


def test_the_profiler_gives_each_operator_the_time_of_its_kernels():
    x = torch.ones(256, 256, device="vulkan", requires_grad=True)
    with pumice.profile() as log, profile(activities=BOTH) as profiler, record_function("step"):
        (x @ x.t()).sum().backward()
    times = device_times(profiler)
    assert times["aten::mm"].count == 3 and times["aten::mm"].self_device_time_total > 0
    assert times["aten::t"].device_time_total == 0
    assert times["MmBackward0"].device_time_total > 0
    whole = sum(run.duration_us for run in log.runs)
    assert times["step"].device_time_total == pytest.approx(whole, abs=2)
    assert "VULKAN" in profiler.key_averages().table(sort_by="self_device_time_total")


@pytest.mark.filterwarnings("ignore:.*Profiler clears events")
def test_the_profiler_follows_a_schedule(tmp_path):
    x, counts = torch.ones(2**20, device="vulkan"), []

    def collect(profiler):
        profiler.export_chrome_trace(str(tmp_path / "trace.json"))
        scaling = device_times(profiler)["aten::mul_"]
        counts.append((scaling.count, scaling.device_time_total > 0))

    steps = schedule(wait=1, warmup=1, active=2, repeat=2)
    with profile(activities=BOTH, schedule=steps, on_trace_ready=collect) as profiler:
        for _ in range(8):
            x.mul_(1)
            profiler.step()
    assert counts == [(2, True)] * 2 and "aten::mul_" in (tmp_path / "trace.json").read_text()


def test_a_shader_log_inside_the_profiler_gives_no_wrong_times(capfd):
    x = torch.ones(1000, device="vulkan")
    with profile(activities=BOTH) as profiler, pumice.profile():
        x.mul_(1)
    assert device_times(profiler)["aten::mul_"].device_time_total == 0
    assert "GPU times are left out" in capfd.readouterr().err
