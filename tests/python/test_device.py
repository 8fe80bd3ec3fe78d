"""Everyday use of tensors on the device, and of torch.vulkan."""

import concurrent.futures
import sys

import pytest
import torch

import pumice
from support.compare import DTYPES, assert_same, check, name_of
from support.drivers import each_driver_twice
from support.process import run_python
from support.strategies import random_values

DEVICE = torch.device("vulkan", 0)


def test_ways_to_move_a_tensor():
    x = torch.randn(3, 4)
    assert not x.is_vulkan
    moves = (x.to("vulkan"), x.to(DEVICE), x.to(0), x.vulkan(), x.vulkan(0), x.vulkan("vulkan:0"))
    for moved in moves:
        assert moved.is_vulkan and moved.device == DEVICE and moved.get_device() == 0
        assert moved.vulkan() is moved
        assert torch.equal(moved.cpu(), x)
    with pytest.raises(RuntimeError, match="must be a vulkan device"):
        x.vulkan("cpu")


def test_default_device():
    with torch.device("vulkan"):
        assert torch.nn.Linear(3, 2).weight.device == DEVICE


def test_module_moves_in_place():
    module = torch.nn.BatchNorm1d(3)
    weight = module.weight
    assert module.vulkan() is module and module.weight is weight
    assert all(tensor.device == DEVICE for tensor in module.state_dict().values())
    assert_same(module.cpu().state_dict(), torch.nn.BatchNorm1d(3).state_dict())


def test_tied_weights_and_optimizers_survive_a_move():
    first, second = torch.nn.Linear(2, 2), torch.nn.Linear(2, 2)
    second.weight = first.weight
    optimizer = torch.optim.SGD(first.parameters(), lr=1)
    expected = first.weight.detach() - 1
    torch.nn.Sequential(first, second).to("vulkan")
    first.weight.backward(torch.ones(2, 2, device="vulkan"))
    optimizer.step()
    assert second.weight is first.weight
    assert_same(second.weight.detach(), expected)


def test_gradients_cross_devices():
    x = torch.randn(4, requires_grad=True)
    moved = x.vulkan()
    (moved * moved).backward(torch.ones(4, device="vulkan"))
    assert_same(x.grad, 2 * x.detach())


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x.view(-1),
        lambda x: x.reshape(6, 4).t(),
        lambda x: x[1:, ::2],
        lambda x: x[2, 3],
        lambda x: x.diagonal(1),
        lambda x: x.unfold(1, 2, 3),
        lambda x: x[None].expand(2, 4, 6),
        lambda x: x.split(4, 1)[1],
        lambda x: x.view(torch.int16),
        lambda x: torch.view_as_complex(x.view(4, 3, 2)).imag,
    ],
)
def test_views_share_memory(view):
    def change_base(x):
        viewed = view(x)
        x.mul_(2)
        return viewed

    check(change_base, torch.randn(4, 6))


def test_resize_keeps_elements_and_views():
    x = torch.arange(6, device="vulkan")
    tail = x[4:]
    assert x.resize_(2, 2).tolist() == [[0, 1], [2, 3]]
    assert x.resize_(1_000_000)[:6].tolist() == list(range(6))
    x[4] = 9
    assert tail.tolist() == [9, 5]
    assert x.resize_(2, 3, 4, 5, memory_format=torch.channels_last).stride() == (60, 1, 15, 3)
    assert torch.empty(0, device="vulkan").resize_as_(torch.empty(2, 3).vulkan()).shape == (2, 3)


def test_set():
    x = torch.arange(8.0, device="vulkan")
    other = x.new_empty(0)
    assert other.set_(x).is_set_to(x)
    assert other.set_(x.untyped_storage(), 1, (2, 2), (4, 2)).tolist() == [[1, 3], [5, 7]]
    assert other.set_(x.untyped_storage()).shape == (8,)
    assert other.set_().shape == (0,) and other.device == DEVICE
    with pytest.raises(RuntimeError, match="different device"):
        other.set_(torch.ones(2).untyped_storage())


