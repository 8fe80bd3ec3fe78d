"""Export's own quantization, and packed weights in a file and on the device."""

import json
import math
import zipfile

import gguf
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.export import Dim

import pumice
from pumice._cli import main as pumice_command
from support.archives import edited, in_json
from support.compare import assert_same
from support.graphs import Function, Stateful, assert_near, check_compiled, pumice_run, run_exported
from support.quantized_export import rounded, with_rounded_weights


@pytest.fixture(autouse=True)
def without_gradients():
    with torch.no_grad():
        yield


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.pt2"


def with_parameters(step, **sizes):
    model = Stateful(step)
    for name, shape in sizes.items():
        model.register_parameter(name, nn.Parameter(torch.randn(shape) / shape[-1] ** 0.5))
    return model


def stored_in(path):
    """The entry of each weight and buffer."""
    with zipfile.ZipFile(path) as archive:
        (name,) = [each for each in archive.namelist() if each.endswith("weights_config.json")]
        return {
            key: each["path_name"] for key, each in json.loads(archive.read(name))["config"].items()
        }


def error_of(values, weight):
    return ((values - weight).norm() / weight.norm()).item()


def test_each_quantizer_beats_plain_rounding_at_its_size():
    weight = torch.randn(2, 600, 256) * 0.02  # several chunks
    plain = gguf.GGMLQuantizationType.Q4_0
    baseline = torch.from_numpy(gguf.dequantize(gguf.quantize(weight.numpy(), plain), plain))
    errors = [error_of(rounded(weight, name), weight) for name in ("int8", "q4_k", "iq4_nl")]
    assert errors[0] < 0.01 < errors[1] < errors[2] < error_of(baseline, weight)


@pytest.mark.parametrize("format", ["int8", "iq4_nl", "q4_k"])
def test_rows_of_zeros_of_one_value_and_of_one_sign_keep_their_values(format):
    noise = torch.rand(256)
    rows = torch.stack(
        [noise * 0 + 3, noise * 0 - 3, noise + 1, -noise - 1, noise * 3e4, noise / 2e3]
    )
    values = rounded(torch.cat([rows, torch.zeros(1, 256)]), format)
    assert all(error_of(*pair) < 0.08 for pair in zip(values, rows, strict=False))
    assert not values[-1].any()


class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.up = nn.Embedding(40, 32), nn.Linear(32, 256)
        self.down, self.head = nn.Linear(256, 32, bias=False), nn.Linear(32, 40, bias=False)
        self.head.weight = self.table.weight

    def forward(self, tokens):
        return self.head(self.down(self.up(self.table(tokens)).relu()))


def test_a_tied_model_at_any_length(path):
    model, tokens = Tied(), torch.randint(40, (2, 5))
    before, shapes = model(tokens), ({1: Dim("length", max=9)},)
    pumice.export(model, (tokens[:, :3].clone(),), path, dynamic_shapes=shapes, quantize=" Int4\r")
    assert_same(model(tokens), before, rtol=0, atol=0)
    matrices = {key for key in stored_in(path) if not key.endswith(("bias", "scales"))}
    tables = matrices - {"up.weight_iq4_nl", "down.weight_q4_k"}
    assert tables in ({"table.weight_int8"}, {"head.weight_int8"})
    formats = {"table.weight": "int8", "up.weight": "iq4_nl", "down.weight": "q4_k"}
    expected = with_rounded_weights(model, formats)(tokens)
    assert_near(run_exported(path, [tokens]), expected)
    assert_near(torch.export.load(path).module().vulkan()(tokens.vulkan()), expected)


def test_each_spelling_of_a_linear_layer(path):
    def step(model, x):
        query, key = model.joined.chunk(2)
        return (
            F.linear(x, query) * F.linear(x, key),
            torch.addmm(x[0], x[1], model.columns),
            x.transpose(0, 1) @ model.batched,
            model.left @ x.mT,
            torch.einsum("bti,oi->bto", x, model.summed),
        )

    square = dict.fromkeys(["columns", "batched", "left", "summed"], (32, 32))
    model, x = with_parameters(step, joined=(64, 32), **square), torch.randn(3, 2, 32)
    model.requires_grad_(False)  # or PyTorch would fold the batch into the rows
    shapes = (({1: Dim("length", max=9)},),)
    pumice.export(model, (x,), path, dynamic_shapes=shapes, quantize="int4")
    assert all("iq4_nl" in key for key in stored_in(path))
    formats = dict.fromkeys(["joined", "left", "summed"], "iq4_nl")
    reference = with_rounded_weights(
        model, formats | {"columns": "iq4_nl.T", "batched": "iq4_nl.T"}
    )
    x = torch.randn(3, 4, 32)
    assert_near(run_exported(path, [x], 5), reference(x))


def test_experts_are_packed_and_their_router_keeps_8_bits(path):
    def step(model, x, offsets):
        chosen = F.linear(x, model.router).softmax(1).topk(1).indices[:, 0]
        x = torch.bmm(model.gathered[chosen], x[..., None])[..., 0]
        x = torch.bmm(x[:, None], model.columns[chosen])[:, 0]
        if torch.compiler.is_exporting():
            return torch.ops.pumice.grouped_mm(x, model.grouped.mT, offsets)
        parts = x.tensor_split(offsets[:-1].long())
        return torch.cat([*map(F.linear, parts, model.grouped)])

    experts = dict.fromkeys(["gathered", "columns", "grouped"], (8, 32, 32))
    model = with_parameters(step, router=(8, 32), **experts)
    inputs = torch.randn(5, 32), torch.tensor([0, 2, 2, 3, 3, 3, 4, 5], dtype=torch.int32)
    pumice.export(model, inputs, path, quantize="int4")
    formats = {"router": "int8", "gathered": "iq4_nl", "columns": "iq4_nl.T", "grouped": "iq4_nl"}
    assert {f"{name}_{format.removesuffix('.T')}" for name, format in formats.items()} < stored_in(
        path
    ).keys()
    assert_near(run_exported(path, inputs), with_rounded_weights(model, formats)(*inputs))


