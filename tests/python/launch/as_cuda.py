"""Code as it is written for CUDA. test_launch.py runs these tests under `pumice launch`."""

import copy
import importlib.util
import io
import pickle
import subprocess
import sys
import threading
import warnings
from importlib.machinery import EXTENSION_SUFFIXES

import pytest
import torch
import torch.nn.functional as F
from torch import nn

# PyTorch 2.16 keeps these, but no longer in torch.jit itself.
from torch.jit._script import script, script_method
from torch.jit._serialization import load, save
from torch.jit._trace import trace
from torch.testing import assert_close

import pumice

CUDA = torch.device("cuda", 0)


def assert_on_vulkan(*tensors):
    for tensor in tensors:
        assert tensor.device == CUDA and tensor.is_cuda and tensor.is_vulkan
        assert torch._C._dispatch_keys(tensor).has(torch._C.DispatchKey.PrivateUse1)


def saved(value):
    torch.save(value, file := io.BytesIO())
    file.seek(0)
    return file


@pytest.mark.parametrize(
    "device", ["cuda", "cuda:0", 0, torch.device("cuda"), CUDA, "vulkan", "vulkan:0"], ids=repr
)
def test_every_place_takes_the_device(device):
    host = torch.arange(3.0)
    made = [host.to(device), host.cuda(device), torch.tensor([0.0, 1, 2], device=device)]
    made += [torch.arange(3.0, device=device), torch.as_tensor(host.numpy(), device=device)]
    made += [torch.load(saved(host), map_location=torch.device(device))]
    assert all(each.tolist() == [0, 1, 2] for each in made)
    made += [host.new_ones(2, device=device), torch.randn_like(host, device=device)]
    made += [nn.Linear(2, 2, device=device).weight, nn.Linear(2, 2).to(device).weight]
    made += [torch.tril_indices(2, 2, device=device), nn.Linear(2, 2).cuda(device).bias]
    with torch.device(device):
        made.append(torch.ones(2))
    assert_on_vulkan(*made)
    assert torch.cuda.get_device_name(device) == torch.vulkan.get_device_name()


def test_the_device_looks_like_cuda():
    x = torch.ones(2).cuda(non_blocking=True)
    assert x.device.type == "cuda" and x.device.type in {"cuda"} and str(x.device) == "cuda:0"
    assert repr(x) == "tensor([1., 1.], device='cuda:0')"
    assert x.cuda() is x and x.to("cuda") is x and x.get_device() == 0
    assert x.untyped_storage().is_cuda and x.cpu().untyped_storage().cuda().device == CUDA
    assert not x.cpu().is_cuda and not torch.empty(1, device="meta").is_cuda
    assert torch.accelerator.current_accelerator().type == "cuda"
    assert torch.get_device_module() is torch.cuda
    assert not hasattr(x, "__cuda_array_interface__")
    assert_on_vulkan(copy.deepcopy(x), pickle.loads(pickle.dumps(x)), torch.from_dlpack(x))
    with pytest.raises(RuntimeError, match="must be a cuda device"):
        x.cuda("cpu")


def test_other_threads_see_it_too():
    made = []
    thread = threading.Thread(target=lambda: made.append(torch.ones(1, device="cuda") + 1))
    thread.start()
    thread.join()
    assert_on_vulkan(made[0])


def test_devices():
    cuda = torch.cuda
    cuda.init()
    assert cuda.is_available() and cuda.is_bf16_supported() and cuda.current_device() == 0
    assert cuda.get_device_capability() == (8, 0) and torch.version.cuda
    assert cuda.get_device_properties(0).total_memory == cuda.mem_get_info()[1]
    x = torch.ones(1).cuda()
    with cuda.device(0), cuda.device("cuda:0"), cuda.device(-1), cuda.device_of(x):
        cuda.set_device(x.device)
        cuda.synchronize(x.device)
    assert cuda.is_initialized() and not cuda.is_current_stream_capturing()
    with pytest.raises(RuntimeError, match="invalid device ordinal"):
        cuda.set_device(cuda.device_count())