def test_storages():
    x = torch.tensor([1, 2, 3, 4], dtype=torch.uint8, device="vulkan")
    storage = x.untyped_storage()
    assert (storage.device, storage.nbytes()) == (DEVICE, 4)
    assert x[1:].data_ptr() == storage.data_ptr() + 1
    clone = storage.clone()
    storage[0] = 9
    assert (x.tolist(), clone.tolist()) == ([9, 2, 3, 4], [1, 2, 3, 4])
    assert storage.cpu().to(device=DEVICE).tolist() == [9, 2, 3, 4]
    assert storage.resize_(64).cpu().tolist()[:4] == [9, 2, 3, 4]
    assert torch.UntypedStorage(2, device="vulkan").fill_(7).tolist() == [7, 7]


def test_a_tensor_whose_storage_was_freed_is_refused():
    x = torch.ones(4, device="vulkan")
    last = x[3]
    x.untyped_storage().resize_(0)
    for use in (lambda: x + 1, x.cpu, last.item, lambda: x.copy_(torch.ones(4))):
        with pytest.raises(RuntimeError, match="not allocated"):
            use()


@pytest.mark.parametrize("dtype", [*DTYPES, torch.float64, torch.complex64], ids=name_of)
def test_reading_values(dtype):
    x = random_values(6, dtype, 0).view(2, 3)
    moved = x.vulkan()
    assert moved.t().tolist() == x.t().tolist()
    assert moved[1, 2].item() == x[1, 2].item()
    assert moved.conj()[1, 2].item() == x.conj()[1, 2].item()
    assert bool(moved[0, 1]) == bool(x[0, 1])
    assert f"{moved[0, 0]}" == f"{x[0, 0]}"


def test_numpy_asks_for_a_copy():
    with pytest.raises(TypeError, match=r"Use Tensor\.cpu\(\)"):
        torch.ones(1, device="vulkan").numpy()


@pytest.mark.parametrize("shape", [(), (0,), (2, 0), (2, 3), (5000,), (20, 9, 30)], ids=str)
@pytest.mark.parametrize("dtype", [*DTYPES, torch.float64, torch.complex64], ids=name_of)
def test_printing(dtype, shape):
    x = random_values(torch.Size(shape).numel(), dtype, 0).view(shape)
    printed = "".join(str(x.vulkan()).split())
    assert printed.replace(",device='vulkan:0'", "") == "".join(str(x).split()) != printed


def test_printing_special_values_and_gradients():
    x = torch.tensor([torch.nan, -torch.inf, 0, 1e9], device="vulkan", requires_grad=True)
    assert str(x).startswith(str(x.detach().cpu())[:-1]) and "requires_grad=True" in str(x)


def test_device_queries():
    assert torch.vulkan.is_available() and torch.is_vulkan_available()
    assert torch.vulkan.device_count() == torch.accelerator.device_count() >= 1
    assert torch.accelerator.current_accelerator().type == "vulkan"
    assert torch.get_device_module("vulkan") is torch.vulkan
    assert torch.vulkan.current_device() == 0
    properties = torch.vulkan.get_device_properties("vulkan:0")
    assert properties.name == torch.vulkan.get_device_name() != ""
    assert properties.total_memory > 2**20 and properties.multi_processor_count > 0
    assert set(properties.matrix_tiers) == {"float32", "float16", "bfloat16"}


@pytest.mark.parametrize("blocking", [False, True])
def test_events_time_the_work_between_them(blocking):
    x = torch.ones(2**22, device="vulkan")
    start, middle, end = (torch.vulkan.Event(True, blocking) for _ in range(3))
    assert end.query()
    for event in (start, middle):
        event.record()
        x.mul_(2)
    end.record()
    end.synchronize()
    assert start.query() and torch.vulkan.current_stream().query()
    assert 0 < start.elapsed_time(middle) < start.elapsed_time(end)


