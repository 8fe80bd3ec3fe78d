"""How torch.compile behaves on the device."""

import copy
import threading
from unittest import mock

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint

from pumice import _C
from support.compare import assert_same, to_device
from support.graphs import check_compiled, kernels_of
from support.process import run_python


def chain(x):
    return (x * 2 + 1).relu()


@pytest.mark.parametrize(
    "options",
    [{}, {"backend": "pumice"}, {"backend": "inductor"}, {"mode": "reduce-overhead"}],
    ids=str,
)
def test_every_way_of_asking_reaches_the_engine(options):
    x = torch.randn(9)
    result, kernels = kernels_of(torch.compile(chain, **options), x.vulkan())
    assert_same(result, chain(x))
    assert kernels == ["mul+add+relu<float32>"]


@pytest.mark.parametrize("backend", ["inductor", "pumice"])
def test_other_devices_are_left_to_inductor(backend):
    with mock.patch("torch._inductor.compile_fx.compile_fx") as inductor:
        inductor.side_effect = lambda module, *_, **__: module.forward
        assert_same(torch.compile(chain, backend=backend)(x := torch.randn(3)), chain(x))
    assert inductor.call_count == 1


def test_importing_pumice_imports_no_compiler():
    run_python("import sys; assert not {'torch._dynamo', 'sympy'} & set(sys.modules)")


def test_a_graph_with_no_input():
    compiled = torch.compile(lambda: torch.arange(5, device="vulkan") * 2 + 1)
    assert compiled().tolist() == [1, 3, 5, 7, 9]


def test_a_node_that_the_engine_lacks_runs_eagerly_between_two_parts():
    kernels = check_compiled(lambda x: ((x + 1).abs().lgamma() * 2).sin(), torch.rand(8))
    assert kernels == ["add+abs<float32>", "lgamma<float32>", "mul+sin<float32>"]


def test_the_cpu_and_the_device_in_one_graph():
    def function(x, scale):
        return ((x * scale + 1).cpu().exp().to(x.device) - x).neg()

    x, scale = torch.randn(5), torch.tensor(0.5)
    assert_same(torch.compile(function, fullgraph=True)(x.vulkan(), scale), function(x, scale))


@torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True)
def test_sizes_that_depend_on_data():
    check_compiled(lambda x: (x[x > 0] * 2 + 1).cumsum(0), torch.randn(20))


def test_results_outlive_later_calls_and_changed_weights_are_seen():
    model = nn.Sequential(nn.Conv2d(8, 8, 3), nn.BatchNorm2d(8), nn.ReLU()).eval().vulkan()
    compiled, x = torch.compile(model), torch.randn(1, 8, 6, 6).vulkan()
    with torch.no_grad():
        first, expected = compiled(x), model(x)
        model[0].weight.neg_()
        model[1].running_var.fill_(4)
        assert_same((first, compiled(x)), (expected, model(x)))


def test_outputs_are_laid_out_as_in_eager_mode_and_share_nothing():
    def function(x, images, weight):
        return x.t() + 1, x.clone(), x.clone(), F.conv2d(images, weight)

    inputs = to_device((torch.randn(3, 4), torch.randn(2, 8, 5, 5), torch.randn(8, 8, 3, 3)))
    results = torch.compile(function)(*inputs)
    assert [each.stride() for each in results] == [each.stride() for each in function(*inputs)]
    assert len({each.data_ptr() for each in (*results, inputs[0])}) == 5


def test_an_output_that_is_a_view_stays_one():
    x = torch.zeros(4, 4).vulkan()
    row, whole, part = torch.compile(lambda x: (x[1], y := x + 1, y[2:]))(x)
    row += 5
    part += 5
    assert (x.sum().item(), whole.sum().item()) == (20, 56)


def accumulate(x, y):
    x.mul_(2).add_(y)
    return x.sum()


def swap(x, y):
    saved = x.clone()
    x.copy_(y)
    y.copy_(saved)


def shift(x, y):
    x.copy_(x.t().clone())
    y[1:] += x[0]
    return y * 2


def read_then_write(x, y):
    product = x @ y
    x.add_(1)
    return product, x.flip(0)


def read_through_another_dtype(x, y):
    bits = x.view(torch.int32).clone()
    x.add_(1)
    return bits


def read_through_other_strides(x, y):
    x.copy_(x.as_strided((40, 40), (1, 40)) * 2)


@pytest.mark.parametrize(
    "function",
    [
        accumulate,
        swap,
        shift,
        read_then_write,
        read_through_another_dtype,
        read_through_other_strides,
    ],
)
def test_inputs_are_changed_in_place(function):
    inputs = tuple(torch.randn(2, 40, 40))
    on_device = [each.vulkan() for each in inputs]
    result = torch.compile(function, fullgraph=True)(*on_device)
    assert_same((result, on_device), (function(*inputs), inputs), rtol=1e-4, atol=1e-4)


def test_an_update_in_place_is_one_kernel():
    x, y = torch.randn(2, 16).vulkan().unbind()
    _, kernels = kernels_of(torch.compile(lambda x, y: x.mul_(2).add_(y)), x.clone(), y)
    assert kernels == ["mul+add<float32>"]


def test_new_sizes_strides_and_offsets_need_no_new_graph_and_few_new_kernels():
    def function(x):
        return (x.reshape(-1, 4) * x.shape[0]).sum(1)[1:] / x.shape[1]

    compiled = torch.compile(function, dynamic=True)
    storage = torch.randn(4000)

    def check(rows, offset):
        x = storage[offset : offset + rows * 8].view(rows, 8)
        assert_same(compiled(to_device(x)), function(x))

    for rows in (3, 20, 100):
        check(rows, 0)
    check(5, 3)
    kernels = _C.compiled_kernels(0)
    with torch.compiler.set_stance("fail_on_recompile"):
        for rows in (*range(4, 60), 3):  # more than the cache of plans holds
            check(rows, 0)
    assert _C.compiled_kernels(0) == kernels


