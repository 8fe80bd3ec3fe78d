"""pumice-run on .npz and safetensors files, against the libraries that define them."""

import shutil
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from torch import nn

import pumice
from support.graphs import Function, Stateful, pumice_run
from support.process import run

X = np.arange(6, dtype=np.float32).reshape(2, 3)
GIVEN = {"X": X, "mask": X > 2, "count": np.array(7)}
EXPECTED = {"kept": X * (X > 2), "größe": ~(X > 2), "next.0": np.array(8)}


class Named(nn.Module):
    def forward(self, X, mask, count):
        return {"kept": X * mask, "größe": ~mask, "next": [count + 1]}


def as_tensors(arrays):
    return {name: torch.from_numpy(array) for name, array in arrays.items()}


def load(path):
    if path.lower().endswith(".npz"):
        with np.load(path) as file:
            return as_tensors(file)
    return load_file(path)


def assert_holds(path, expected):
    torch.testing.assert_close(load(path), as_tensors(expected), rtol=0, atol=0)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("named") / "m.pt2"
    rows = {0: torch.export.Dim("rows")}
    pumice.export(Named(), (*as_tensors(GIVEN).values(),), path, dynamic_shapes=(rows, rows, None))
    return path


@pytest.fixture(autouse=True)
def folder(model, tmp_path, monkeypatch):
    shutil.copy(model, tmp_path)
    monkeypatch.chdir(tmp_path)
    np.savez("x.npz", **GIVEN)
    yield
    assert not list(tmp_path.glob(".pumice*"))


def by_place():
    np.savez_compressed("x.npz", np.asfortranarray(X.astype(">f8")), np.int8(7), mask=X > 2)
    return ["x.npz"]


def as_bfloat16():
    tensors = as_tensors(GIVEN) | {"X": torch.from_numpy(X).bfloat16()}
    save_file(tensors, "X.SAFETENSORS", {"format": "pt"})
    return ["X.SAFETENSORS"]


def in_three_formats():
    np.savez("x.npz", count=7)
    np.save("mask.npy", X > 2)
    save_file({"x": torch.from_numpy(X)}, "no extension")
    return ["x.npz", "mask.npy", "no extension"]


@pytest.mark.parametrize(
    ("save", "output"),
    [
        (lambda: ["x.npz"], "y.npz"),
        (by_place, "y.safetensors"),
        (as_bfloat16, "Y.NPZ"),
        (in_three_formats, "Y.SafeTensors"),
    ],
)
def test_files_are_taken_as_people_save_them(save, output):
    pumice_run("m.pt2", "--input", *save(), "--output", output)
    assert_holds(output, EXPECTED)


@pytest.mark.parametrize("output", ["y.npz", "y.safetensors"])
def test_empty_arrays(output):
    np.savez_compressed("x.npz", X[:0], X[:0] > 2, 7)
    pumice_run("m.pt2", "-i", "x.npz", "-o", "kept.npy", output)
    np.testing.assert_array_equal(np.load("kept.npy"), X[:0], strict=True)
    assert_holds(output, {"größe": X[:0] > 2, "next.0": np.array(8)})


def test_every_dtype_comes_back():
    dtypes = [torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
    dtypes += [torch.float16, torch.bfloat16, torch.float32, torch.complex64]
    given = [torch.arange(3).to(dtype) for dtype in dtypes]
    pumice.export(Function(lambda *inputs: [x.clone() for x in inputs]), tuple(given), "m.pt2")
    save_file({f"inputs_{n}": each for n, each in enumerate(given)}, "x.safetensors")
    expected = {f"output.{n}": each for n, each in enumerate(given)}
    for output, dtype in (("y.safetensors", torch.bfloat16), ("y.npz", torch.float32)):
        pumice_run("m.pt2", "-i", "x.safetensors", "-o", output)
        expected["output.7"] = expected["output.7"].to(dtype)
        torch.testing.assert_close(load(output), expected, rtol=0, atol=0)


def test_a_model_with_state_takes_and_gives_a_file_for_each_run():
    def add(model, x):
        model.total += x
        return {"total": model.total * 1, "negated": -x}

    pumice.export(Stateful(add, total=torch.zeros(2, 3)), (torch.from_numpy(X),), "m.pt2")
    np.savez("x.npz", X)
    pumice_run("m.pt2", "-i", "x.npz", "x.npz", "-o", "0.npz", "1.safetensors")
    assert_holds("0.npz", {"total": X, "negated": -X})
    assert_holds("1.safetensors", {"total": 2 * X, "negated": -X})


@pytest.mark.skipif(sys.platform == "win32", reason="it needs bash")
def test_pipes():
    pipes = "mkfifo p.npz; cat p.npz > y.npz & cat x.npz | pumice-run m.pt2 -i - -o p.npz; wait"
    run("bash", "-ec", pipes, timeout=60)
    assert_holds("y.npz", EXPECTED)


@pytest.mark.skipif(sys.platform != "linux", reason="it needs /dev/full")
@pytest.mark.parametrize("name", ["full.npz", "full.safetensors"])
def test_a_write_that_fails_is_named(name):
    Path(name).symlink_to("/dev/full")
    done = run("pumice-run", "m.pt2", "-i", "x.npz", "-o", name, check=False)
    assert done.returncode == 1 and f"{name}: it cannot be written" in done.stderr


def repeat_a_name():
    with zipfile.ZipFile("x.npz", "a") as file, pytest.warns(match="Duplicate name"):
        file.writestr("mask.npy", file.read("mask.npy"))


def saving(**changes):
    arrays = {name: each for name, each in (GIVEN | changes).items() if each is not None}
    return lambda: np.savez_compressed("x.npz", **arrays)


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (saving(mask=None), "m.pt2: no file gives its input mask"),
        (saving(y=X), "x.npz: y: no input has that name; the model has 3 inputs (x, mask, count)"),
        (repeat_a_name, "x.npz: mask: that input is given twice"),
        (saving(mask=X), "x.npz: mask: it is float32[2, 3], but the input mask is bool["),
        (saving(X=X.T), "x.npz: X: it is float32[3, 2], but the input x is float32["),
        (saving(count={}), "x.npz: count.npy: it holds pickled objects"),
        (lambda: torch.save(GIVEN, "x.npz"), "x.npz: x/data.pkl: it is not a .npy file"),
        (lambda: Path("x.npz").write_bytes(b"PK\3\4" * 9), "x.npz: it is cut short or damaged"),
    ],
)
def test_bad_input_is_named_and_the_old_output_stays(spoil, complaint):
    spoil()
    Path("y.npz").write_text("earlier")
    done = pumice_run("m.pt2", "-i", "x.npz", "-o", "y.npz", check=False)
    assert done.returncode == 1 and f"pumice-run: {complaint}" in done.stderr, done.stderr
    assert Path("y.npz").read_text() == "earlier"


def test_a_file_of_arrays_is_not_taken_for_the_model():
    done = pumice_run("-i", "x.npz", "-o", "kept.npy", "y.npz", check=False)
    assert "name a model" in done.stderr
