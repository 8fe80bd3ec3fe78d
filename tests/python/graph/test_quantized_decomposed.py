"""Models from PyTorch's export-time quantization, against their own reference on the CPU."""

import zipfile

import pytest
import torch
import torch.ao.quantization.fx._decomposed
import torch.nn.functional as F
from torch import nn
from torchvision.models.resnet import BasicBlock

import pumice
from support import pt2e
from support.graphs import Stateful, assert_near, kernels_of, pumice_run, run_exported
from support.programs import with_statistics_of

ops = torch.ops.quantized_decomposed


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.pt2"


def exported(model, x, path, **options):
    """The result, and the kernels of its plan."""
    pumice.export(model, (x,), path, **options)
    (result,) = run_exported(path, [x])
    plan = pumice_run(path, "--input", path.with_name("in0.npy"), "--plan").stdout
    return result, [line.split()[1] for line in plan.splitlines()[:-1]]


def compiled(model, x, path):
    torch.compiler.reset()
    result, kernels = kernels_of(torch.compile(model.to("vulkan"), fullgraph=True), x.vulkan())
    return result.cpu(), kernels


def test_a_quantized_resnet_runs_in_int8(path):
    x = torch.randn(20, 16, 6, 6)
    layers = BasicBlock(16, 16), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(16, 24)
    model = pt2e.quantized(with_statistics_of(x, nn.Sequential(*layers)), x)
    expected = model(x)
    result, kernels = exported(model, x, path)
    pt2e.assert_within_steps(result, expected, model, 1)
    assert pt2e.int8_layers(kernels) == 3 and len(kernels) <= 6
    loaded = torch.export.load(path)
    pt2e.assert_within_steps(loaded.module()(x), expected, model, 1)
    assert all(each.dtype == torch.int8 for each in loaded.state_dict.values() if each.dim() > 1)
    pt2e.assert_within_steps(model.to("vulkan")(x.vulkan()).cpu(), expected, model, 1)


def bounds(dtype):
    return torch.iinfo(dtype).min, torch.iinfo(dtype).max, dtype


def layer(forward, *sizes, dtype=torch.int8, is_symmetric=False):
    """`forward` takes an input, a dequantized weight of these sizes, and a bias."""

    def step(model, x):
        parameters = model.scales, model.zero_points, 0, *bounds(dtype)
        return forward(x, ops.dequantize_per_channel(model.weight, *parameters), model.bias)

    low, high, _ = bounds(dtype)
    return Stateful(
        step,
        weight=torch.randint(low, high + 1, sizes, dtype=dtype),
        scales=torch.rand(sizes[0]) / 100,
        zero_points=torch.randint(low, high, sizes[:1]) * (not is_symmetric),
        bias=torch.randn(sizes[0]),
    )


def static(x, dtype=torch.int8):
    parameters = 1 / 32, 77, *bounds(dtype)
    return ops.dequantize_per_tensor(ops.quantize_per_tensor(x, *parameters), *parameters)


def dynamic(x, choose=ops.choose_qparams.tensor):
    parameters = *choose(x, -128, 127, 2**-12, torch.int8), *bounds(torch.int8)
    whole = ops.quantize_per_tensor.tensor(x, *parameters)
    return ops.dequantize_per_tensor.tensor(whole, *parameters)


# Each has an input's sizes, a kernel that must run, and what `layer` takes.
LAYERS = {
    "unsigned linear": (
        (2, 10, 32),
        "matmul_int8",
        lambda: layer(
            lambda x, w, b: F.linear(static(x, torch.uint8), w, b), 24, 32, dtype=torch.uint8
        ),
    ),
    "dynamic linear of a transposed batch": (
        (10, 2, 32),
        "matmul_int8",
        lambda: layer(lambda x, w, b: F.linear(dynamic(x.transpose(0, 1)), w, b), 24, 32),
    ),
    "grouped convolution": (
        (2, 6, 7, 5),
        "convolution_int8",
        lambda: layer(lambda x, w, b: F.conv2d(static(x), w, b, 2, 1, groups=2), 8, 3, 3, 3),
    ),
    "dynamic 1-D convolution": (
        (2, 4, 11),
        "convolution_int8",
        lambda: layer(lambda x, w, b: F.conv1d(dynamic(x), w, b, padding=2), 8, 4, 3),
    ),
}


@pytest.mark.parametrize(
    ("name", "run"), [*zip(LAYERS, (exported, compiled, compiled, exported), strict=True)]
)
def test_zero_points_on_both_sides(name, run, path):
    sizes, kernel, make = LAYERS[name]
    model, x = make(), torch.randn(sizes)
    expected = model(x)
    result, kernels = run(model, x, path)
    assert_near(result, expected, 1e-5)
    assert any(each.startswith(kernel) for each in kernels)


def test_symmetric_parameters_and_per_channel_quantizers(path):
    def step(model, x):
        parameters = model.scales, model.zero_points, 1, -8, 7, torch.int8
        x = dynamic(x, ops.choose_qparams_symmetric.tensor)
        return ops.dequantize_per_channel(ops.quantize_per_channel(x, *parameters), *parameters)

    model = Stateful(step, scales=torch.rand(5) + 0.1, zero_points=torch.arange(5))
    x = torch.randn(3, 5, 2)
    expected = model(x)
    assert_near(compiled(model, x, path)[0], expected, 1e-6)


@pytest.mark.parametrize(
    ("forward", "x"),
    [
        (F.linear, torch.linspace(-1, 2, 3 * 256).view(3, 256)),
        (lambda x, w, b: F.embedding(x, w), torch.tensor([[5, 127], [0, 5]])),
    ],
)
def test_a_weight_of_a_float_layer_stays_in_int8(forward, x, path):
    model = layer(forward, 128, 256)
    result, kernels = exported(model, x, path)
    assert_near(result, model(x), 1e-5)
    with zipfile.ZipFile(path) as archive:
        assert max(each.file_size for each in archive.infolist() if "/data/" in each.filename) == (
            model.weight.nbytes
        )
    lowered = torch.export.load(path).graph
    values = [node.meta["val"] for node in lowered.nodes if node.op == "call_function"]
    assert all(each.nbytes <= model.weight.nbytes for each in values), kernels