def test_empty_tensors():
    def function(x, y):
        return x + 1, (x @ y).sum(0), torch.cat([x, y]), x.t() @ x

    check_compiled(function, torch.randn(0, 3), torch.randn(3, 3))


def two_seeded_calls(function, x):
    torch.manual_seed(3)
    return [function(x), function(x)]


@pytest.mark.parametrize("fill", ["cauchy_", "exponential_", "geometric_"])
def test_random_fills_draw_what_eager_mode_would(fill):
    def draw(x):
        return getattr(x.clone(), fill)(0.3) + 1

    x = torch.empty(3, 4, device="vulkan")
    assert_same(two_seeded_calls(torch.compile(draw, fullgraph=True), x), two_seeded_calls(draw, x))


def test_dropout_draws_what_eager_mode_would_and_anew_at_each_call():
    def function(x):
        return F.dropout(F.dropout(x + 1, 0.5) + torch.rand_like(x), 0.25)

    x = torch.randn(100).vulkan()
    compiled = two_seeded_calls(torch.compile(function), x)
    assert_same(compiled, two_seeded_calls(function, x))
    assert not torch.equal(*compiled)


@pytest.mark.parametrize("mode", ["nearest", "bilinear", "bicubic"])
def test_resizing_stays_one_kernel_and_has_its_gradient(mode):
    def function(x):
        return F.interpolate(x, scale_factor=1.5, mode=mode)

    x = torch.randn(1, 2, 6, 8, requires_grad=True)
    assert len(check_compiled(function, x.detach())) == 1
    moved = x.detach().vulkan().requires_grad_()
    torch.compile(function, dynamic=True)(moved).square().sum().backward()
    function(x).square().sum().backward()
    assert_same(moved.grad, x.grad, rtol=1e-4, atol=1e-5)


def test_checkpointing():
    block = nn.Sequential(nn.Linear(6, 6), nn.GELU(), nn.Linear(6, 6), nn.Tanh())
    moved, x = copy.deepcopy(block).vulkan(), torch.randn(4, 6)
    block(x).sum().backward()
    torch.compile(lambda x: checkpoint(moved, x, use_reentrant=False))(x.vulkan()).sum().backward()
    assert_same([p.grad for p in moved.parameters()], [p.grad for p in block.parameters()])


def test_checkpointing_with_dropout():
    def function(x):
        return checkpoint(lambda x: F.dropout(x.sin()).exp(), x, use_reentrant=False).sum()

    x = torch.randn(50).vulkan().requires_grad_()
    gradients = []
    for run in (function, torch.compile(function)):
        torch.manual_seed(0)
        gradients += torch.autograd.grad(run(x), x)
    assert_same(*gradients)


def test_tensor_literals_and_list_indices():
    check_compiled(
        lambda x: x[:, [0, 2]] * torch.tensor(2.0) + x.new_tensor([1, 2]), torch.randn(2, 3)
    )


def test_a_bad_index_names_its_operator_and_leaves_the_graph_usable():
    compiled = torch.compile(lambda table, index: F.embedding(index, table) + 1)
    table = torch.zeros(4, 2).vulkan()
    with pytest.raises(RuntimeError, match=r"embedding.*index 9 is out of bounds for size 4"):
        compiled(table, torch.tensor([1, 9]).vulkan()).cpu()
    assert compiled(table, torch.tensor([1, 3]).vulkan()).sum().item() == 4


def test_what_the_device_cannot_do_falls_back_as_in_eager_mode():
    done = run_python(
        """
        x = torch.randn(5, dtype=torch.float64)
        with pumice.profile() as log:
            result = torch.compile(lambda x: (x.sin() + 1).float().exp() * 2)(x.vulkan())
        torch.testing.assert_close(result.cpu(), (x.sin() + 1).float().exp() * 2)
        assert pumice.fallbacks()
        assert "exp+mul<float32>" in [run.name for run in log.runs]
        """,
        PUMICE_LIMITS="float64=0",
        PUMICE_FALLBACK="quiet",
    )
    assert "will run eagerly" not in done.stderr


def test_plans_are_printed_on_request():
    done = run_python(
        "torch.compile(lambda x: (x @ x).relu())(torch.ones(16, 16).vulkan())",
        PUMICE_PRINT_PLANS="1",
    )
    assert "- matmul_fma+relu<float32>" in done.stderr
    assert "1 dispatches, 0 barriers" in done.stderr


def test_threads_share_a_compiled_function():
    compiled = torch.compile(lambda x: (x @ x).softmax(0) @ x)
    inputs = torch.randn(4, 16, 16)
    compiled(inputs[0].vulkan())
    results = {}

    def work(number):
        results[number] = [compiled(inputs[number].vulkan()).cpu() for _ in range(10)]

    threads = [threading.Thread(target=work, args=(number,)) for number in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for number, x in enumerate(inputs):
        assert_same(results[number], [(x @ x).softmax(0) @ x] * 10, rtol=1e-4, atol=1e-5)


def test_a_change_of_matmul_precision_is_seen():
    square = torch.compile(lambda x, y: x @ y)
    x, identity = torch.full((40, 40), 1 + 2.0**-10 + 2.0**-20).vulkan(), torch.eye(40).vulkan()
    has_units = torch.vulkan.get_device_properties().matrix_tiers["bfloat16"] != "fma"
    try:
        for precision in ("highest", "high", "highest"):
            torch.set_float32_matmul_precision(precision)
            assert torch.equal(square(x, identity), x) == (precision == "highest" or not has_units)
    finally:
        torch.set_float32_matmul_precision("highest")