def test_events_without_timing_refuse_to_time():
    start, end = torch.vulkan.Event(), torch.vulkan.Event()
    start.record()
    end.record()
    with pytest.raises((RuntimeError, ValueError), match="enable_timing"):
        start.elapsed_time(end)


def test_streams_keep_order():
    x = torch.ones(1000, device="vulkan")
    side = torch.Stream("vulkan")
    side.wait_stream(torch.vulkan.current_stream())
    side.wait_event(side.record_event(torch.vulkan.Event()))
    with side:
        x.mul_(3)
    x.record_stream(side)
    side.synchronize()
    assert x[-1].item() == 3


def test_streams_under_the_names_of_torch_cuda():
    side, event = torch.vulkan.Stream(priority=-1), torch.vulkan.Event()
    assert side.device == DEVICE and torch.vulkan.default_stream() == torch.vulkan.current_stream()
    for stream in (side, torch.Stream("vulkan"), torch.accelerator.current_stream()):
        assert isinstance(stream, torch.vulkan.Stream) and isinstance(stream, torch.Stream)
    assert isinstance(event, torch.vulkan.Event) and isinstance(event, torch.Event)
    assert isinstance(side.record_event(), torch.vulkan.Event)
    assert not isinstance(torch.Stream("cpu"), torch.vulkan.Stream)
    assert not isinstance(event, torch.vulkan.Stream)
    with torch.vulkan.stream(side), torch.vulkan.stream(None), torch.vulkan.stream(side):
        x = torch.ones(3).pin_memory().to("vulkan", non_blocking=True)
        event.record(side)
    event.wait()
    torch.vulkan.set_stream(side)
    assert torch.vulkan.current_stream() == side and x.sum().item() == 3


def test_torch_accelerator():
    accelerator = torch.accelerator
    accelerator.set_device_index(0)
    with accelerator.device_index(0):
        x = torch.ones(1000, device=accelerator.current_accelerator())
    accelerator.set_stream(accelerator.current_stream())
    accelerator.synchronize()
    assert x.device.index == accelerator.current_device_index() == 0
    assert accelerator.memory_allocated() == torch.vulkan.memory_allocated() >= x.nbytes
    assert {torch.bfloat16, torch.int64} <= accelerator.get_device_capability()["supported_dtypes"]


def test_torch_accelerator_waits_in_a_process_that_has_asked_it_nothing_else():
    run_python("""
        x = torch.ones(1024, 1024).to("vulkan")
        x @ x
        torch.accelerator.synchronize()
        assert torch.vulkan.current_stream().query()
    """)


@pytest.mark.parametrize(
    "wait",
    [
        lambda x: torch.vulkan.synchronize(),
        lambda x: torch.accelerator.synchronize(),
        lambda x: torch.vulkan.current_stream().synchronize(),
        lambda x: torch.vulkan.current_stream().record_event().synchronize(),
        lambda x: x.item(),
    ],
)
def test_other_threads_run_during_a_wait(wait):
    """With no switching by the clock, another thread runs only if the wait lets go of the GIL."""
    x = torch.ones(2**22, device="vulkan")
    last = x[-1]
    interval = sys.getswitchinterval()
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        sys.setswitchinterval(100)
        try:
            for _ in range(1000):
                x.mul_(1)
                other = pool.submit(int)
                wait(last)
                if other.done():
                    return
        finally:
            sys.setswitchinterval(interval)
    pytest.fail("the other thread never ran")


def test_conjugates_and_negations_cross_to_the_host():
    z = torch.randn(5, dtype=torch.complex64)
    assert_same(z.vulkan().conj().cpu().resolve_conj(), z.conj().resolve_conj())
    assert_same(z.vulkan().conj().imag.cpu().resolve_neg(), -z.imag)
    assert_same(z.conj().vulkan().resolve_conj(), z.conj().resolve_conj())


