"""Compiled training: what is saved, when it is freed, and which gradients are inside plans."""

import copy
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint

import pumice
from pumice._graph import memory_cuts, runner
from support.graphs import assert_near

RUN_GRAPH = "pumice.run_graph.default"


class Dispatched(TorchDispatchMode):
    """Collects the operators that compute anything."""

    def __init__(self):
        super().__init__()
        self.names = []

    @classmethod
    def ignore_compile_internals(cls):
        return True

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        if not op.is_view:
            self.names.append(str(op))
        return op(*args, **(kwargs or {}))


def leaf(*sizes, dtype=torch.float32):
    return torch.randn(*sizes).to("vulkan", dtype).requires_grad_()


def indices(limit, *sizes):
    return torch.randint(limit, sizes).to("vulkan")


def step(function, *inputs):
    """The result and the gradients, and the operators that both passes dispatched."""
    torch.manual_seed(1)
    with Dispatched() as forward:
        result = function(*inputs)
    outer = torch.empty_like(result).copy_(torch.randn(result.shape))
    with Dispatched() as backward:
        gradients = torch.autograd.grad(result, [x for x in inputs if x.requires_grad], outer)
    return [result, *gradients], forward.names + backward.names


def check_step(function, *inputs, error=2e-5, is_planned=True, **options):
    compiled = torch.compile(function, fullgraph=True, **options)
    step(compiled, *inputs)
    actual, operators = step(compiled, *inputs)
    assert_near(actual, step(function, *inputs)[0], error)
    assert not is_planned or set(operators) == {RUN_GRAPH}
    return compiled


def saved_by(function, *inputs):
    """The tensors that the forward pass keeps, other than its inputs."""
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(lambda x: saved.append(x) or x, lambda x: x):
        function(*inputs)
    return [each for each in saved if not any(each.is_set_to(x) for x in inputs)]


def peak_of(function, *inputs):
    before = torch.vulkan.memory_allocated()
    torch.vulkan.reset_peak_memory_stats()
    torch.autograd.grad(function(*inputs), [x for x in inputs if x.requires_grad])
    return torch.vulkan.max_memory_allocated() - before


def test_cheap_values_are_recomputed():
    def function(x, w):
        return (F.silu(x @ w) * 3).tanh().square().sum()

    inputs = leaf(8, 16), leaf(16, 32)
    assert [each.shape for each in saved_by(check_step(function, *inputs), *inputs)] == [(8, 32)]


@pytest.mark.parametrize(
    "multiply",
    [torch.mm, partial(checkpoint, torch.mm, use_reentrant=False)],
    ids=["plain", "checkpointed"],
)
def test_what_several_adapters_cast_to_float32_is_saved_once_and_narrow(multiply):
    def function(x, first, second):
        y = x.tanh().cumsum(0).detach()
        return multiply(y.float(), first) + multiply(y.float(), second)

    inputs = leaf(8, 16, dtype=torch.bfloat16).detach(), leaf(16, 4), leaf(16, 4)
    saved = saved_by(check_step(function, *inputs, error=1e-2), *inputs)
    assert [each.dtype for each in saved] == [torch.bfloat16]


@pytest.mark.parametrize(("slope", "count"), [(0.2, 1), (-0.2, 2)])
def test_leaky_relu_shares_its_result_with_the_next_layer(slope, count):
    def function(x, first, second):
        return F.leaky_relu(x @ first, slope) @ second

    inputs = leaf(8, 16), leaf(16, 12), leaf(12, 4)
    saved = saved_by(check_step(function, *inputs), *inputs)
    assert sum(each.numel() == 8 * 12 for each in saved) == count


def test_repeated_key_heads_are_not_saved():
    def function(q, k):
        repeated = k.cumsum(2)[:, :, None].expand(-1, -1, 4, -1, -1).flatten(1, 2)
        return F.scaled_dot_product_attention(q, repeated, repeated)

    inputs = leaf(1, 8, 6, 8), leaf(1, 2, 12, 8)
    saved = saved_by(torch.compile(function, fullgraph=True), *inputs)
    assert saved and all(each.numel() <= inputs[0].numel() for each in saved)


