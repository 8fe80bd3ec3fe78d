"""pumice.export, `pumice convert`, and the file that they write."""

import io
import json
import pickle
import re
import zipfile
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.export import Dim

import pumice
from pumice import _C
from pumice._cli import main as pumice_command
from support.archives import edited
from support.compare import assert_same
from support.gemm_inputs import int4_layer
from support.graphs import Function, assert_near, pumice_run, run_exported
from support.process import run_python

ROOT = Path(__file__).parents[3]
pytestmark = pytest.mark.usefixtures("without_gradients")


@pytest.fixture
def without_gradients():
    with torch.no_grad():
        yield


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.pt2"


def small_model():
    layers = nn.Conv2d(8, 16, 3), nn.BatchNorm2d(16), nn.ReLU(), nn.Flatten(), nn.Linear(256, 64)
    return nn.Sequential(*layers).eval(), torch.randn(2, 8, 6, 6)


def test_pytorch_still_loads_the_file_and_nothing_in_it_is_pickled(path):
    model, x = small_model()
    pumice.export(model, (x,), path)
    assert_near(torch.export.load(path).module()(x), model(x))
    with zipfile.ZipFile(path) as archive:
        assert not any(archive.read(name) for name in archive.namelist() if name.endswith(".pt"))
    assert b"batchnorm.py" not in path.read_bytes()


def test_exporting_and_describing_need_no_gpu(path):
    run_python(
        f"""
        import subprocess
        pumice.export(torch.nn.Linear(3, 2), (torch.ones(1, 3),), {str(path)!r})
        subprocess.run(["pumice-run", "--describe", {str(path)!r}], check=True)
        assert not torch.vulkan.is_available()
        """,
        VK_DRIVER_FILES="missing",
        VK_ADD_DRIVER_FILES="missing",
    )


def test_a_model_on_the_device_exports_and_stays_there(path):
    model, x = small_model()
    expected = model(x)
    pumice.export(model.vulkan(), (x.vulkan(),), path)
    assert all(weight.is_vulkan for weight in model.state_dict().values())
    assert_near(run_exported(path, [x]), expected)


def test_float16_weights_halve_the_file_and_spare_the_model(path):
    model = nn.Sequential(nn.Linear(256, 256), nn.Linear(256, 256), nn.Linear(256, 2))
    model[1].weight = model[0].weight
    model[2].weight[0, 0] = 1e6  # too large for float16
    x = torch.randn(3, 256)
    pumice.export(model, (x,), path)
    whole = path.stat().st_size
    pumice.export(model, (x,), path, float16_weights=True)
    assert path.stat().st_size < 0.6 * whole
    assert model[0].weight.dtype == torch.float32
    model[0].weight.copy_(model[0].weight.half())
    assert_near(run_exported(path, [x]), model(x))
    assert_near(torch.export.load(path).module()(x), model(x))


def test_float16_pooling_gives_the_cpus_indices(path):
    model = nn.MaxPool2d(3, 2, 1, return_indices=True)
    x = torch.randn(2, 8, 70, 70).half()
    pumice.export(model, (x,), path)
    assert_same(run_exported(path, [x], 2), model(x), rtol=0, atol=0)


def test_sizes_may_be_derived_from_one_another(path):
    def function(x, y):
        resized = F.interpolate(x[None, None], scale_factor=1.5)[0, 0]
        return F.pad(x, (1, 0)).repeat(2) + y / x.shape[0], resized, torch.arange(y.shape[0])

    length = Dim("length", min=3, max=50)
    shapes = (({0: length}, {0: 2 * length + 2}),)
    pumice.export(Function(function), (torch.ones(5), torch.ones(12)), path, dynamic_shapes=shapes)
    inputs = torch.randn(9), torch.randn(20)
    assert_same(run_exported(path, inputs, 3), function(*inputs))
    for wrong, complaint in (((9, 22), r"here that means float32\[20\]"), ((51, 104), "3 to 50")):
        with pytest.raises(AssertionError, match=rf"model.pt2: input \d .*{complaint}"):
            run_exported(path, [*map(torch.ones, wrong)], 3)


def test_a_size_may_be_zero_unless_its_range_says_otherwise(path):
    model = Function(lambda past, new: F.one_hot(torch.cat([past, new]).argmax(1), 3))
    shapes = (({0: Dim("past", max=9)}, {0: Dim("new", min=2, max=9)}),)
    pumice.export(model, (torch.ones(4, 3), torch.ones(5, 3)), path, dynamic_shapes=shapes)
    inputs = torch.ones(0, 3), torch.randn(2, 3)
    assert_same(run_exported(path, inputs), model(*inputs))
    with pytest.raises(AssertionError, match="from 2 to 9"):
        run_exported(path, [inputs[0], torch.ones(1, 3)])


