"""Models lowered by the partitioner, and run by ExecuTorch's own runtime."""

import pytest
import torch
import torch.nn.functional as F
import torchvision
from executorch.exir import ExecutorchBackendConfig, to_edge_transform_and_lower
from executorch.exir.passes.init_mutable_pass import InitializedMutableBufferPass
from executorch.runtime import Runtime
from torch import nn

import pumice
from pumice.executorch import PumicePartitioner
from support import pt2e
from support.graphs import Function, Stateful, assert_near
from support.manual import snippets
from support.programs import with_statistics_of


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def lowered(program):
    return to_edge_transform_and_lower(program, partitioner=[PumicePartitioner()])


def delegated(model, inputs, **options):
    """What runs the .pte file, and the names of the calls that ExecuTorch itself makes."""
    edge = lowered(torch.export.export(model, inputs, **options))
    nodes = edge.exported_program().graph.nodes
    calls = [node.target.__name__ for node in nodes if node.op == "call_function"]
    pte = edge.to_executorch().buffer

    def run(*inputs):
        program = Runtime.get().load_program(pte)
        return program.load_method("forward").execute(inputs)

    return run, [name for name in calls if name != "getitem"]


def test_mobilenet_is_one_delegate_and_runs_on_the_device():
    model = with_statistics_of(torch.randn(4, 3, 64, 64), torchvision.models.mobilenet_v3_large())
    x = torch.randn(1, 3, 64, 64)
    run, calls = delegated(model, (x,))
    assert calls == ["executorch_call_delegate"]
    with pumice.profile() as log:
        assert_near(run(x), model(x).detach())
    assert any("hardswish" in each.name and "convolution" in each.name for each in log.runs)


@pytest.mark.parametrize("options", [{}, {"is_dynamic": True}], ids=["static", "dynamic"])
def test_a_quantized_model_is_one_delegate_and_runs_in_int8(options):
    layers = nn.Conv2d(3, 16, 3, padding=1), nn.ReLU(), nn.Flatten(2), nn.Linear(64, 24)
    x = torch.randn(2, 3, 8, 8)
    model = pt2e.quantized(nn.Sequential(*layers), x, **options)
    run, calls = delegated(model, (x,))
    assert calls == ["executorch_call_delegate"]
    with pumice.profile() as log:
        (result,) = run(x)
    # The dynamic quantizer leaves convolutions in float.
    assert pt2e.int8_layers(each.name for each in log.runs) == (1 if options else 2)
    assert_near(result, model(x), 0.01)  # a little over one step of the output


def test_float16_pooling_gives_the_cpus_values_and_indices():
    convolution = nn.Conv2d(3, 8, 1)
    # Small whole numbers make ties, and no rounding. Indices pass what float16 could count.
    for weight in convolution.parameters():
        weight.data = torch.randint(-2, 3, weight.shape).float()
    model = nn.Sequential(convolution, nn.ReLU(), nn.MaxPool2d(3, 2, 1, return_indices=True)).half()
    x = torch.randint(-8, 9, (1, 3, 80, 80)).half()
    run, calls = delegated(model, (x,))
    assert calls == ["executorch_call_delegate"]
    values, indices = run(x)
    assert indices.dtype == torch.int64 and indices.max() > 4096
    torch.testing.assert_close((values, indices), model(x), rtol=0, atol=0)


def test_antialiased_resizing_is_delegated_and_drawing_is_not():
    def resize(x):
        return F.interpolate(x, (5, 7), mode="bilinear", antialias=True), torch.rand(3)

    x = torch.randn(1, 3, 20, 12)
    run, calls = delegated(Function(resize), (x,))
    assert sorted(calls) == ["aten.rand.default", "executorch_call_delegate"]
    assert_near(run(x)[0], resize(x)[0])


def test_attention_with_a_dynamic_batch():
    model = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True).eval()
    shapes = ({0: torch.export.Dim("batch", max=8)},)
    run, calls = delegated(model, (torch.randn(3, 5, 16),), dynamic_shapes=shapes)
    assert calls == ["executorch_call_delegate"]
    for batch in (2, 7):
        x = torch.randn(batch, 5, 16)
        assert_near(run(x), model(x).detach())