@pytest.mark.parametrize("start", [4, 5])
def test_the_gradients_of_slices_join_only_where_they_tile(start):
    def function(x):
        return torch.cat([-x[:, start:], x[:, :4]], 1) * 3

    compiled = check_step(function, x := leaf(6, 8))
    result = compiled(x)
    with pumice.profile() as log:
        torch.autograd.grad(result, x, result)
    assert (len([each for each in log.runs if each.name != "poison"]) <= 3) == (start == 4)


def test_equal_random_calls_stay_apart_and_checkpointing_keeps_their_results():
    def noisy(x):
        return (F.dropout(x, 0.5) * torch.randn_like(x) * torch.randn_like(x)).sin()

    check_step(lambda x: checkpoint(noisy, x, use_reentrant=False), leaf(64), is_planned=False)


@pytest.mark.parametrize("is_strided", [False, True])
def test_nothing_is_recomputed_from_an_input_that_has_changed(is_strided):
    def function(x, state):
        result = (x * (state + 1)).sin()
        state.mul_(3)
        return result * state

    x = leaf(8)
    results = []
    for each in (function, torch.compile(function, fullgraph=True)):
        state = torch.arange(16.0, device="vulkan")[:: 1 + is_strided][:8]
        results.append([step(each, x, state)[0], state])
    assert_near(*results)


def test_the_gradient_of_a_maximum_finds_it_despite_rounding():
    def function(x, y):
        return (x * y + x).amax(1)

    check_step(function, *(leaf(16, 8, dtype=torch.bfloat16) for _ in "xy"), error=2e-2)


@pytest.mark.parametrize("dynamic", [False, True])
def test_saved_tensors_are_freed_as_the_backward_pass_goes(monkeypatch, dynamic):
    def function(x, *weights):
        for weight in weights:
            x = (x @ weight).tanh()
        return x.sum()

    monkeypatch.setattr(memory_cuts, "_MIN_SPARE_BYTES", 0)
    inputs = leaf(64, 64), *(leaf(64, 64) for _ in range(12))
    if not dynamic:  # with dynamic sizes PyTorch refuses retain_graph
        result = torch.compile(function, fullgraph=True, dynamic=False)(*inputs)
        assert_near(*(torch.autograd.grad(result, inputs, retain_graph=True) for _ in "12"), 0)
    compiled = check_step(function, *inputs, dynamic=dynamic)
    # One plan would hold 12 activations beside 13 gradients.
    assert peak_of(compiled, *inputs) <= 18 * inputs[0].nbytes


def test_buffers_are_updated_once_in_a_pass_that_is_cut(monkeypatch):
    def every_product(graph):
        return {node for node in graph.nodes if node.target is torch.ops.aten.mm.default}

    monkeypatch.setattr(memory_cuts, "find_cuts", every_product)
    layers = [each for _ in "123" for each in (nn.Linear(8, 8, bias=False), nn.BatchNorm1d(8))]
    model, x = nn.Sequential(*layers).to("vulkan"), leaf(16, 8)
    twin = copy.deepcopy(model)
    actual, operators = step(torch.compile(model, fullgraph=True), x)
    assert_near([actual, *model.buffers()], [step(twin, x)[0], *twin.buffers()])
    assert operators.count(RUN_GRAPH) >= 6


def _padded(logits, labels):
    labels = F.pad(labels, (0, 1), value=-100)[..., 1:].contiguous()
    return F.cross_entropy(logits.float().view(-1, logits.size(-1)), labels.view(-1))


def _shifted(logits, labels):
    shifted = logits.float()[:, :-1].contiguous()
    return F.cross_entropy(shifted.view(-1, logits.size(-1)), labels[:, 1:].reshape(-1))


def _autocast(logits, labels):
    with torch.autocast("vulkan", torch.bfloat16):
        return F.cross_entropy(logits.flatten(0, 1), labels.flatten(), reduction="sum")


def _smoothed(logits, labels):
    return F.cross_entropy(logits.float().flatten(0, 1), labels.flatten(), label_smoothing=0.1)


def _transposed(logits, labels):
    weight = torch.arange(logits.size(-1), device=logits.device) / 100
    return F.cross_entropy(logits.float().mT, labels, weight, reduction="none").sum()