def test_tied_weights_on_the_device_are_stored_once_and_may_be_outputs(path):
    model = Function(lambda x: (model.second(model.first(x)), model.first.weight))
    model.first, model.second = nn.Linear(256, 256), nn.Linear(256, 256)
    model.second.weight = model.first.weight
    weight = model.first.weight.half().float()
    pumice.export(model.vulkan(), (torch.ones(1, 256).vulkan(),), path, float16_weights=True)
    assert path.stat().st_size < 1.5 * 256 * 256 * 2
    assert_same(run_exported(path, [torch.ones(1, 256)], 2)[1], weight)


def test_a_branch_on_a_size_is_not_taken_for_other_sizes(path, capsys):
    model = Function(lambda x: x + 1 if x.shape[0] % 3 == 1 else x - 1)
    options = {"dynamic_shapes": (({0: Dim.AUTO},),)}
    pumice.export(model, (torch.ones(4),), path, **options)
    assert_same(run_exported(path, [torch.ones(7)]), torch.full([7], 2.0))
    with pytest.raises(AssertionError, match=r"only for sizes where .*% 3.*, \w+ is 5"):
        run_exported(path, [torch.ones(5)])
    torch.export.save(torch.export.export(model, (torch.ones(4),), **options), path)
    assert pumice_command(["convert", str(path), str(path)]) == 0
    assert re.search(r"assumes .*% 3", capsys.readouterr().err)


def test_constants_keywords_and_outputs_that_are_inputs(path):
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("offsets", torch.arange(6.0)[1::2], persistent=False)

        def forward(self, x, *, power, mask):
            shifted = (x + self.offsets + torch.tensor([1.0, 2, 3])) ** power
            shifted[mask] = 0
            return {"shifted": shifted, "nothing": None, "same": x, "stored": self.offsets}

    x, mask = torch.randn(2, 3), torch.tensor([True, False])
    pumice.export(Model(), (x,), path, kwargs={"power": 2, "mask": mask})
    expected = [each for each in Model()(x, power=2, mask=mask).values() if each is not None]
    assert_same(run_exported(path, [x, mask], 3), expected)
    assert pumice_run(path, "--describe").stdout.splitlines() == [
        "input  x: float32[2, 3]",
        "input  mask: bool[2]",
        "output shifted: float32[2, 3]",
        "output same: float32[2, 3]",
        "output stored: float32[3]",
    ]


@pytest.mark.parametrize(
    ("shapes", "options"),
    [
        (((2, 4, 5, 16), (2, 2, 7, 16)), {"enable_gqa": True, "is_causal": True}),
        (((2, 5, 16), (2, 7, 16)), {"attn_mask": torch.arange(7) < 4}),
        (((2, 2, 5, 16), (1, 2, 7, 16)), {}),
    ],
    ids=["grouped", "masked", "broadcast"],
)
def test_attention(shapes, options, path):
    model = Function(lambda q, kv: F.scaled_dot_product_attention(q, kv, kv, **options))
    inputs = tuple(map(torch.randn, shapes))
    pumice.export(model, inputs, path)
    assert_near(run_exported(path, inputs), model(*inputs))


@pytest.mark.parametrize(
    ("model", "complaint"),
    [
        (Function(lambda x: x.long().flatten().bincount()), r"uses aten.bincount"),
        (Function(lambda x: torch.linalg.eig(x @ x.t())[0].real), r"uses aten.linalg_eig"),
        (nn.BatchNorm1d(3), r"changes .* in place; is it in eval\(\) mode"),
        (nn.Dropout(), r"dropout.*is it in eval\(\) mode"),
    ],
)
def test_what_cannot_be_exported_is_named_and_the_old_file_is_kept(model, complaint, path):
    path.write_text("earlier")
    with pytest.raises(NotImplementedError, match=complaint):
        pumice.export(model, (torch.randn(2, 3),), path)
    assert path.read_text() == "earlier"
    assert list(path.parent.iterdir()) == [path]


@pytest.fixture
def plain(tmp_path):
    model, x = small_model()
    program = torch.export.export(model, (x,), dynamic_shapes=({0: Dim("batch")},))
    torch.export.save(program, tmp_path / "plain.pt2")
    return tmp_path / "plain.pt2", model