def test_memory_figures_are_true():
    cuda = torch.cuda
    cuda.empty_cache()
    cuda.ipc_collect()
    cuda.reset_peak_memory_stats()
    before, free = cuda.memory_allocated(), cuda.mem_get_info()[0]
    x = torch.empty(2**26, dtype=torch.uint8, device="cuda")
    assert cuda.memory_allocated() == cuda.max_memory_allocated() == before + x.nbytes
    assert cuda.memory_stats()["active_bytes.all.current"] == before + x.nbytes
    assert cuda.memory_reserved() >= x.nbytes and cuda.mem_get_info()[0] <= free
    assert "Allocated memory" in cuda.memory_summary() and cuda.device_memory_used() >= x.nbytes
    with pytest.raises(cuda.OutOfMemoryError):
        torch.empty(cuda.mem_get_info()[1] + 1, dtype=torch.uint8, device="cuda")


def test_streams_and_events():
    side, (start, end) = torch.cuda.Stream(), (torch.cuda.Event(enable_timing=True) for _ in "ab")
    start.record()
    with torch.cuda.stream(side), torch.cuda.nvtx.range("copy"):
        x = torch.ones(4).pin_memory().cuda(non_blocking=True) * 2
    torch.cuda.current_stream().wait_stream(side)
    x.record_stream(torch.cuda.default_stream())
    end.record(side)
    end.synchronize()
    assert start.elapsed_time(end) >= 0 and end.query() and x.tolist() == [2] * 4
    assert isinstance(side, torch.cuda.Stream) and isinstance(end, torch.cuda.Event)


def test_generators():
    def draw(generator=None):
        return torch.rand(4, device="cuda", generator=generator).tolist()

    torch.cuda.manual_seed_all(5)
    first, state, second = draw(), torch.cuda.get_rng_state(), draw()
    own = torch.Generator("cuda").manual_seed(5)
    assert own.device.type == "cuda" and draw(own) == first and own.get_state().equal(state)
    assert state.view(torch.int64)[1] % 4 == 0  # or CUDA would refuse it
    torch.cuda.random.set_rng_state(state)
    with torch.random.fork_rng():
        assert draw(torch.cuda.default_generators[0]) == second != draw()
    assert draw() == second == draw(torch.Generator("cuda").set_state(state))
    assert torch.cuda.initial_seed() == 5


@pytest.mark.parametrize(
    ("autocast", "scaler"),
    [
        (lambda: torch.autocast("cuda"), lambda: torch.amp.GradScaler("cuda")),
        (torch.cuda.amp.autocast, torch.cuda.amp.GradScaler),
        (lambda: torch.autocast("vulkan"), torch.GradScaler),
    ],
)
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_mixed_precision(autocast, scaler):
    model, scaler = nn.Linear(4, 1).cuda(), scaler()
    optimizer, before = torch.optim.SGD(model.parameters(), 0.5), model.bias.item()
    with autocast():
        y = model(torch.ones(4, device="cuda"))
        assert torch.is_autocast_enabled() and torch.get_autocast_gpu_dtype() == y.dtype
        with torch.cuda.amp.autocast(dtype=torch.bfloat16):
            assert torch.get_autocast_gpu_dtype() == (y @ y).dtype == torch.bfloat16
    assert y.dtype == torch.float16 and not torch.is_autocast_enabled()
    scaler.scale(y.float().sum() / 4).backward()
    scaler.step(optimizer)
    scaler.update()
    assert scaler.is_enabled() and model.bias.item() == pytest.approx(before - 0.125)


def test_checkpointing_replays_dropout():
    x = torch.ones(64, device="cuda", requires_grad=True)
    y = torch.utils.checkpoint.checkpoint(F.dropout, x, use_reentrant=False)
    y.sum().backward()
    assert x.grad.equal(y)


