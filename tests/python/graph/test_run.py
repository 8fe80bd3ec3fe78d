"""pumice-run: its options, the arrays that it takes, and bad input."""

import re
import shutil
import zipfile

import numpy as np
import pytest
import torch
from numpy.lib import format as npy
from torch import nn

import pumice
from support.archives import edited, in_json
from support.graphs import Function, pumice_run

X = np.random.default_rng(0).normal(size=(2, 3, 4, 5)).astype(np.float32)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    path = tmp_path_factory.mktemp("original") / "model.pt2"
    torch.manual_seed(0)
    model = nn.Sequential(nn.Conv2d(3, 2, 3), nn.ReLU())
    pumice.export(
        model, (torch.from_numpy(X),), path, dynamic_shapes=({0: torch.export.Dim("n", max=9)},)
    )
    return path, model(torch.from_numpy(X)).detach().numpy()


@pytest.fixture
def folder(original, tmp_path, monkeypatch):
    shutil.copy(original[0], tmp_path)
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", X)
    return tmp_path


def run(*more, check=True):
    return pumice_run("model.pt2", "--input", "x.npy", "--output", "y.npy", *more, check=check)


def assert_refused(folder, complaint, done=None):
    done = done or run(check=False)
    assert done.returncode == 1
    assert re.search(f"pumice-run: {complaint}", done.stderr), done.stderr
    assert not list(folder.glob("y.npy*"))
    assert not list(folder.glob(".pumice*")), "a draft was left behind"


@pytest.mark.parametrize(
    ("array", "version"),
    [
        (np.asfortranarray(X), (1, 0)),
        (X.astype(">f4"), (2, 0)),
        (np.asfortranarray(X.astype(">f8")), (3, 0)),
        (X.astype(np.float64), (1, 0)),
    ],
)
def test_arrays_are_taken_as_people_save_them(array, version, folder, original):
    with (folder / "x.npy").open("wb") as file:
        npy.write_array(file, array, version)
    run()
    np.testing.assert_allclose(np.load("y.npy"), original[1], rtol=1e-5, atol=1e-6, strict=True)


def test_floats_are_rounded_once_and_integers_must_fit(folder):
    model = Function(lambda half, brain, whole: (half.clone(), brain.clone(), whole + 1))
    bits = torch.arange(-(2**15), 2**15, 7).short()
    values = torch.cat(
        [bits.view(torch.float16).float() * 1.0003, torch.tensor([65519.0, 65520, 1e-9])]
    )
    examples = (values.half(), values.bfloat16(), torch.tensor(0, dtype=torch.int32))
    pumice.export(model, examples, "model.pt2")
    np.save("x.npy", values.numpy())
    np.save("n.npy", np.int64(7))
    arguments = ("model.pt2", "-i", "x.npy", "x.npy", "n.npy", "-o", "a.npy", "b.npy", "y.npy")
    pumice_run(*arguments)
    np.testing.assert_array_equal(np.load("a.npy"), values.half().numpy(), strict=True)
    np.testing.assert_array_equal(np.load("b.npy"), values.bfloat16().float().numpy(), strict=True)
    np.testing.assert_array_equal(np.load("y.npy"), np.int32(8), strict=True)
    (folder / "y.npy").unlink()
    np.save("n.npy", np.int64(2**40))
    assert_refused(
        folder, r"n.npy: it is int64\[\], but .* int32", pumice_run(*arguments, check=False)
    )


def test_reports(folder):
    described = pumice_run("model.pt2", "--describe").stdout
    assert re.match(
        r"input  input: float32\[(\w+), 3, 4, 5\], \1 from 0 to 9\noutput output", described
    )
    assert pumice_run("--devices").stdout.startswith(f"0 {torch.vulkan.get_device_name(0)}\n")
    report = pumice_run(
        "model.pt2", "-i", "x.npy", "--plan", "--log", "--time", "--device", 0
    ).stdout
    assert re.search(r"^- convolution_fma\+relu<float32> .*relu$", report, re.MULTILINE)
    assert re.search(r"^ +[\d.]+ +1  convolution_fma\+relu<float32>$", report, re.MULTILINE)
    assert re.search(r"[\d.]+ ms a run", report)


@pytest.mark.parametrize(
    ("array", "complaint"),
    [
        (X[:, :2], r"x.npy: it is float32\[2, 2, 4, 5\], but the input input is float32\["),
        (X[0], r"x.npy: it is float32\[3, 4, 5\]"),
        (X.astype(np.int32), r"x.npy: it is int32"),
        (np.repeat(X, 5, 0), r"model.pt2: input 1 \(input\) is float32\[10, .* from 0 to 9"),
        (X.astype(np.complex64), "x.npy: it is complex64"),
        (X.astype("M8[s]"), "x.npy: its dtype 'M8.s.' is not"),
        (np.array([{}]), "x.npy: it holds pickled objects"),
        (np.zeros(2, "f4,f4"), "x.npy: it holds records"),
    ],
)
def test_a_wrong_array(array, complaint, folder):
    np.save("x.npy", array)
    assert_refused(folder, complaint)


