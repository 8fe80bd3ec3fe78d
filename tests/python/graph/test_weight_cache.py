"""Work that depends only on weights is done once, and again when a weight changes."""

import gc
import threading

import pytest
import torch
from torch import nn

import pumice
from support.graphs import Stateful, assert_near
from support.packed_layers import peak_bytes
from support.process import run_python


@pytest.fixture(autouse=True)
def without_gradients():
    gc.collect()
    with torch.no_grad():
        yield


def block():
    model = nn.Sequential(nn.Conv2d(8, 8, 3, bias=False), nn.BatchNorm2d(8), nn.ReLU()).eval()
    model[1].running_mean.normal_()
    model[1].running_var.uniform_(1, 2)
    return model.vulkan()


def images(batch=1):
    return torch.randn(batch, 8, 6, 6).vulkan().contiguous(memory_format=torch.channels_last)


def kernels(compiled, *inputs):
    with pumice.profile() as log:
        compiled(*inputs)
    return [each.name for each in log.runs if each.name != "poison"]


def settled(compiled, *inputs):
    """The kernels of the third call."""
    compiled(*inputs), compiled(*inputs)
    return kernels(compiled, *inputs)


def kept_bytes(compiled, *inputs):
    before = torch.vulkan.memory_allocated()
    settled(compiled, *inputs)
    return torch.vulkan.memory_allocated() - before


def test_batch_norm_and_repacking_leave_only_the_convolution():
    model, x = block(), images()
    compiled = torch.compile(model)
    first = compiled(x)
    assert len(kernels(compiled, x)) == 3
    (only,) = kernels(compiled, x)
    assert "relu" in only
    assert torch.equal(compiled(x), first)
    assert_near(first, model(x))


def test_autocast_casts_weights_once():
    model, x = nn.Linear(32, 32).vulkan(), torch.randn(16, 32).half().vulkan()
    compiled = torch.compile(model)
    with torch.autocast("vulkan", torch.float16):
        (only,) = settled(compiled, x)
        assert "matmul" in only
        model.weight.data.neg_()
        assert_near(compiled(x), model(x), 2e-3)


def replace_data(weight):
    weight.data = weight.data + 1


def reuse_address(weight):
    values = weight.cpu() + 1
    weight.data = torch.empty(0, device="vulkan")
    weight.data = values.vulkan()


def refill_storage(weight):
    values, size = weight + 1, weight.untyped_storage().nbytes()
    weight.untyped_storage().resize_(0)
    weight.untyped_storage().resize_(size)
    weight.data.copy_(values)


def take_a_step(weight):
    weight.grad = -torch.ones_like(weight)
    torch.optim.SGD([weight], lr=1, fused=True).step()


def upload_when_idle(weight):
    values = weight.cpu() + 1
    torch.vulkan.synchronize()
    weight.data.copy_(values)


def replay_a_capture(weight):
    graph = torch.vulkan.VulkanGraph()
    with torch.vulkan.graph(graph):
        weight.data.add_(1)
    return graph.replay


def on_another_thread(weight):
    thread = threading.Thread(target=weight.data.add_, args=(1,))
    thread.start()
    thread.join()


# One that returns a function has only prepared the change.
CHANGES = {
    "in place": lambda weight: weight.add_(1),
    "through data": lambda weight: weight.data.add_(1),
    "the last element": lambda weight: weight.data.view(-1)[-1].fill_(9),
    "out": lambda weight: torch.add(weight.clone(), 1, out=weight.data),
    "foreach": lambda weight: torch._foreach_add_([weight.data], 1),
    "a copy": lambda weight: weight.data.copy_(weight + 1),
    "a pinned upload": lambda weight: weight.data.copy_((weight.cpu() + 1).pin_memory(), True),
    "the storage": lambda weight: weight.untyped_storage().copy_((weight + 1).untyped_storage()),
    "a compiled call": lambda weight: torch.compile(lambda x: x.add_(1))(weight.data),
    "set_": lambda weight: weight.set_(weight + 1),
    "an upload": upload_when_idle,
    "new data": replace_data,
    "a reused address": reuse_address,
    "a refilled storage": refill_storage,
    "an optimizer": take_a_step,
    "a replay": replay_a_capture,
    "another thread": on_another_thread,
}


def test_every_way_of_changing_a_weight_is_seen():
    model, x = block(), images().abs()
    compiled = torch.compile(model)
    for name, change in CHANGES.items():
        for weight in (model[0].weight, model[1].weight):
            assert len(settled(compiled, x)) == 1, name
            before = model(x)
            if callable(finish := change(weight)):
                assert len(settled(compiled, x)) == 1, name
                finish()
            expected = model(x)
            assert not torch.allclose(expected, before, rtol=1e-4), name
            for _ in range(3):
                assert torch.allclose(compiled(x), expected, rtol=1e-4, atol=1e-4), name


def test_new_state_and_running_statistics_are_seen():
    model, x = block(), images()
    compiled = torch.compile(model)
    for change in (
        lambda: model.load_state_dict(block().state_dict()),
        lambda: model.load_state_dict(block().state_dict(), assign=True),
        lambda: model.train()(x * 9),
    ):
        assert len(settled(compiled, x)) == 1
        change()
        assert_near(model.eval()(x), compiled(x))


def test_one_graph_serves_several_modules_in_turn():
    models, x = [block() for _ in range(3)], images()
    compiled = torch.compile(lambda model, x: model(x))
    for _ in range(2):
        for model in models:
            compiled(model, x)
    models[1][1].running_var.add_(1)
    assert [len(kernels(compiled, model, x)) for model in models] == [1, 3, 1]
    for model in models:
        assert_near(compiled(model, x), model(x))


