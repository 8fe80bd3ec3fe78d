"""Capture and replay of eager work."""

import copy
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import pumice


def captured(work, **options):
    graph = torch.vulkan.VulkanGraph()
    with torch.vulkan.graph(graph, **options):
        result = work()
    return graph, result


def replayed(graph, result):
    graph.replay()
    return result.cpu()


def ones(*sizes):
    return torch.ones(sizes, device="vulkan")


@pytest.mark.skipif(not hasattr(torch.accelerator, "Graph"), reason="this PyTorch lacks it")
def test_pytorchs_graph_runs_only_at_a_replay(tmp_path):
    x, stream = ones(5), torch.Stream()
    with stream, (graph := torch.accelerator.Graph()):
        assert stream.is_capturing()
        y = x.add_(1).sum()
    assert x.tolist() == [1] * 5 and not stream.is_capturing()
    graph.replay()
    with pumice.profile() as log:
        assert replayed(graph, y) == 15
    graph.debug_dump(str(tmp_path / "kernels"))
    kernels = [run.name for run in log.runs if run.name != "transfer"]
    assert (tmp_path / "kernels").read_text().splitlines() == kernels
    with (second := torch.accelerator.Graph(pool=graph.pool())):
        z = y * 2
    assert replayed(second, z) == 30 and second.pool() == graph.pool()


def test_a_training_step_with_its_backward_pass():
    model = torch.nn.Sequential(torch.nn.Linear(6, 6), torch.nn.Tanh(), torch.nn.Linear(6, 1))
    ours, batches = copy.deepcopy(model).vulkan(), torch.randn(4, 5, 6)
    optimizers = {
        model: torch.optim.Adam(model.parameters(), 0.1),
        ours: torch.optim.Adam(ours.parameters(), 0.1, capturable=True),
    }

    def step(model, batch):
        optimizers[model].zero_grad()
        model(batch).square().mean().backward()
        optimizers[model].step()

    step(ours, batch := batches[0].vulkan())
    graph, _ = captured(lambda: step(ours, batch))
    for each in batches[1:]:
        batch.copy_(each)
        graph.replay()
    for each in batches:
        step(model, each)
    assert_close(ours.cpu().state_dict(), model.state_dict(), rtol=0, atol=1e-4)


def test_a_graphs_memory_is_kept_apart_until_it_ends():
    def reserved():
        torch.vulkan.empty_cache()
        return torch.vulkan.memory_reserved()

    x = ones(1 << 19)
    before = reserved()
    graph, y = captured(lambda: ((x + 1) * 2 + 3)[:4].clone())
    with_graph = reserved()
    assert with_graph >= before + 2 * x.nbytes
    other, z = captured(lambda: ((x + 2) * 2 + 3)[:4].clone(), pool=graph.pool())
    assert reserved() == with_graph
    bystanders = [torch.zeros_like(x) for _ in range(4)]
    assert replayed(graph, y).tolist() == [7] * 4 and replayed(other, z).tolist() == [9] * 4
    assert not any(each.any() for each in bystanders)
    del bystanders, y, z
    graph.reset()
    assert reserved() == with_graph
    del other
    assert reserved() <= before


def test_replays_draw_what_eager_calls_would():
    generator, x = torch.Generator("vulkan"), ones(1, 1, 4, 8).cumsum(2)
    compiled = torch.compile(lambda x: x + torch.rand_like(x))

    def draw():
        own = torch.randn(x.shape, device="vulkan", generator=generator)
        attended = F.scaled_dot_product_attention(x, x, x, dropout_p=0.5)
        return torch.cat([F.dropout(x), own, compiled(x), attended])

    def seed():
        torch.manual_seed(1)
        generator.manual_seed(2)

    seed()
    expected = [draw().cpu() for _ in range(2)]
    assert (expected[0] != expected[1]).flatten(1).any(1).all()
    seed()
    graph, drawn = captured(draw)
    assert_close([replayed(graph, drawn) for _ in range(2)], expected, rtol=0, atol=0)
    seed()
    assert torch.equal(replayed(graph, drawn), expected[0])


@pytest.mark.parametrize("backward", ["with it", "apart", "eager"])
def test_a_backward_pass_draws_what_its_forward_pass_did(backward):
    x = torch.randn(1, 1, 4, 8, device="vulkan", requires_grad=True)

    def forward():
        y = F.scaled_dot_product_attention(x, x, x, dropout_p=0.5)
        return checkpoint(F.dropout, y, use_reentrant=False) if backward == "with it" else y

    def gradient(y):
        return torch.autograd.grad(y.sum(), x)[0]

    torch.manual_seed(1)
    expected = gradient(forward()).cpu()
    graph, result = captured(lambda: gradient(forward()) if backward == "with it" else forward())
    torch.manual_seed(1)
    graph.replay()
    if backward == "apart":
        result = replayed(*captured(lambda: gradient(result)))
    assert_close((gradient(result) if backward == "eager" else result).cpu(), expected)


