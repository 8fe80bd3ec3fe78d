"""Each kind of layer that export-time quantization leaves, against its reference on the CPU."""

import zipfile

import pytest
import torch
import torch.nn.functional as F

from support.graphs import Stateful, assert_near
from support.pt2e import compiled, dynamic, exported, layer, ops, static


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.pt2"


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


@pytest.mark.parametrize("name", LAYERS)
def test_zero_points_on_both_sides(name, path):
    sizes, kernel, make = LAYERS[name]
    model, x = make(), torch.randn(sizes)
    expected = model(x)
    for result, kernels in (exported(model, x, path), compiled(model, x)):
        assert_near(result, expected, 1e-5)
        assert any(each.startswith(kernel) for each in kernels)


def test_symmetric_parameters_and_per_channel_quantizers():
    def step(model, x):
        parameters = model.scales, model.zero_points, 1, -8, 7, torch.int8
        x = dynamic(x, ops.choose_qparams_symmetric.tensor)
        return ops.dequantize_per_channel(ops.quantize_per_channel(x, *parameters), *parameters)

    model = Stateful(step, scales=torch.rand(5) + 0.1, zero_points=torch.arange(5))
    x = torch.randn(3, 5, 2)
    expected = model(x)
    assert_near(compiled(model, x)[0], expected, 1e-6)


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