def test_legacy_types():
    Float, host = torch.cuda.FloatTensor, torch.arange(3)
    made = [Float([0, 1, 2]), host.type(Float), host.type("torch.cuda.FloatTensor")]
    made += [host.type_as(made[0]), host.type(made[0].type()), made[0].new([0, 1, 2])]
    assert_on_vulkan(*made, Float(2, 3), nn.Linear(1, 1).type(torch.cuda.HalfTensor).weight)
    assert all(isinstance(each, Float) and each.tolist() == [0, 1, 2] for each in made)
    assert Float(2, 3).shape == (2, 3) and torch.cuda.LongTensor([1]).dtype == torch.int64
    assert not isinstance(host.float(), Float) and not isinstance(host.cuda(), Float)
    assert made[0].type(torch.LongTensor).equal(host) and made[0].type(torch.int8).is_cuda
    assert pickle.loads(pickle.dumps(Float)) is Float
    try:
        torch.set_default_tensor_type("torch.cuda.HalfTensor")
        for made in (torch.ones(1), torch.Tensor([1]), nn.Parameter(torch.Tensor(2, 2))):
            assert isinstance(made, torch.cuda.HalfTensor)
    finally:
        with warnings.catch_warnings(action="ignore"):
            torch.set_default_tensor_type(torch.FloatTensor)
    assert all(isinstance(each, torch.FloatTensor) for each in (torch.ones(1), torch.Tensor(1)))