@pytest.mark.parametrize(
    ("name", "damage", "complaint"),
    [
        ("x.npy", lambda old: old[:-1], "it is cut short"),
        ("x.npy", lambda old: b"1, 2, 3", "it is not a .npy, .npz or safetensors file"),
        (
            "x.npy",
            lambda old: old.replace(b"(2, 3, 4, 5), }" + b" " * 17, b"(%d, 1048576), }" % 2**62),
            "it is cut short",
        ),
        ("x.npy", None, "No such file"),
        ("model.pt2", lambda old: old[:-100], "it is cut short or damaged"),
        ("model.pt2", lambda old: b"", "it is not a .pt2 archive"),
        ("model.pt2", lambda old: old.replace(b"relu", b"rule"), ".*its checksum is wrong"),
        ("model.pt2", None, "No such file"),
    ],
)
def test_a_damaged_file(name, damage, complaint, folder):
    if damage:
        (folder / name).write_bytes(damage((folder / name).read_bytes()))
    else:
        (folder / name).unlink()
    assert_refused(folder, f"{name}: {complaint}")


def replacing(old, new):
    return lambda content: content.replace(old.encode(), new.encode())


def resizing(name, dim, size):
    def change(program):
        program["graph_module"]["graph"]["tensor_values"][name]["sizes"][dim] = size

    return in_json(change)


def expression(text):
    return resizing("relu", 0, {"as_expr": {"expr_str": text}})


@pytest.mark.parametrize(
    ("entry", "change", "complaint"),
    [
        ("pumice.json", lambda _: None, "it has not been lowered.*pumice convert"),
        ("pumice.json", in_json(lambda it: it.update(operator_set=99)), "it has a newer format"),
        ("pumice.json", in_json(lambda it: it.update(operator_set=-1e30)), "its JSON is malformed"),
        ("model.json", lambda _: None, "it is not a .pt2 archive of an exported model"),
        ("model.json", replacing('"major": 8', '"major": 9'), "it has version 9 of PyTorch's"),
        (
            "model.json",
            replacing("relu.default", "lgamma.default"),
            "it has the unknown operator.*lgamma",
        ),
        ("model.json", replacing("relu.default", "copy_.default"), "it has the unknown operator"),
        ("model.json", lambda old: old[:-9], "its JSON is malformed"),
        ("model.json", lambda _: "[" * 10**5, "its JSON is nested more than 64 deep"),
        ("model.json", resizing("convolution", 2, {"as_int": 9}), "aten.convolution.*do not match"),
        ("model.json", resizing("relu", 1, {"as_int": 2**40}), ".*more than 68719476736 elements"),
        ("model.json", expression("Abs(" * 999), "the size expression .* is nested more than 64"),
        ("model.json", expression("Pow(Integer(9), Integer(99))"), "a size expression overflows"),
        ("model.json", expression("Symbol('u0')"), "one of its sizes, u0, depends on data"),
        (
            "weights_config.json",
            replacing('pickle": false', 'pickle": true'),
            "the weight .* is pickled",
        ),
        ("weight_0", lambda old: old[:-4], "the weight .* reaches past the end of its data"),
    ],
)
def test_a_changed_archive(entry, change, complaint, folder):
    edited(folder / "model.pt2", entry, change)
    assert_refused(folder, f"model.pt2: {complaint}")


def test_a_cast_without_a_result_is_named(folder):
    def add_cast(program):
        nodes = program["graph_module"]["graph"]["nodes"]
        nodes.append({**nodes[-1], "target": "torch.ops.aten._to_copy.default", "outputs": []})

    edited(folder / "model.pt2", "model.json", in_json(add_cast))
    assert_refused(folder, "model.pt2: aten._to_copy.*it lacks a result")


def test_a_checkpoint_is_not_a_model(folder):
    torch.save({"weight": torch.ones(3)}, "model.pt2")
    assert zipfile.is_zipfile("model.pt2")
    assert_refused(folder, "model.pt2: it is not a .pt2 archive of an exported model")


@pytest.mark.parametrize(
    ("more", "complaint"),
    [
        (["--input", "x.npy"], r"model.pt2: it has 1 input \(input\), but --input names 2"),
        (["--output", "z.npy"], r"model.pt2: it has 1 output \(output\), but --output names 2"),
        (["--device", "63"], ".*63"),
        (["--seed", "-1"], "--seed is '-1', and not a whole number"),
        (["--seed", 2**64], "--seed is '18446744073709551616', and not"),
    ],
)
def test_wrong_options(more, complaint, folder):
    assert_refused(folder, complaint, run(*more, check=False))


def test_one_output_that_cannot_be_written_leaves_the_others_as_they_were(folder):
    pumice.export(Function(lambda x: (x + 1, x + 2)), (torch.from_numpy(X),), "model.pt2")
    (folder / "kept.npy").write_text("earlier")
    for second, complaint in (
        ("missing/z.npy", "it cannot be written"),
        ("model.pt2", "it would overwrite"),
    ):
        done = pumice_run("model.pt2", "-i", "x.npy", "-o", "kept.npy", second, check=False)
        assert_refused(folder, f"{second}: {complaint}", done)
    assert [file.read_text() for file in folder.glob("kept*")] == ["earlier"]
