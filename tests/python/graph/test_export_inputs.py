"""Export keeps each input, each size in its range, and what `as_strided` addresses."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.export import Dim

import pumice
from pumice._cli import main as pumice_command
from support.compare import assert_same
from support.graphs import Function, run_exported


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.pt2"


class Difference(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("scale", torch.full([2], 2.0))

    def forward(self, a, b):
        return a - self.scale * b


@pytest.mark.parametrize(
    "examples",
    [
        lambda model, x: ((x, x), {}),
        lambda model, x: ((x,), {"b": x}),
        lambda model, x: ((x, x[:]), {}),
        lambda model, x: ((x, model.scale), {}),
    ],
    ids=["twice", "by keyword", "a view", "a buffer"],
)
def test_one_example_tensor_in_two_places(examples, path):
    args, kwargs = examples(model := Difference(), torch.zeros(2))
    pumice.export(model, args, path, kwargs=kwargs)
    inputs = torch.tensor([[1.0, 2], [10, 20]])
    assert run_exported(path, inputs)[0].tolist() == [-19, -38]


def test_one_example_tensor_with_dynamic_sizes(path):
    x, shapes = torch.zeros(3), torch.export.ShapesCollection()
    shapes[x] = {0: Dim("n")}
    pumice.export(Function(lambda a, b: a - b), (x, x), path, dynamic_shapes=shapes)
    assert run_exported(path, torch.tensor([[5.0], [2]]))[0].tolist() == [3]


def test_convert_warns_of_an_input_that_tracing_has_lost(path, capsys):
    x = torch.zeros(2)
    torch.export.save(torch.export.export(Difference(), (x, x)), path)
    assert pumice_command(["convert", str(path), str(path)]) == 0
    assert "never reads its input" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("function", "size", "example", "least"),
    [
        (lambda x: x[::2] + x[1::2], 2 * Dim("n", min=1, max=16), 8, 2),
        (lambda x: x[3:] * 2, Dim("n", min=1, max=16) + 3, 8, 4),
        (lambda x: x * 2, 2 * Dim("n") + 1, 9, 1),
        (lambda x: x * 2, 2 * Dim("n", min=2), 8, 4),
        (lambda x: x * 2, 3 * Dim("n", min=3, max=9), 12, 9),
        (lambda x: x.view(-1, 4).sum(1) * 2, 4 * Dim("n", min=1), 12, 4),
        (lambda x: F.avg_pool1d(x[None], 3, 1) * 2, Dim("n", min=1) + 2, 8, 3),
    ],
)
@pytest.mark.parametrize("is_converted", [False, True])
def test_a_size_at_its_least(function, size, example, least, is_converted, path):
    model, options = Function(function), {"dynamic_shapes": (({0: size},),)}
    if is_converted:
        torch.export.save(torch.export.export(model, (torch.ones(example),), **options), path)
        assert pumice_command(["convert", str(path), str(path)]) == 0
    else:
        pumice.export(model, (torch.ones(example),), path, **options)
    x = torch.arange(float(least))
    assert_same(run_exported(path, [x]), function(x))
    if least > 2:
        with pytest.raises(AssertionError, match=r"must be|only for sizes"):
            run_exported(path, [x[2:]])


def test_a_branch_of_the_models_own_on_a_size_of_one_is_still_a_condition(path):
    model = Function(lambda x: x + 1 if x.shape[0] // 4 >= 2 else x - 1)
    pumice.export(model, (torch.ones(8),), path, dynamic_shapes=(({0: Dim.AUTO},),))
    with pytest.raises(AssertionError, match=r"must be|only for sizes"):
        run_exported(path, [torch.ones(4)])


def test_a_derived_size_that_squeeze_would_drop_is_refused(path):
    model = Function(lambda x: x[1:].squeeze(0).sum(0))
    pumice.export(model, (torch.ones(4, 6),), path, dynamic_shapes=(({0: Dim.AUTO},),))
    assert run_exported(path, [torch.ones(3, 6)])[0].tolist() == [2] * 6
    with pytest.raises(AssertionError, match=r"must be|only for sizes"):
        run_exported(path, [torch.ones(2, 6)])


def pool(x):
    return F.adaptive_avg_pool2d(x.permute(0, 3, 1, 2), 1)


def frames(x):
    rows = x.flatten(1)[:, 3:]
    return rows.as_strided((x.shape[0], 5, 8), (rows.stride(0), 4, 1))


def write_a_diagonal(x):
    y = x.transpose(1, 3) + 1
    y.as_strided((4,), (9,), 2).mul_(-3)
    return y


def skip_a_batch(x):
    return (x * 2)[1:].as_strided((3, 3), (1, 5)).t().as_strided((4,), (7,))


@pytest.mark.parametrize(
    "function", [pool, lambda x: pool(x).relu_().flatten(1), frames, write_a_diagonal, skip_a_batch]
)
@pytest.mark.parametrize("is_dynamic", [False, True])
def test_as_strided(function, is_dynamic, path):
    x = torch.randn(3, 4, 4, 8)
    shapes = (({0: Dim.AUTO},),) if is_dynamic else None
    pumice.export(Function(function), (x,), path, dynamic_shapes=shapes)
    x = torch.randn(5, 4, 4, 8) if is_dynamic else x
    assert_same(run_exported(path, [x]), function(x))
    assert_same(torch.export.load(path).module()(x), function(x))


def test_as_strided_into_the_gaps_of_an_example_is_refused(path):
    model = Function(lambda x: x.as_strided((2, 6), (8, 1)) + 1)
    with pytest.raises(NotImplementedError, match=r"as_strided.*a tensor with gaps"):
        pumice.export(model, (torch.ones(4, 8)[:, :4],), path)
    model = Function(lambda x: x.view(torch.int32).as_strided((2,), (2,)) + 1)
    with pytest.raises(NotImplementedError, match=r"view\.dtype"):
        pumice.export(model, (torch.ones(4),), path)