def test_an_operator_that_pumice_lacks_is_left_to_executorch():
    model = Function(lambda x: torch.cdist(x.relu(), x, p=1).t().tanh())
    x = torch.randn(4, 3)
    run, calls = delegated(model, (x,))
    assert calls.count("executorch_call_delegate") == 2 and len(calls) == 3
    assert_near(run(x), model(x))


def test_a_bad_index_is_an_error_that_names_its_operator(capfd):
    run, _ = delegated(nn.Embedding(4, 2), (torch.tensor([1, 2]),))
    with pytest.raises(RuntimeError):
        run(torch.tensor([1, 9]))
    assert "embedding.default: index 9 is out of bounds" in capfd.readouterr().err


def test_the_delegate_owns_a_decoders_cache():
    def step(model, x, positions):
        model.keys.index_copy_(2, positions, x)
        model.values.index_copy_(2, positions, x.sin())
        is_visible = torch.arange(8) <= positions[:, None]
        return F.scaled_dot_product_attention(x, model.keys, model.values, is_visible)

    model = Stateful(step, keys=torch.zeros(1, 2, 8, 4), values=torch.zeros(1, 2, 8, 4))
    model.keys = nn.Buffer(model.keys, persistent=False)
    x, length = torch.randn(1, 2, 8, 4), torch.export.Dim("length", min=1, max=8)
    examples, shapes = (x[:, :, :3].clone(), torch.arange(3)), (({2: length}, {0: length}),)
    edge = lowered(torch.export.export(model, examples, dynamic_shapes=shapes))
    assert not edge.exported_program().graph_signature.buffers
    pte = edge.to_executorch().buffer
    programs = [Runtime.get().load_program(pte) for _ in range(2)]
    first, second = (program.load_method("forward") for program in programs)
    expected = F.scaled_dot_product_attention(x, x, x.sin(), is_causal=True)
    for start, end in ((0, 5), (5, 6), (6, 7), (7, 8)):
        new, positions = x[:, :, start:end].contiguous(), torch.arange(start, end)
        assert_near(first.execute((new, positions)), expected[:, :, start:end])
        second.execute((-new, positions))  # which has a cache of its own
        with pytest.raises(RuntimeError):
            first.execute((new, positions + 8))


def test_state_that_executorch_must_see_stays_with_it():
    def step(model, x):
        model.private += x
        model.shared += x
        return torch.cdist(model.shared, model.private * 2, p=1)

    model = Stateful(step, private=torch.ones(4, 3), shared=torch.zeros(4, 3))
    edge = lowered(torch.export.export(model, (torch.ones(4, 3),)))
    assert edge.exported_program().graph_signature.buffers == ("shared",)
    initialized = ExecutorchBackendConfig(passes=[InitializedMutableBufferPass(["shared"])])
    pte = edge.to_executorch(initialized).buffer
    program = Runtime.get().load_program(pte)
    method = program.load_method("forward")
    for x in torch.randn(3, 4, 3):
        assert_near(method.execute([x]), model(x))


def test_the_manuals_snippet():
    (snippet,) = snippets("docs/export.md", "python", "ExecuTorch")
    model, x = nn.Linear(4, 2), torch.randn(3, 4)
    exec(snippet, names := {"torch": torch, "model": model, "x": x})
    program = Runtime.get().load_program(names["pte"].buffer)
    torch.testing.assert_close(program.load_method("forward").execute([x])[0], model(x))


def test_a_users_kernel_is_refused():
    shader = torch.vulkan.compile_shader("kernel void one(out tensor y) { store(y, 0, 1); }")

    def function(x):
        shader.one(y := x + 1)
        return y

    with pytest.raises(NotImplementedError, match="cannot carry a kernel"):
        lowered(torch.export.export(Function(function), (torch.ones(1),)))


@pytest.mark.parametrize("gives_power", [True, False])
def test_a_spectrogram_is_one_delegate(gives_power):
    def front_end(module, sound):
        spectrum = torch.stft(sound, 16, 4, window=module.window, return_complex=True)
        power = torch.view_as_real(spectrum).square().sum(-1)  # the Edge dialect refuses abs
        return power if gives_power else spectrum.contiguous()

    model, sound = Stateful(front_end, window=torch.hann_window(16)), torch.randn(2, 64)
    run, calls = delegated(model, (sound,))
    assert calls == ["executorch_call_delegate"]
    assert_near(run(sound), model(sound))
