"""pumice-run and `pumice convert`, as people type them in a shell."""

import io
import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.lib import format as npy

import pumice
from pumice._cli import main as pumice_command
from support.archives import edited
from support.graphs import Function
from support.process import run

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="it needs /dev/full or ulimit -v")


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder, x = tmp_path_factory.mktemp("originals"), torch.ones(2)
    pumice.export(Function(lambda x: x + 1), (x,), folder / "m.pt2")
    pumice.export(Function(lambda x: (x + 1, x * 3)), (x,), folder / "two.pt2")
    torch.export.save(torch.export.export(Function(lambda x: x + 1), (x,)), folder / "plain.pt2")
    np.save(folder / "x.npy", x.numpy())
    return folder


@pytest.fixture(autouse=True)
def folder(originals, tmp_path, monkeypatch):
    shutil.copytree(originals, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    yield
    assert not list(tmp_path.rglob(".pumice*"))


def shell(command, check=True):
    return run("bash", "-e", "-o", "pipefail", "-c", command, check=check)


def assert_fails(command, complaint):
    done = shell(command, check=False)
    assert done.returncode == 1 and complaint in done.stderr, done.stderr
    return done


@pytest.mark.parametrize(
    "command",
    [
        "pumice-run -i x.npy -o y.npy m.pt2",
        "pumice-run -i x.npy m.pt2 -o y.npy",
        "cp m.pt2 m; pumice-run -o y.npy -i x.npy m",
        "pumice-run m.pt2 -i x.npy -o /dev/stdout | cat > y.npy",
        "pumice-run m.pt2 -i x.npy -o /dev/stdout > y.npy",
        "pumice-run m.pt2 -i x.npy -o /dev/fd/3 3> y.npy",
        "cat x.npy | pumice-run m.pt2 -i - -o - --plan | cat > y.npy",
        "pumice-run <(cat m.pt2) -i <(cat x.npy) -o y.npy",
        "cat m.pt2 | pumice-run - -i x.npy -o y.npy",
        "mkfifo pipe; cat pipe > y.npy & pumice-run m.pt2 -i x.npy -o pipe; wait",
        "cp x.npy y.npy; pumice-run m.pt2 -i y.npy -o y.npy",
        "ln -s y.npy link; pumice-run m.pt2 -i x.npy -o link; [ -L link ]",
        "n=$(printf 'y%.0s' {1..250}); pumice-run m.pt2 -i x.npy -o $n; mv $n y.npy",
        "HOME=$PWD pumice-run '~/m.pt2' --input=~/x.npy --output=~/y.npy",
        "PUMICE_CHECK=True PUMICE_PRINT_PLANS=' OFF\r' pumice-run m.pt2 -i x.npy -o y.npy",
        "PUMICE_LIMITS='\"Float64 = off, threads=128\"' pumice-run m.pt2 -i x.npy -o y.npy",
        "HOME=$PWD PUMICE_CACHE_DIR='~/cache' pumice-run m.pt2 -i x.npy -o y.npy; [ -d cache ]",
    ],
)
def test_each_spelling_gives_the_result(command):
    shell(command)
    clean = io.BytesIO()
    np.save(clean, np.full(2, 2, "f4"))
    assert np.load("y.npy").tolist() == [2, 2]
    assert Path("y.npy").stat().st_size == len(clean.getvalue())


def test_outputs_to_one_stream_follow_what_it_holds_and_each_other():
    shell("cp x.npy all; pumice-run two.pt2 -i x.npy -o /dev/stdout - >> all")
    with Path("all").open("rb") as file:
        assert [np.load(file).tolist() for _ in range(3)] == [[1, 1], [2, 2], [3, 3]]


@pytest.mark.parametrize(
    "second", ["./y.npy", "$PWD/y.npy", "sub/../y.npy", "link", "here/y.npy", "./two.pt2"]
)
def test_two_spellings_of_one_file(second):
    shell("mkdir sub; ln -s y.npy link; ln -s . here")
    assert_fails(f"pumice-run two.pt2 -i x.npy -o y.npy {second}", "it would overwrite")
    assert not Path("y.npy").exists()


def test_standard_output_that_is_redirected_to_another_output():
    assert_fails("pumice-run two.pt2 -i x.npy -o y.npy - > y.npy", "it would overwrite")


def test_a_named_pipe_stays_open_between_two_outputs():
    shell(
        "mkfifo pipe; cat pipe > all & timeout 60 pumice-run two.pt2 -i x.npy -o pipe ./pipe; wait"
    )
    assert Path("all").stat().st_size == 2 * Path("x.npy").stat().st_size


def test_a_model_that_is_left_out_is_not_taken_from_a_list():
    assert_fails("pumice-run -i x.npy -o y.npy z.npy", "name a model")


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_file_that_is_replaced_keeps_its_mode(mode):
    for name in ("y.npy", "out.pt2"):
        Path(name).touch()
        Path(name).chmod(mode)
    shell("pumice-run m.pt2 -i x.npy -o y.npy")
    assert pumice_command(["convert", "plain.pt2", "out.pt2"]) == 0
    for status in (Path("y.npy").stat(), Path("out.pt2").stat()):
        assert status.st_size > 0 and status.st_mode & 0o777 == mode


@needs_linux
@pytest.mark.parametrize(
    "command",
    [
        "pumice-run m.pt2 --describe > /dev/full",
        "pumice-run --devices > /dev/full",
        "pumice-run two.pt2 -i x.npy -o y.npy - >&-",
        "pumice-run --help > /dev/full",
        "pumice-run m.pt2 -i x.npy -o y.npy --plan > /dev/full",
        "pumice-run m.pt2 -i x.npy -o - > /dev/full",
        "pumice-run two.pt2 -i x.npy -o y.npy /dev/full",
    ],
)
def test_a_failed_write_fails_the_command_and_changes_no_file(command):
    assert_fails(command, "cannot be written")
    assert not Path("y.npy").exists()


@needs_linux
def test_an_array_too_large_for_memory_is_not_called_cut_short():
    with Path("x.npy").open("wb") as file:
        npy.write_array_header_1_0(
            file, {"descr": "<f4", "fortran_order": False, "shape": (2**29,)}
        )
        file.truncate(file.tell() + 2**31)
    assert_fails("ulimit -v 1000000; pumice-run m.pt2 -i x.npy -o y.npy", "x.npy: it is too large")


def test_control_characters_in_a_model_do_not_reach_the_terminal():
    name = json.dumps("é\x1b[2J\x9b\nb").encode()
    edited(Path("m.pt2"), "pumice.json", lambda old: old.replace(b'"output"', name))
    edited(Path("m.pt2"), "model.json", lambda old: old.replace(b'"add"', rb'"\u001b]0;add\u0007"'))
    shown = r"é\x1b[2J\xc2\x9b\x0ab"
    assert shown in shell("pumice-run m.pt2 --describe").stdout
    assert_fails("pumice-run m.pt2 -i x.npy -o y.npy z.npy", shown)
    assert r"\x1b]0;add\x07" in shell("pumice-run m.pt2 -i x.npy --plan").stdout
    edited(Path("m.pt2"), "model.json", lambda old: old.replace(b"add.Tensor", rb"\u001b[1m"))
    assert_fails("pumice-run m.pt2 --describe", r"aten.\x1b[1m")


def test_convert_takes_pipes():
    shell("cat plain.pt2 | pumice convert - - | pumice-run - -i x.npy -o y.npy")
    assert np.load("y.npy").tolist() == [2, 2]


def test_python_takes_a_home_folder_and_leaves_a_device_in_place(monkeypatch):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    assert pumice_command(["convert", "~/plain.pt2", "~/converted.pt2"]) == 0
    pumice.export(Function(lambda x: x + 1), (torch.ones(2),), "~/exported.pt2")
    assert Path("converted.pt2").exists() and Path("exported.pt2").exists()
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    pumice.export(Function(lambda x: x + 1), (torch.ones(2),), "pipe")
    assert Path("pipe").is_fifo() and os.read(reader, 2) == b"PK"
    os.close(reader)