def test_plans_for_other_sizes_share_the_results():
    model, small, large = block(), images(2), images(3)
    compiled = torch.compile(model)
    assert kept_bytes(compiled, small) > 0
    assert kept_bytes(compiled, large) == 0
    assert len(kernels(compiled, large)) == 1
    assert_near(compiled(large), model(large))


def test_an_input_that_stays_the_same_is_no_weight():
    compiled = torch.compile(lambda x: x.exp().cumsum(0))
    assert len(settled(compiled, torch.randn(8).vulkan())) == 2


def test_weights_that_change_at_every_call_take_no_memory():
    model, x = block(), images()
    compiled = torch.compile(model)
    before = torch.vulkan.memory_allocated()
    peaks = set()
    for _ in range(4):
        model[1].running_mean.add_(1)
        peaks.add(peak_bytes(compiled, x))
        assert torch.vulkan.memory_allocated() == before
    assert len(peaks) == 1


def test_training_keeps_nothing():
    model, x = block(), images()
    with torch.enable_grad():
        assert kept_bytes(torch.compile(model), x) == 0


def test_a_buffer_that_the_graph_changes_is_read_at_every_call():
    def step(self, x):
        result = self.count.cumsum(0) * x
        self.count += 1
        return result

    compiled = torch.compile(Stateful(step, count=torch.zeros(2)).vulkan())
    assert [compiled(torch.ones(2).vulkan())[1].item() for _ in range(4)] == [0, 2, 4, 6]


def test_random_work_on_a_weight_is_done_at_every_call():
    def step(self, x):
        return nn.functional.dropout(self.weight).cumsum(0) * x

    compiled = torch.compile(Stateful(step, weight=torch.randn(64)).vulkan())
    assert len({compiled(torch.ones(64).vulkan())[-1].item() for _ in range(4)}) == 4


def test_a_bad_index_among_the_weights_raises_at_every_call():
    def step(self, x):
        return self.table[self.index].cumsum(0) * x

    compiled = torch.compile(Stateful(step, table=torch.ones(4), index=torch.tensor([9])).vulkan())
    for _ in range(4):
        with pytest.raises((IndexError, RuntimeError), match="out of"):
            compiled(torch.ones(1).vulkan()).cpu()


@pytest.mark.parametrize("pieces", [1, 4])
def test_quantized_weights_are_not_kept_expanded(pieces):
    def step(self, x):
        return [x @ (codes * self.scale) for codes in self.codes.chunk(pieces, 1)]

    model = Stateful(step, codes=torch.ones(32, 64, dtype=torch.int8), scale=torch.ones(32, 1))
    assert kept_bytes(torch.compile(model.vulkan()), torch.ones(16, 32).vulkan()) == 0


def test_a_captured_call_sees_later_changes():
    model, x = block(), images()
    compiled = torch.compile(model)
    settled(compiled, x)
    graph = torch.vulkan.VulkanGraph()
    with torch.vulkan.graph(graph):
        result = compiled(x)
    model[0].weight.data.neg_()
    graph.replay()
    assert_near(result, model(x))


def test_threads_run_a_model_while_its_weights_change():
    model, x = block(), images()
    compiled = torch.compile(model)
    compiled(x)

    def work():
        with torch.no_grad():
            for _ in range(30):
                compiled(x)

    threads = [threading.Thread(target=work) for _ in range(3)]
    for thread in threads:
        thread.start()
    while any(thread.is_alive() for thread in threads):
        model[0].weight.data.neg_()
        assert_near(compiled(x), model(x))


def test_the_memory_comes_back():
    x = images()
    compiled = torch.compile(lambda model, x: model(x))
    at_first = torch.vulkan.memory_allocated()
    model = block()
    with_model = torch.vulkan.memory_allocated()
    for release in (model[0].weight.neg_, torch.vulkan.empty_cache):
        assert kept_bytes(compiled, model, x) > 0
        release()
        assert torch.vulkan.memory_allocated() == with_model
    assert kept_bytes(compiled, model, x) > 0
    del model, release
    gc.collect()
    assert torch.vulkan.memory_allocated() == at_first


def test_little_memory():
    done = run_python(
        """
        MIB = 2**20
        torch.set_grad_enabled(False)

        class Doubled(torch.nn.Module):
            def __init__(self):
                super().__init__()
                sizes = (MIB // 4, 3 * MIB // 4, 2 * MIB)
                self.weights = torch.nn.ParameterList(torch.ones(n // 256, 256) for n in sizes)

            def forward(self, x):
                return sum((x @ (weight * 2).T).sum() for weight in self.weights)

        def kept_after_calls(*models):
            for _ in range(4):
                for model in models:
                    assert compiled(model, x).item() == 6 * MIB
            return (torch.vulkan.memory_allocated() - before) // MIB

        first, second, third = (Doubled().vulkan() for _ in range(3))
        x = torch.ones(1, 256).vulkan()
        compiled = torch.compile(lambda model, x: model(x))
        before = torch.vulkan.memory_allocated()

        # An eighth of the memory holds the two smaller results of two models.
        assert kept_after_calls(first) == 4
        assert kept_after_calls(first, second, third) == 8
        assert kept_after_calls(third) == 4

        filling = []
        try:
            while True:
                filling.append(torch.empty(2 * MIB, dtype=torch.uint8, device="vulkan"))
        except torch.OutOfMemoryError:
            assert torch.vulkan.memory_allocated() - before == 2 * MIB * len(filling)
        """,
        PUMICE_LIMITS=f"memory_bytes={80 * 2**20}",
        PUMICE_PRINT_PLANS="1",
    )
    assert f"run again only when a weight changes, and keep {4 * 2**20} bytes" in done.stderr