def test_convert(plain, path, capsys):
    source, model = plain
    assert "`pumice convert` does that" in pumice_run(source, "--describe", check=False).stderr
    assert pumice_command(["convert", str(source), str(path), "--float16-weights"]) == 0
    assert pumice_command(["convert", str(path), str(path)]) == 1
    assert "model.pt2: it is already lowered" in capsys.readouterr().err
    x = torch.randn(5, 8, 6, 6)
    assert_near(run_exported(path, [x]), model(x), 2e-3)


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_convert_unpickles_nothing(plain, path, capsys):
    source, _ = plain
    trap = io.BytesIO()
    torch.save(Touches(path.with_name("touched")), trap, pickle_module=pickle)
    edited(source, "data/sample_inputs/model.pt", lambda _: trap.getvalue())
    assert pumice_command(["convert", str(source), str(path)]) == 0
    edited(source, "data/weights/weight_0", lambda _: trap.getvalue())
    edited(
        source,
        "model_weights_config.json",
        lambda old: old.replace(b'pickle": false', b'pickle": true'),
    )
    assert pumice_command(["convert", str(source), str(path)]) == 1
    assert re.search(r"plain.pt2: the weight \S+ is pickled", capsys.readouterr().err)
    assert not path.with_name("touched").exists()


@pytest.mark.parametrize("damage", [lambda old: old[: len(old) // 2], lambda _: b"words"])
def test_convert_names_a_file_that_is_no_archive(damage, plain, path, capsys):
    source, _ = plain
    source.write_bytes(damage(source.read_bytes()))
    assert pumice_command(["convert", str(source), str(path)]) == 1
    assert "plain.pt2: it is not a whole .pt2 archive" in capsys.readouterr().err
    assert not path.exists()


def test_the_docs_list_each_set_of_operators():
    """A set that has been released can never change, so neither can its list."""
    page = (ROOT / "docs/export.md").read_text()
    listed = {
        (name.replace("::", ".") if "::" in name else f"aten.{name}")
        + ("" if "." in name else ".default"): int(version)
        for version, names in re.findall(
            r"### Operator set (\d+)\n\n```\n(.*?)```", page, re.DOTALL
        )
        for name in names.split()
    }
    assert listed == {name: op.since for name, op in _C.graph_operators().items() if op.since}


@pytest.mark.parametrize(
    "folder", sorted((ROOT / "tests/archives").glob("set*")), ids=lambda f: f.name
)
def test_archives_of_every_release_still_run(folder, path):
    path.write_bytes((folder / "model.pt2").read_bytes())
    saved = json.loads((folder / "tensors.json").read_text())
    inputs, outputs = ([torch.tensor(each) for each in saved[key]] for key in ("inputs", "outputs"))
    for place, dtype in enumerate(saved.get("input_dtypes", ())):
        inputs[place] = inputs[place].to(getattr(torch, dtype))
    options = ["--allow-shaders"] if folder.name.endswith("shaders") else []
    assert_near(run_exported(path, inputs, len(outputs), *options), outputs)


class Quantized(nn.Module):
    """An int4 layer, packed when the model loads, and then an int8 one."""

    def __init__(self):
        super().__init__()
        pairs, groups, self.first = int4_layer(32, 64, 32, torch.float32)
        self.pairs, self.groups = nn.Buffer(pairs), nn.Buffer(groups)
        self.second = nn.Buffer(torch.randint(-128, 128, (24, 32), dtype=torch.int8))
        self.scales = nn.Buffer(torch.rand(24))

    def forward(self, x):
        packed = torch._convert_weight_to_int4pack(self.pairs, 2)
        hidden = torch._weight_int4pack_mm(x, packed, 32, self.groups).relu()
        return torch._weight_int8pack_mm(hidden, self.second, self.scales)

    def expected(self, x):
        return (x @ self.first.float().t()).relu() @ self.second.float().t() * self.scales


def test_quantized_layers_export_and_compile(path):
    model = Quantized()
    pumice.export(model, (torch.ones(2, 64),), path, dynamic_shapes=({0: Dim("rows", min=1)},))
    for rows in (1, 20):
        x = torch.randn(rows, 64)
        expected = model.expected(x)
        assert_near(run_exported(path, [x])[0], expected)
    assert_near(torch.compile(model.vulkan(), fullgraph=True)(x.vulkan()), expected)