def test_convert_tells_of_each_layer_that_does_not_suit(path, capsys):
    def step(model, x):
        x = F.linear(F.linear(F.linear(x, model.odd), model.huge), model.computed * 2)
        return F.linear(x, model.thin), F.linear(x, model.shown), model.shown + 1

    square = dict.fromkeys(["huge", "computed", "shown"], (32, 32))
    model, x = with_parameters(step, odd=(32, 20), thin=(2, 32), **square), torch.randn(3, 20)
    model.huge *= 1e6
    torch.export.save(torch.export.export(model, (x,)), path)
    assert pumice_command(["convert", str(path), str(path), "--quantize", "INT4"]) == 0
    odd, huge, left = capsys.readouterr().err.splitlines()
    assert odd.endswith("in int8, because their rows are not whole blocks of 32: odd")
    assert huge.endswith("cannot hold their magnitudes: huge")
    assert "not quantized" in left and left.endswith(": thin, computed, shown")
    reference = with_rounded_weights(model, {"odd": "int8", "huge": "int8"})
    assert_near(run_exported(path, [x], 3), reference(x))


def test_what_cannot_be_quantized_is_explained(path, capsys):
    model, x = nn.Linear(32, 8), torch.ones(1, 32)
    for name in ("q3", "", True):
        with pytest.raises(ValueError, match=f"cannot quantize to {name!r}; choose int8 or int4"):
            pumice.export(model, (x,), path, quantize=name)
    with pytest.raises(SystemExit):
        pumice_command(["convert", "in.pt2", "out.pt2", "--quantize", "int3"])
    assert "choose int8 or int4" in capsys.readouterr().err
    model.weight[3, 4] = math.nan
    with pytest.raises(ValueError, match="cannot quantize weight, which holds NaN"):
        pumice.export(model, (x,), path, quantize="int8")
    assert not path.exists()
    with pytest.warns(UserWarning, match="no linear layer"):
        pumice.export(nn.ReLU(), (x,), path, quantize="int8")


def test_a_file_whose_bytes_do_not_match_is_refused_as_it_is_read(path):
    pumice.export(nn.Linear(32, 8), (torch.ones(1, 32),), path, quantize="int4")
    whole = path.read_bytes()

    def with_argument(name, value):
        def change(program):
            (node,) = program["graph_module"]["graph"]["nodes"]
            next(each for each in node["inputs"] if each["name"] == name)["arg"] = value

        return "model.json", in_json(change)

    for change, complaint in (
        (with_argument("format", {"as_string": "q8_0"}), "272 bytes as q8_0, but there are 144"),
        (with_argument("format", {"as_string": "q9"}), 'no weight format called "q9"'),
        (with_argument("shape", {"as_ints": [16, 32]}), "288 bytes as iq4_nl"),
        ((stored_in(path)["weight_iq4_nl"], lambda data: data[:-1]), "past the end of its data"),
    ):
        path.write_bytes(whole)
        edited(path, *change)
        assert complaint in pumice_run(path, "--describe", check=False).stderr


def test_a_model_may_expand_packed_weights_itself_and_they_are_not_folded(path):
    def step(model, x):
        nibbles = torch.cat([model.pairs >> 4, model.pairs & 15], 1)
        weights = [model.bytes.float() * 0.5, model.floats.float(), nibbles.float()]
        return [F.linear(x, weight) for weight in weights], x[:, :128] * model.bytes.float().sum(1)

    model = Stateful(
        step,
        bytes=torch.randint(-128, 128, (128, 256), dtype=torch.int8),
        floats=torch.randn(128, 256).to(torch.float8_e4m3fn),
        pairs=torch.randint(256, (128, 128), dtype=torch.uint8),
    )
    x = torch.randn(1, 256)
    pumice.export(model, (x,), path)
    assert path.stat().st_size < 128 * 256 * 4
    assert_near(run_exported(path, [x], 4), model(x))
    plan = pumice_run(path, "--input", path.with_name("in0.npy"), "--plan").stdout
    assert "bitwise_and" in plan and "sum" not in plan


def test_stored_int32_is_folded_as_indices_but_not_as_packed_words(path):
    def step(model, x):
        codes = torch.cat([model.words >> 8 * i & 255 for i in range(4)], 1)
        return F.linear(x, codes.float()), x * model.table[model.places.long()].sin()

    model = Stateful(
        step,
        words=torch.randint(2**31, (128, 64), dtype=torch.int32),
        places=torch.randint(9, (128, 256), dtype=torch.int32),
        table=torch.randn(9),
    )
    x = torch.randn(1, 256)
    pumice.export(model, (x,), path)
    assert_near(run_exported(path, [x], 2), model(x))
    plan = pumice_run(path, "--input", path.with_name("in0.npy"), "--plan").stdout
    assert "bitwise_and" in plan and "sin" not in plan


def test_float8_rounds_within_a_fused_kernel_and_stays_inside_a_file(path):
    def function(x):
        return torch.cat([(x * 2).to(torch.float8_e5m2)] * 2).float() + 1

    x = torch.randn(3, 40)
    check_compiled(function, x, rtol=0, atol=0)
    with pytest.raises(NotImplementedError, match="float8, which an input or an output may not"):
        pumice.export(Function(lambda x: x.to(torch.float8_e5m2)), (x,), path)