def _checkpointed(logits, labels):
    return checkpoint(_padded, logits, labels, use_reentrant=False)


@pytest.mark.parametrize(
    "loss", [_padded, _shifted, _autocast, _smoothed, _transposed, _checkpointed]
)
def test_cross_entropy_makes_no_float32_logits(loss):
    logits, labels = leaf(2, 16, 1000, dtype=torch.bfloat16), indices(1000, 2, 16)
    labels[0, 3:6] = -100
    compiled = check_step(loss, logits, labels, error=2e-2)
    # The saved copy and the gradient, and for a slice that one's too. float32 would add 1 more.
    assert peak_of(compiled, logits, labels) < (3.5 if loss is _shifted else 2.5) * logits.nbytes


def test_cross_entropy_keeps_small_losses_and_masked_classes_at_any_size():
    def function(logits, labels):
        return F.nll_loss(logits.log_softmax(-1), labels, reduction="none")

    for rows, classes in ((5, 300), (3, 40_001)):
        logits, labels = leaf(rows, classes).detach() + 1000, indices(200, rows)
        logits[:, 200:260] = -torch.inf
        logits[range(rows), labels] += 11
        check_step(function, logits.requires_grad_(), labels, error=1e-3, dynamic=True)


def test_cross_entropy_of_logits_that_are_then_overwritten():
    def function(logits, labels):
        loss = F.cross_entropy(logits[1:].float(), labels)
        with torch.no_grad():
            logits.zero_()
        return loss

    logits, labels = leaf(5, 300, dtype=torch.bfloat16), indices(300, 4)
    results = [
        step(each, logits.detach().clone().requires_grad_(), labels)[0]
        for each in (torch.compile(function, fullgraph=True), function)
    ]
    assert_near(*results, 1e-2)


@pytest.mark.parametrize("classes", [10, 1000])
def test_cross_entropy_reports_a_bad_label(classes):
    compiled = torch.compile(lambda *inputs: F.cross_entropy(*inputs), fullgraph=True)
    with pytest.raises((RuntimeError, IndexError), match=f"target {classes} is out of bounds"):
        compiled(leaf(2, classes), torch.tensor([0, classes], device="vulkan")).item()


GRADIENTS = {
    "activations": lambda x, w: F.prelu(F.elu(x).abs() - 1, w[:4, 0]) + F.elu_(x * 2),
    "rms_norm": lambda x, w: F.rms_norm(x, [6], w[0]),
    "padding": lambda x, w: F.pad(F.pad(x, (1, 2, 3, 0), "reflect")[0], (2, 1), "replicate") * 2,
    "adaptive_max_pool": lambda x, w: F.adaptive_max_pool2d(x, (3, 4)),
    "grid_sample": lambda x, w: F.grid_sample(x, w.view(2, 3, 3, 2), align_corners=True),
    "embedding": lambda x, w: F.embedding(x.argmax(-1), w, padding_idx=1),
    "index_select": lambda x, w: w.index_select(1, x.argmax(-1).flatten()),
    "index": lambda x, w: w[x.argmax(-1)],
    "views": lambda x, w: x.unfold(2, 3, 2).diagonal(1, 1, 3).flatten(),
    "cross_entropy": lambda x, w: F.cross_entropy(x, x.argmax(1)) + F.nll_loss(w, w.argmin(1)),
}


@pytest.mark.parametrize("name", GRADIENTS)
def test_gradients_are_inside_plans(name):
    def function(x, w):
        return GRADIENTS[name](x, w) + x.sum() / 100 + w.sum() / 100

    check_step(function, leaf(2, 4, 5, 6), leaf(6, 6))


def test_a_residual_block_keeps_its_statistics_and_fuses_its_activations():
    torch.manual_seed(0)
    layers = nn.Sequential(nn.Conv2d(8, 8, 1, bias=False), nn.BatchNorm2d(8)).to("vulkan")
    x = leaf(2, 8, 6, 6)

    def function(x, *_):
        return F.max_pool2d((layers(x) + x).relu(), 3, 2, 1)

    compiled = check_step(function, x, *layers.parameters())
    statistics = []
    for each in (function, compiled):
        layers[1].reset_running_stats()
        with pumice.profile() as log:
            each(x, *layers.parameters()).sum().backward()
        statistics.append([buffer.clone() for buffer in layers.buffers()])
    assert_near(*statistics)
    names = {each.name.partition("<")[0] for each in log.runs}
    assert {"batch_norm+add+relu", "pool_gradient_tiles+threshold_backward"} <= names


