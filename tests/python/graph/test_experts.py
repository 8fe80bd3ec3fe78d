"""Mixtures of experts, and sampling, in one plan."""

import copy

import pytest
import torch
import transformers
from torch import nn

import pumice
from support.compare import assert_same, to_device
from support.decoders import DECODERS
from support.gemm_inputs import whole_numbers
from support.graphs import Function, assert_near, check_compiled, kernels_of, run_exported

EXACT = {"rtol": 0, "atol": 0}
WIDTH = 64


class Routed(nn.Module):
    """The first layer's router and experts."""

    def __init__(self, model):
        super().__init__()
        self.block = model.model.layers[0].mlp

    def forward(self, x):
        out = self.block(x)
        return out[0] if isinstance(out, tuple) else out


def routed(family, implementation="grouped_mm"):
    sizes = {"hidden_size": WIDTH, "intermediate_size": 32, "num_experts_per_tok": 2}
    sizes |= {"num_hidden_layers": 1, "num_attention_heads": 4, "num_key_value_heads": 2}
    sizes |= {"vocab_size": 8, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
    sizes |= {"num_experts" if family == "Olmoe" else "num_local_experts": 8}
    kind = getattr(transformers, f"{family}ForCausalLM")
    model = Routed(kind(kind.config_class(experts_implementation=implementation, **sizes)))
    for weight in model.parameters():
        nn.init.normal_(weight, std=0.2)
    return model.eval()


def run_as_one_plan(function, *inputs):
    compiled = torch.compile(function, fullgraph=True)
    result, kernels = kernels_of(compiled, *inputs)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        compiled(*inputs)
    called = [event.name for event in profile.events() if "::" in event.name]
    views = {"aten::view", "aten::reshape", "aten::as_strided", "aten::_unsafe_view"}
    assert [name for name in called if name not in views] == ["pumice::run_graph"]
    return result, kernels


def count(kernels, name):
    return sum(name in kernel for kernel in kernels)


@pytest.mark.parametrize(("family", "most"), [("Mixtral", 8), ("Olmoe", 7), ("GptOss", 9)])
@torch.no_grad()
def test_one_token_reads_its_experts_in_place(family, most):
    model, x = routed(family), torch.randn(1, 1, WIDTH)
    expected = model(x)
    result, kernels = run_as_one_plan(model.vulkan(), x.vulkan())
    assert_near(result, expected)
    assert count(kernels, "grouped_gemv") == 2
    assert count(kernels, "sort_by_rank") == 1
    assert len(kernels) <= most, kernels


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@torch.no_grad()
def test_a_prompt_is_one_plan(dtype):
    model, x = routed("Olmoe").to(dtype), torch.randn(1, 40, WIDTH, dtype=dtype)
    # Rounding could choose other experts than the CPU does.
    model.block.gate.weight.copy_(torch.eye(8, WIDTH))
    x[..., :8] = torch.rand(40, 8).argsort() / 2
    expected = model(x)
    result, kernels = run_as_one_plan(model.vulkan(), x.vulkan())
    assert_near(result, expected, 2e-4 if dtype == torch.float32 else 2e-2)
    assert count(kernels, "grouped_fma") + count(kernels, "grouped_cooperative") == 2


def test_compiled_training():
    model, x = routed("Olmoe"), torch.randn(1, 40, WIDTH)
    if not hasattr(torch.ops.transformers, "grouped_mm_fallback_backward"):
        pytest.skip("this Transformers cannot trace its backward pass in float32")
    model(x).square().sum().backward()
    moved = copy.deepcopy(model).vulkan()
    moved.zero_grad()
    with pumice.profile() as log:
        torch.compile(moved, fullgraph=True)(x.vulkan()).square().sum().backward()
    assert_near(*([weight.grad for weight in each.parameters()] for each in (moved, model)))
    assert count([each.name for each in log.runs], "grouped_fma") >= 5


@torch.no_grad()
def test_eager_generation_copies_no_expert():
    model, prompt = DECODERS["qwen3_moe"](experts_implementation="batched_mm"), torch.tensor([[5]])
    settings = {"max_new_tokens": 2, "min_new_tokens": 2, "do_sample": False}
    expected = model.generate(prompt, **settings)
    with pumice.profile() as log:
        assert_same(model.vulkan().generate(prompt.vulkan(), **settings), expected)
    assert count([each.name for each in log.runs], "grouped_gemv") == 8


@pytest.mark.parametrize("implementation", ["grouped_mm", "batched_mm"])
def test_one_exported_file_takes_tokens_and_prompts(implementation, tmp_path):
    model, path = routed("Olmoe", implementation), tmp_path / "model.pt2"
    shapes = ({1: torch.export.Dim("tokens", min=1, max=64)},)
    pumice.export(model, (torch.randn(1, 3, WIDTH),), path, dynamic_shapes=shapes)
    for tokens in (1, 40):
        x = torch.randn(1, tokens, WIDTH)
        assert_near(run_exported(path, [x]), model(x).detach())


GATHERED = {
    "left": lambda table, index, x: torch.bmm(table[index], x.mT),
    "right": lambda table, index, x: torch.bmm(x, table[index]),
    "transposed": lambda table, index, x: x @ table[index].mT,
}


@pytest.mark.parametrize(
    ("form", "batches", "rows", "kernel"),
    [
        *((form, 4, 1, "grouped_gemv") for form in GATHERED),
        ("left", 4, 2, "grouped_gemv"),
        ("transposed", 4, 30, "grouped_"),
        ("left", 40, 1, "sort"),
    ],
)
def test_gathered_matrices_are_not_copied(form, batches, rows, kernel):
    table, x = (whole_numbers(shape, torch.half) for shape in [(5, 24, 24), (batches, rows, 24)])
    index = torch.randint(-5, 5, (batches,))
    kernels = check_compiled(GATHERED[form], table, index, x, **EXACT)
    assert count(kernels, kernel) == count(kernels, "grouped_") == 1
    assert len(kernels) == 1 or kernel == "sort"


@pytest.mark.parametrize(("batches", "rows"), [(4, 1), (4, 30), (40, 1)])
def test_a_bad_index_of_a_matrix_is_reported(batches, rows):
    table, x = to_device((torch.ones(5, 24, 24).half(), torch.ones(batches, rows, 24).half()))
    torch.compile(GATHERED["transposed"])(table, torch.full((batches,), 5).vulkan(), x)
    with pytest.raises(RuntimeError, match="index 5 is out of bounds for size 5"):
        torch.vulkan.synchronize()


def test_a_table_may_change_after_it_is_gathered_from():
    def function(table, index, x):
        chosen = table[index]
        table.add_(1)
        return torch.bmm(x, chosen), table.clone()

    table, x = (whole_numbers(shape, torch.float32) for shape in [(5, 24, 24), (2, 1, 24)])
    inputs = table, torch.tensor([4, 0]), x
    assert_same(torch.compile(function)(*to_device(inputs)), function(*inputs), **EXACT)


def test_small_matrices_are_gathered_and_multiplied_many_to_a_workgroup():
    table, x = (whole_numbers(shape, torch.float32) for shape in [(5, 3, 3), (40, 1, 3)])
    kernels = check_compiled(GATHERED["transposed"], table, torch.arange(40) % 5, x, **EXACT)
    assert count(kernels, "matmul_vectors") == 1


def test_gathered_matrices_that_have_another_reader():
    def function(table, index, x):
        return torch.bmm(x, table[index]), table[index].mT + 1

    table, x = (whole_numbers(shape, torch.half) for shape in [(5, 24, 24), (4, 1, 24)])
    kernels = check_compiled(function, table, torch.tensor([4, 0, 0, 2]), x, **EXACT)
    assert count(kernels, "grouped_gemv") == 1


@pytest.mark.parametrize("length", [50, 5000])
def test_work_on_sorted_positions_joins_the_sort(length):
    x = torch.randperm(length).float()
    kernels = check_compiled(lambda x: (x.topk(40).indices - 9).sigmoid(), x)
    assert "sigmoid" in kernels[-1]
    assert len(kernels) == 1 + (length > 50)


def test_a_constant_needs_no_copy_and_stays_constant():
    def function(x):
        constant = torch.tensor([1.0, 2.0], device=x.device)
        return x + constant, constant

    x = torch.ones(2, device="vulkan")
    _, kernels = run_as_one_plan(lambda x: function(x)[0], x)
    assert len(kernels) == 1
    compiled = torch.compile(function, fullgraph=True)
    compiled(x)[1].zero_()
    assert [each.tolist() for each in compiled(x)] == [[2, 3], [1, 2]]


def test_histc_of_a_known_range(tmp_path):
    x = torch.tensor([-1, 0, 0, 3, 7, 8])
    result, kernels = run_as_one_plan(lambda x: x.int().histc(8, 0, 7), x.vulkan())
    assert result.tolist() == [2, 0, 0, 1, 0, 0, 0, 1]
    assert len(kernels) == 1
    with pytest.raises(NotImplementedError, match="a range that depends on its data"):
        pumice.export(Function(torch.histc), (x.float(),), tmp_path / "model.pt2")


def test_compiled_sampling_draws_what_eager_mode_does():
    warpers = [transformers.TopKLogitsWarper(50), transformers.TopPLogitsWarper(0.9)]

    def sample(scores):
        for warper in warpers:
            scores = warper(None, scores)
        weights = scores.softmax(-1)
        return weights.multinomial(1), weights.multinomial(1), weights.multinomial(3, True)

    scores = torch.randn(4, 3000).vulkan()
    torch.manual_seed(1)
    expected = [sample(scores), sample(scores)][1]
    torch.manual_seed(1)
    result, kernels = run_as_one_plan(sample, scores)
    assert_same(result, expected)
    assert count(kernels, "winner") == 2
