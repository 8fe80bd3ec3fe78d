"""A squeeze-and-excitation block takes two dispatches."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import pumice
from support.compare import reference, to_device
from support.graphs import assert_near, kernels_of, run_exported

ERRORS = {torch.float32: 1e-5, torch.float16: 2e-3, torch.bfloat16: 1.6e-2}


def operands(batch, channels, height, width, hidden, dtype=torch.float32):
    x = torch.randn(batch, channels, height, width) + torch.randn(batch, channels, 1, 1)
    layers = [
        torch.randn(hidden, channels, 1, 1) / channels**0.5,
        torch.randn(hidden),
        torch.randn(channels, hidden, 1, 1) / hidden**0.5,
        torch.randn(channels),
    ]
    return [each.to(dtype) for each in (x.contiguous(memory_format=torch.channels_last), *layers)]


def by_convolutions(x, w1, b1, w2, b2):
    hidden = F.silu(F.conv2d(x.mean((-1, -2), keepdim=True), w1, b1))
    return F.conv2d(hidden, w2, b2).sigmoid() * x


def by_linear_layers(x, w1, b1, w2, b2):
    hidden = F.linear(x.mean((2, 3)), w1.flatten(1)).relu()
    gate = F.hardsigmoid(F.linear(hidden, w2.flatten(1), b2))
    return (x * gate[:, :, None, None].expand_as(x) + x).relu()


def on_tokens(x, w1, b1, w2, b2):
    tokens = x.flatten(2).mT
    hidden = F.gelu(F.linear(tokens.mean(1), w1.flatten(1), b1), approximate="tanh")
    return tokens * F.linear(hidden, w2.flatten(1)).tanh().unsqueeze(1)


def check(compiled, function, inputs):
    """Returns the kernels, but for those that rearrange a weight or a result."""
    result, kernels = kernels_of(compiled, *to_device(inputs))
    assert_near(result, reference(function, inputs, {}), ERRORS[inputs[0].dtype])
    names = [name.split("<")[0] for name in kernels]
    return [name for name in names if name not in ("copy", "transpose")]


@pytest.mark.parametrize("dtype", ERRORS, ids=str)
def test_sizes(dtype):
    compiled = torch.compile(by_convolutions, dynamic=True, fullgraph=True)
    for sizes in (
        (2, 72, 5, 7, 6),
        (2, 8, 61, 67, 3),
        (3, 200, 23, 19, 50),
        (2, 664, 11, 13, 128),
        (2, 40, 2, 3, 5),
    ):
        assert check(compiled, by_convolutions, operands(*sizes, dtype)) == ["squeeze", "excite"]


@pytest.mark.parametrize(
    ("function", "last"), [(by_linear_layers, "excite+add+relu"), (on_tokens, "excite")]
)
def test_other_spellings(function, last):
    compiled = torch.compile(function, fullgraph=True)
    assert check(compiled, function, operands(1, 24, 5, 7, 6)) == ["squeeze", last]


def test_infinity_reaches_only_what_it_would_in_eager_mode():
    x, w1, b1, w2, b2 = operands(2, 72, 5, 7, 6)
    x[0, 71, 4, 6] = w2[71, 5] = torch.inf
    result = torch.compile(by_convolutions)(*to_device([x, w1, b1, w2, b2]))
    expected = by_convolutions(x, w1, b1, w2, b2)
    assert expected[1, :71].isfinite().all()
    torch.testing.assert_close(result.cpu(), expected, equal_nan=True)


def keeps_its_gate(x, w1, b1, w2, b2):
    gate = F.conv2d(F.conv2d(x.mean((2, 3), keepdim=True), w1, b1).relu(), w2, b2).sigmoid()
    return x * gate, gate


def reads_only_padding(x, w1, b1, w2, b2):
    hidden = F.conv2d(x.mean((2, 3), keepdim=True), w1, b1, stride=3, padding=1).relu()
    return x * F.conv2d(hidden, w2, b2).sigmoid()


def gates_the_columns(x, w1, b1, w2, b2):
    hidden = F.conv2d(x.mean((2, 3), keepdim=True), w1, b1).relu()
    return x * F.conv2d(hidden, w2, b2).sigmoid().view(2, 1, 1, 8)


@pytest.mark.parametrize("function", [keeps_its_gate, reads_only_padding, gates_the_columns])
def test_what_only_looks_like_one(function):
    compiled = torch.compile(function, fullgraph=True)
    assert "squeeze" not in check(compiled, function, operands(2, 8, 3, 8, 4))


def test_planar_images_take_the_separate_kernels():
    x, *layers = operands(2, 8, 3, 8, 4)
    compiled = torch.compile(by_convolutions, fullgraph=True)
    assert "squeeze" not in check(compiled, by_convolutions, [x.contiguous(), *layers])


def test_torchvisions_block_compiled_and_exported(tmp_path):
    blocks = pytest.importorskip("torchvision.ops")
    model = nn.Sequential(nn.Conv2d(8, 24, 1), blocks.SqueezeExcitation(24, 6)).eval()
    x = torch.randn(1, 8, 5, 7)
    pumice.export(model, (x,), tmp_path / "model.pt2")
    with torch.no_grad():
        expected = model(x)
        result, kernels = kernels_of(torch.compile(model.vulkan()), x.vulkan())
    assert "squeeze<float32>" in kernels
    assert_near(result, expected)
    assert_near(run_exported(tmp_path / "model.pt2", [x]), expected)