def test_attention_drops_the_same_scores_in_both_passes():
    def function(q, k, v):
        first, second = (F.scaled_dot_product_attention(q, k, v, dropout_p=0.3) for _ in "12")
        return first * second

    inputs = [leaf(1, 2, 12, 8) for _ in "qkv"]
    compiled = check_step(function, *inputs)
    assert not torch.equal(compiled(*inputs), compiled(*inputs))


def test_a_refused_plan_runs_the_operators_of_training_eagerly(monkeypatch):
    def function(x, labels):
        attended = F.scaled_dot_product_attention(x, x, x, dropout_p=0.3)
        return F.cross_entropy(attended.flatten(1).repeat(1, 3), labels)

    def refuse(*_):
        raise NotImplementedError("it is refused")

    monkeypatch.setattr(runner, "_run_graph", refuse)
    with pytest.warns(UserWarning, match="it is refused"):
        check_step(function, leaf(1, 2, 12, 8), indices(500, 1), is_planned=False)


def test_deterministic_mode_gets_no_atomics():
    inputs = leaf(6, 4), indices(6, 32)
    torch.use_deterministic_algorithms(True)
    try:
        with pumice.profile() as log:
            check_step(lambda w, ids: F.embedding(ids, w), *inputs, is_planned=False)
    finally:
        torch.use_deterministic_algorithms(False)
    names = {each.name.partition("<")[0] for each in log.runs}
    assert "in_order" in names and "accumulate" not in names


@pytest.mark.parametrize(
    "make",
    [
        partial(torch.optim.AdamW, lr=0.1, amsgrad=True),
        partial(torch.optim.SGD, lr=0.1, momentum=0.9, weight_decay=0.1, nesterov=True),
    ],
    ids=["AdamW", "SGD"],
)
def test_an_optimizer_passes_over_each_parameter_once(make):
    results = []
    for compile in (lambda step: step, torch.compile):
        torch.manual_seed(0)
        weights = [leaf(40, 8), leaf(300)]
        for weight in weights:
            weight.grad = weight.detach().sin()
        optimizer = make(weights)
        optimizer.step()
        update = compile(optimizer.step)
        update()
        with Dispatched() as mode, pumice.profile() as log:
            update()
        results.append([weights, [*optimizer.state.values()]])
    assert_near(*results, 2e-5)
    assert [name for name in mode.names if not name.startswith("profiler")] == [RUN_GRAPH]
    # Adam's bias corrections take a tiny dispatch more.
    assert len([each for each in log.runs if each.name != "poison"]) <= 2 * len(weights)


@pytest.mark.parametrize("autocasts", [False, True])
def test_an_input_that_eager_mode_does_not_save_may_change_between_the_passes(autocasts):
    def gradients(function):
        torch.manual_seed(0)
        x, weight = (torch.randn(8, 8, device="vulkan", requires_grad=True) for _ in range(2))
        with torch.autocast("vulkan", torch.float16, enabled=autocasts):
            result = function(x, weight)
        with torch.no_grad():
            x.add_(1)
            if autocasts:
                weight.add_(1)
        return torch.autograd.grad(result.sum(), (x, weight))

    def function(x, weight):
        return ((x + 1).tanh() @ weight).sin()

    assert_near(gradients(torch.compile(function)), gradients(function), 5e-3)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_logits_may_change_between_the_passes(dtype):
    def loss(logits, labels):
        return F.cross_entropy(logits[:, :-1].float().flatten(0, 1), labels)

    def gradient(function):
        torch.manual_seed(0)
        logits = torch.randn(2, 4, 300, device="vulkan", dtype=dtype, requires_grad=True)
        result = function(logits, torch.arange(6, device="vulkan"))
        with torch.no_grad():
            logits.zero_()
        return torch.autograd.grad(result, logits)

    assert_near(gradient(torch.compile(loss)), gradient(loss), 1e-2)