@pytest.mark.parametrize("tag", ["cuda:0", "vulkan:0"])
def test_a_checkpoint_from_either_device_opens(tag, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr(torch.serialization, "location_tag", lambda storage: tag)
        file = saved(torch.arange(3.0))
    loaded = torch.load(file)
    assert_on_vulkan(loaded)
    assert loaded.tolist() == [0, 1, 2]


def test_safetensors(tmp_path):
    from safetensors.torch import load_file, save_file

    save_file({"w": torch.ones(2).cuda()}, path := tmp_path / "w.safetensors")
    assert_on_vulkan(*(load_file(path, device)["w"] for device in ("cuda", "cuda:0", 0, "vulkan")))


def branching(x):
    y = x.cuda() + torch.ones(3, device="cuda") + torch.ones(3).to(torch.device("cuda"))
    return y * 2 if y.is_cuda and y.device.type == "cuda" else -y


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning")
def test_torchscript():
    x = torch.arange(3.0)
    for function in (script(branching), trace(branching, x)):
        save(function, file := io.BytesIO())
        file.seek(0)
        for each in (function, function, function, load(file)):
            assert_on_vulkan(each(x))
            assert each(x).tolist() == [4, 6, 8]


def test_a_script_module_and_a_scripted_autocast():
    class Module(torch.jit.ScriptModule):
        @script_method
        def forward(self, x):
            with torch.autocast("cuda", enabled=False):
                return x.is_cuda

    with pytest.warns(UserWarning, match="autocast block within TorchScript has no effect"):
        assert Module()(torch.ones(1).cuda())


def test_a_compiled_function_records_an_event():
    def twice(x):
        torch.cuda.Event().record()
        return x * 2

    assert torch.compile(twice)(torch.ones(1).cuda()).item() == 2


def test_a_script_that_was_saved_elsewhere(tmp_path, monkeypatch):
    class Module(nn.Module):
        def forward(self, x):
            return branching(x)

    with monkeypatch.context() as patched:
        patched.setattr(pumice._cuda.scripts, "_REWRITES", {})
        torch.jit._state._jit_caching_layer.clear()
        scripted = script(nn.Sequential(Module()))
    assert "is_cuda" in str(scripted.inlined_graph)
    scripted.save(tmp_path / "m.pt")
    assert load(tmp_path / "m.pt")(torch.arange(3.0)).tolist() == [4, 6, 8]


@pytest.mark.parametrize("mode", [None, "reduce-overhead"])
def test_compile_makes_one_plan_and_trains(mode):
    layer = nn.Linear(3, 3).cuda()

    def step(x):
        assert torch.cuda.is_available()
        with torch.autocast("cuda", torch.bfloat16):
            y = layer(branching(x))
            assert torch.is_autocast_enabled()
        return F.gelu(y.float()).type(torch.cuda.FloatTensor) + 1

    torch._dynamo.reset()
    x = torch.arange(3.0, device="cuda")
    compiled = torch.compile(step, fullgraph=True, mode=mode)
    with pumice.profile() as log:
        ours = compiled(x)
    with pumice.profile() as eager_log:
        expected = step(x)
    assert len(log.runs) < len(eager_log.runs)
    gradients = [torch.autograd.grad(each.sum(), layer.weight) for each in (ours, expected)]
    assert_close((ours, gradients[0]), (expected, gradients[1]), atol=0.1, rtol=0.02)


def test_export(tmp_path):
    pumice.export(nn.Linear(3, 2).cuda(), (torch.ones(3).cuda(),), tmp_path / "m.pt2")
    assert "float32[2]" in subprocess.getoutput(f"pumice-run {tmp_path}/m.pt2 --describe")


def test_recurrent_layers_and_attention_ask_for_no_cudnn():
    from torch.nn.attention import SDPBackend, sdpa_kernel

    torch.backends.cudnn.benchmark = True
    lstm, x = nn.LSTM(4, 4), torch.randn(3, 2, 4)
    expected = lstm(x)[0]
    with warnings.catch_warnings(action="error"):
        lstm.cuda().flatten_parameters()
        assert_close(lstm(x.cuda())[0].cpu(), expected)
    q = torch.randn(1, 2, 16, 16)
    with sdpa_kernel([SDPBackend.CUDNN_ATTENTION, SDPBackend.FLASH_ATTENTION], set_priority=True):
        ours = F.scaled_dot_product_attention(*[q.cuda()] * 3)
    assert_close(ours.cpu(), F.scaled_dot_product_attention(q, q, q))


def test_data_parallel_moves_its_module_and_inputs():
    model, x = nn.Linear(3, 2), torch.randn(4, 3)
    expected = model(x)
    ours = nn.DataParallel(model, device_ids=[0])(x)
    assert_on_vulkan(ours, model.weight)
    assert_close(ours.cpu(), expected)


def test_a_loader_pins_its_batches():
    loader = torch.utils.data.DataLoader(torch.arange(4.0), 2, num_workers=1, pin_memory=True)
    batches = list(loader)
    assert batches[0].is_pinned() and batches[1].cuda(non_blocking=True).tolist() == [2, 3]


@pytest.mark.parametrize("names", [["CUDA"], ["CPU", "CUDA"]])
def test_the_profiler_times_the_device(names):
    x = torch.ones(64, 64, device="cuda")
    activities = [getattr(torch.profiler.ProfilerActivity, name) for name in names]
    with torch.profiler.profile(activities=activities) as profiler:
        x @ x
    assert next(e for e in profiler.key_averages() if e.key == "aten::mm").device_time_total > 0
    assert "Self CUDA" in profiler.key_averages().table(sort_by="cuda_time_total")


def test_a_custom_operator_for_cuda_runs():
    @torch.library.custom_op("as_cuda::twice", mutates_args=(), device_types="cuda")
    def twice(x: torch.Tensor) -> torch.Tensor:
        return x * 2

    assert twice(torch.ones(1).cuda()).item() == 2


@pytest.mark.parametrize("name", ["triton", "xformers", "flash_attn"])
def test_packages_that_need_cuda_look_absent(name, tmp_path, monkeypatch):
    (tmp_path / name).mkdir()
    (tmp_path / name / "__init__.py").touch()
    (tmp_path / name / "ops.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    assert importlib.util.find_spec(name) is None and name not in sys.modules
    with pytest.raises(ModuleNotFoundError, match=f"'{name}' under `pumice launch`: it needs CUDA"):
        importlib.import_module(f"{name}.ops")


def test_a_cuda_extension_is_refused_before_it_loads(tmp_path, monkeypatch):
    (tmp_path / f"fused{EXTENSION_SUFFIXES[0]}").write_bytes(b"\x7fELF\0libc10_cuda.so\0")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ImportError, match="'fused' under `pumice launch`: it needs CUDA"):
        importlib.import_module("fused")


def test_a_cuda_graph_is_replayed():
    x, graph, side = torch.ones(3, device="cuda"), torch.cuda.CUDAGraph(), torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.graph(graph, pool=torch.cuda.graph_pool_handle(), stream=side):
        assert torch.cuda.is_current_stream_capturing()
        y = x.add_(1) * 2
    graph.replay()
    graph.replay()
    assert y.tolist() == [6, 6, 6]
    if hasattr(torch.accelerator, "Graph"):
        with (graph := torch.accelerator.Graph()):
            x.add_(1)
        graph.replay()
        assert x.tolist() == [4, 4, 4]


@pytest.mark.parametrize("name", ["MemPool", "cudart", "utilization"])
def test_what_has_no_meaning_is_named(name):
    with pytest.raises(NotImplementedError, match=f"torch.cuda.{name} needs CUDA itself"):
        getattr(torch.cuda, name)()