def test_a_backward_pass_before_the_import_is_explained():
    run_python(
        """
        from pytest import raises

        torch.ones(1, requires_grad=True).backward()
        import pumice

        x = torch.ones(1, device="vulkan", requires_grad=True)
        for backward in (lambda: (x * x).backward(), lambda: torch.autograd.grad(x * x, x)):
            with raises(RuntimeError, match="Import pumice first"):
                backward()
        torch.ones(1, requires_grad=True).backward()
        """,
        imports="import torch",
        CUDA_VISIBLE_DEVICES="",  # or autograd would have made a queue for that device
    )


def test_a_warning_where_cuda_is_usable(monkeypatch):
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    with pytest.warns(UserWarning, match="backward passes on CUDA will fail"):
        pumice._registration._warn_of_other_accelerator()


def test_export_and_custom_operators():
    @torch.library.custom_op("pumice_test::twice", mutates_args=(), device_types="vulkan")
    def twice(x: torch.Tensor) -> torch.Tensor:
        return x * 2

    x, layer = torch.ones(2, 3, device="vulkan"), torch.nn.Linear(3, 2).vulkan()
    assert_same(twice(x), torch.full((2, 3), 2.0))
    assert_same(torch.export.export(layer, (x,)).module()(x), layer(x))


def draw():
    return torch.rand(4, device="vulkan").tolist()


def test_seeds():
    torch.vulkan.manual_seed(7)
    first = draw()
    assert torch.vulkan.initial_seed() == 7 and draw() != first
    torch.manual_seed(7)
    assert draw() == first
    torch.vulkan.manual_seed_all(-1)
    assert torch.vulkan.initial_seed() == 2**64 - 1
    for reseed in (torch.vulkan.seed, torch.vulkan.seed_all, torch.seed):
        before = torch.vulkan.initial_seed()
        reseed()
        assert torch.vulkan.initial_seed() != before


def test_generator_states():
    draw()
    states = torch.vulkan.get_rng_state_all()
    with torch.random.fork_rng(devices=[0], device_type="vulkan"):
        expected = draw()
    assert draw() == expected
    torch.vulkan.set_rng_state_all(states)
    assert draw() == expected
    private = torch.Generator("vulkan").set_state(states[0])
    for source in (private.clone_state(), private):
        assert torch.rand(4, device="vulkan", generator=source).tolist() == expected
    with pytest.raises(RuntimeError, match="16 uint8"):
        torch.vulkan.set_rng_state(torch.get_rng_state())


def test_threads_share_the_device():
    def count_from(start):
        x = torch.full((1000,), start, device="vulkan")
        for _ in range(50):
            x = x + 1
        return x[-1].item()

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert list(pool.map(count_from, range(8))) == list(range(50, 58))


def test_new_sizes_and_scalars_compile_nothing():
    def work(size, value):
        x = torch.full((size, 8), value, device="vulkan").uniform_(0, value) * value
        torch.cat([x, x], 1).masked_select(torch.ones(size, 16, device="vulkan").bool())
        torch.arange(value, size, value, device="vulkan")
        torch.randint(int(value**30), (size,), device="vulkan")

    work(5, 1.5)
    compiled = pumice._C.compiled_kernels(0)
    for size, value in ((6, 2.5), (129, 3.0), (5000, 4.0)):
        work(size, value)
    assert pumice._C.compiled_kernels(0) == compiled


