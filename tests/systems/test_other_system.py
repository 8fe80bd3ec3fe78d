"""Another system's pumice-run, which `./dev windows` or `./dev aarch64` puts on the PATH."""

import io
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import pumice
from support.detector import OUTPUTS, detector_cases, export_detector
from support.graphs import Function, run_exported
from support.process import run

SYSTEM = os.environ["PUMICE_TEST_SYSTEM"]
NAME = "größe 模型 🌋"
# As float32, these hold the bytes that a stream of text would change, or end at.
X = np.frombuffer(b"\r\n\x1a\x40\n\n\0\x40", np.float32)
FILES = ["m.pt2", "-i", "x.npy", "-o", "y.npy"]

on_windows = pytest.mark.skipif(SYSTEM != "Windows", reason="these are Windows' ways")


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    pumice.export(Function(lambda x: x * 4), (torch.ones(2),), folder / "m.pt2")
    np.save(folder / "x.npy", X)
    return folder


@pytest.fixture(autouse=True)
def folder(originals, tmp_path, monkeypatch):
    shutil.copytree(originals, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    yield tmp_path
    assert not list(tmp_path.rglob(".pumice*"))


def assert_result(file):
    np.testing.assert_array_equal(np.load(file), X * 4)


def test_a_detector_gives_pytorchs_results(folder):
    export_detector(path := folder / "detector.pt2")
    for image, expected in detector_cases():
        found = dict(zip(OUTPUTS, run_exported(path, [image], len(OUTPUTS)), strict=True))
        torch.testing.assert_close(found, expected, rtol=0, atol=1e-3)


def test_any_name_will_do_for_the_model_the_files_and_the_cache(folder):
    (inner := folder / NAME).mkdir()
    model, x, y = (inner / f"{NAME}{suffix}" for suffix in (".pt2", " x.npy", " y.npy"))
    shutil.move("m.pt2", model)
    shutil.move("x.npy", x)
    y.write_text("an older result")
    run("pumice-run", model, "-i", x, "-o", y, PUMICE_CACHE_DIR=f"{NAME}/{NAME}")
    assert_result(y)
    assert list((inner / NAME).glob("*.pumice"))


@pytest.mark.parametrize("place", [0, 2, 4])
def test_an_error_names_the_file(place):
    words = [*FILES[:place], f"{NAME}/{FILES[place]}", *FILES[place + 1 :]]
    done = run("pumice-run", *words, check=False)
    assert done.returncode == 1 and words[place] in done.stderr, done.stderr


@pytest.mark.parametrize("output", ["m.pt2", "./m.pt2", "."])
def test_an_output_replaces_neither_the_model_nor_a_folder(output, folder, originals):
    done = run("pumice-run", *FILES[:-1], output, check=False)
    assert done.returncode == 1 and ("overwrite" in done.stderr or "a folder" in done.stderr)
    assert (folder / "m.pt2").read_bytes() == (originals / "m.pt2").read_bytes()


@pytest.mark.parametrize("piped", ["m.pt2", "x.npy"])
def test_the_standard_streams_carry_any_bytes(piped, folder):
    words = ["-" if word in (piped, "y.npy") else word for word in FILES]
    given = (folder / piped).read_bytes()
    done = subprocess.run(["pumice-run", *words], input=given, capture_output=True, timeout=600)
    assert done.returncode == 0, done.stderr
    assert_result(io.BytesIO(done.stdout))


def test_processes_share_a_cache(folder):
    def compute(output):
        run("pumice-run", *FILES[:-1], output, PUMICE_CACHE_DIR="cache")
        assert_result(output)

    def entries():
        return {file.name: file.stat().st_ino for file in (folder / "cache").iterdir()}

    with ThreadPoolExecutor() as pool:
        list(pool.map(compute, ["first.npy", "second.npy"]))
    written = entries()
    assert written and all(name.endswith(".pumice") for name in written)
    # A load marks its entry as used, and a store would make a new file.
    for name in written:
        os.utime(folder / "cache" / name, (0, 0))
    compute("third.npy")
    assert entries() == written
    assert any((folder / "cache" / name).stat().st_mtime > 0 for name in written)


@on_windows
def test_paths_as_windows_writes_them(folder):
    drive = "Z:" + str(folder).replace("/", "\\")
    run("pumice-run", rf"{drive}\M.PT2", "-i", r".\x.npy", "-o", rf"{drive}\y.npy")
    assert_result("y.npy")
    run("pumice-run", *FILES[:-1], "NUL")
    assert sorted(file.name for file in folder.iterdir()) == ["m.pt2", "x.npy", "y.npy"]
    done = run("pumice-run", *FILES[:-1], "M.PT2", check=False)
    assert "overwrite" in done.stderr


@on_windows
def test_a_missing_driver_is_named():
    done = run("pumice-run", "--devices", check=False, VK_DRIVER_FILES="missing")
    assert done.returncode == 1 and "Install your GPU's driver from AMD" in done.stderr