def test_a_compiled_function_is_captured_even_at_its_first_call():
    x, compiled = ones(7), torch.compile(lambda x: (x.sin() + 1).cumsum(0), fullgraph=True)
    if torch.__version__ >= "2.16":  # which refuses to trace during a capture
        compiled(x)
    graph, y = captured(lambda: compiled(x * 2) + 1)
    x.fill_(3)
    with pumice.profile() as log:
        assert_close(replayed(graph, y), (torch.full([7], 6.0).sin() + 1).cumsum(0) + 1)
    assert any("+" in run.name for run in log.runs)


def test_a_bad_index_is_reported_at_the_replay_that_meets_it():
    x, index = ones(4), torch.tensor([9], device="vulkan")
    graph, y = captured(lambda: x.index_select(0, index))
    torch.vulkan.synchronize()
    with pytest.raises(RuntimeError, match="index_select: index 9 is out of bounds for size 4"):
        replayed(graph, y)
    index.fill_(2)
    assert replayed(graph, y) == 1


def test_pinned_copies_and_a_kernels_own_uploads_are_replayed():
    given, taken = torch.zeros(1, 1, 8, 8).pin_memory(), torch.zeros(1, 1, 3, 3).pin_memory()

    def shrink(x):
        return F.interpolate(x, 3, mode="bilinear", antialias=True)

    def work():
        x = shrink(given.to("vulkan", non_blocking=True))
        first, second = (torch.tensor(each).vulkan() for each in (2.0, 3.0))
        taken.copy_(x * first + second, non_blocking=True)

    graph, _ = captured(work)
    torch.vulkan.empty_cache()
    given.normal_()
    graph.replay()
    torch.vulkan.synchronize()
    assert_close(taken, shrink(given) * 2 + 3)


def seed_between_draws(x):
    x.normal_()
    torch.manual_seed(5)
    x.normal_()


@pytest.mark.parametrize(
    ("deed", "message"),
    [
        (lambda x: x.sum().item(), "reading its results on the host"),
        (lambda x: x.cpu(), "reading its results on the host"),
        (lambda x: x.nonzero(), "nonzero: waiting for the device"),
        (lambda x: torch.vulkan.synchronize(), "waiting for the device"),
        (lambda x: torch.vulkan.Event(enable_timing=True).record(), "timing the device"),
        (lambda x: x.copy_(torch.zeros(3)), "memory that is not pinned"),
        (seed_between_draws, "seeding a generator"),
    ],
)
def test_what_cannot_be_captured_raises_and_spoils_only_the_graph(deed, message):
    x, graph = ones(3), torch.vulkan.VulkanGraph()
    graph.capture_begin()
    with pytest.raises(RuntimeError, match=f"{message}.* while a graph is being captured"):
        deed(x.add_(1))
    graph.capture_end()
    with pytest.raises(RuntimeError, match=f"its capture failed: .*{message}"):
        graph.replay()
    assert (x + 1).tolist() == [2, 2, 2]


def test_other_threads_go_on_as_usual():
    x = ones(3)
    with ThreadPoolExecutor(1) as other:
        graph, total = captured(lambda: other.submit(lambda: x.add_(1).sum().item()).result())
    graph.replay()
    assert total == 6 and x.tolist() == [2, 2, 2]


def test_a_replay_never_touches_memory_that_the_driver_has_back():
    torch.vulkan.empty_cache()
    x = torch.empty(torch.vulkan.memory_reserved() + (16 << 20), dtype=torch.uint8, device="vulkan")
    graph, _ = captured(x[:4].zero_)
    del x, _
    torch.vulkan.empty_cache()
    with pytest.raises(RuntimeError, match="a tensor that it uses has been freed"):
        graph.replay()


def test_calls_out_of_order_are_refused():
    graph = torch.vulkan.VulkanGraph()
    with pytest.raises(RuntimeError, match="is not being captured"):
        graph.capture_end()
    with pytest.raises(RuntimeError, match="already capturing"), torch.vulkan.graph(graph):
        captured(lambda: None)
    with pytest.raises(RuntimeError, match="must be captured, to the end, before it is replayed"):
        graph.replay()
    graph.capture_begin()
    with pytest.raises(RuntimeError, match=r"reset\(\) it"):
        graph.capture_begin()
    del graph
    assert not torch.vulkan.is_current_stream_capturing()