def test_two_devices(tmp_path):
    done = run_python(
        """
        import copy, io, sys
        from pytest import raises

        if torch.vulkan.device_count() < 2:
            print("one device")
            sys.exit()
        host = torch.randn(5, 7)
        first = host.to("vulkan:0")
        assert not pumice._C.is_open(1)
        second = first.t().to("vulkan:1")
        assert second.device.index == 1 and torch.equal(second.cpu(), host.t())
        assert torch.equal((second * 2).to("vulkan:0", torch.half).cpu(), (host.t() * 2).half())
        pinned = host.pin_memory()
        assert torch.equal(pinned.to("vulkan:1", non_blocking=True).cpu(), host)

        for mixed in (lambda: first + second.t(), lambda: torch.cat([first, second.t()])):
            with raises(RuntimeError, match="vulkan:0 and vulkan:1"):
                mixed()
        made = [torch.cat([second, second]), second.nonzero(), copy.deepcopy(second)]
        made += [second.new_ones(1).resize_(9999), torch.arange(3, device="vulkan:1")]
        assert {tensor.device.index for tensor in made} == {1}
        with torch.vulkan.device(1):
            assert torch.ones(1, device="vulkan").device.index == 1
            assert (first * 2).device.index == 0
        with torch.vulkan.stream(side := torch.vulkan.Stream(1)):
            assert torch.vulkan.current_device() == 1
        side.wait_stream(torch.vulkan.default_stream(0))
        assert torch.vulkan.current_device() == 0
        assert torch.vulkan.memory_allocated(1) > torch.vulkan.memory_allocated(0)

        torch.manual_seed(3)
        draws = [torch.rand(9, device=f"vulkan:{index}").tolist() for index in (0, 1)]
        assert draws[0] == draws[1]

        leaf = first.clone().requires_grad_()
        (leaf.to("vulkan:1") * 3).backward(torch.ones(5, 7, device="vulkan:1"))
        assert leaf.grad.device.index == 0 and leaf.grad[0, 0].item() == 3

        torch.optim.SGD([leaf], lr=1, fused=True).step()
        torch._foreach_copy_([second], [leaf.detach().t()])
        torch._foreach_add_([first, second], 3)
        torch.testing.assert_close((first.cpu(), second.cpu()), (host + 3, host.t()))
        second.copy_(host.t())

        torch.save(second, saved := io.BytesIO())
        for where, index in ((None, 1), ({"vulkan:1": "vulkan:0"}, 0)):
            saved.seek(0)
            loaded = torch.load(saved, map_location=where)
            assert loaded.device.index == index and torch.equal(loaded.cpu(), host.t())
        """,
        VK_DRIVER_FILES=each_driver_twice(tmp_path),
    )
    if "one device" in done.stdout:
        pytest.skip("this loader does not list a driver twice")


def test_life_of_a_process():
    """Nothing opens before use, a forked child is refused, and work may be queued at exit."""
    done = run_python(
        """
        import os, warnings
        from pytest import raises

        torch.manual_seed(1)
        torch.ones(1, requires_grad=True).backward()
        torch.vulkan.get_rng_state()
        torch.vulkan.empty_cache()
        kind = torch.vulkan.get_device_properties().kind
        assert torch.vulkan.is_available() and not torch.vulkan.is_initialized()

        with warnings.catch_warnings(record=True) as notices:
            warnings.simplefilter("always")
            x, y = torch.ones(2**20, device="vulkan"), torch.ones(3, device="vulkan")
        assert torch.vulkan.is_initialized()
        assert sum("a software device" in str(n.message) for n in notices) == (kind == "software")

        if os.fork() == 0:
            for use in (lambda: x + 1, x.cpu, x.zero_, torch.vulkan.synchronize):
                with raises(RuntimeError, match="'spawn' start method"):
                    use()
            del x
            torch.manual_seed(2)
            os._exit(7)
        assert os.waitstatus_to_exitcode(os.wait()[1]) == 7
        loader = torch.utils.data.DataLoader(range(4), 2, num_workers=1, pin_memory=True)
        assert [batch.vulkan().tolist() for batch in loader] == [[0, 1], [2, 3]]

        for _ in range(50):
            x = x * 1
        """
    )
    assert "pumice:" not in done.stderr and "validation" not in done.stderr
