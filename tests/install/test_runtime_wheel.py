"""pumice_runtime's wheel, in a venv that has never had PyTorch."""

import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from test_install import SERVED

from support.process import output_of, run
from tools.dev.environment import conda_client, provide

ROOT = Path(__file__).parents[2]
PROGRAM = ROOT / "tests/python/support/without_torch.py"


def dev(*words):
    return subprocess.check_output([ROOT / "dev", *words], text=True, cwd=ROOT / "tests/python")


@pytest.fixture(scope="module")
def wheel():
    return Path(dev("wheel", "--runtime").strip())


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    dev("exec", "python", "-m", "support.deployed", folder := tmp_path_factory.mktemp("models"))
    return folder


def test_it_serves_every_python_and_shares_no_file_with_pumice(wheel):
    assert "-py3-none-" in wheel.name
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
    assert "pumice_runtime/py.typed" in names
    assert [name for name in names if not name.startswith("pumice_runtime")] == []


@pytest.mark.parametrize("is_oldest", [False, True])
def test_it_detects_and_generates_with_numpy_alone(wheel, models, tmp_path, is_oldest):
    if is_oldest and not conda_client():
        pytest.skip("Python 3.6 comes from conda-forge")
    prefix = provide("oldest-python", ["python=3.6"], [], []) if is_oldest else Path(sys.prefix)
    run(prefix / "bin/python", "-m", "venv", "venv", cwd=tmp_path)
    run("venv/bin/pip", "install", "pip>=20.3", cwd=tmp_path)  # the first to know manylinux_2_28
    run("venv/bin/pip", "install", wheel, cwd=tmp_path)
    listed = output_of("venv/bin/pip", "freeze", cwd=tmp_path).splitlines()
    assert [line[:6] for line in listed] == ["numpy=", "pumice"]
    assert output_of("venv/bin/python", "-I", PROGRAM, models, cwd=tmp_path) == "as PyTorch\n"
    described = output_of(
        "venv/bin/pumice-run", "--describe", models / "detector.pt2", cwd=tmp_path
    )
    assert "boxes" in described


@pytest.mark.parametrize(
    "first, last", [("pumice", "pumice-runtime"), ("pumice-runtime", "pumice")]
)
def test_pumice_run_beside_pumice(wheel, tmp_path, first, last):
    """pip removes a script with either of its owners, so the manual says how to restore it."""

    def pip(*words):
        run(sys.executable, "-m", "pip", "--python", "venv", *words, cwd=tmp_path)

    def describe():
        archive = ROOT / "tests/archives/set2_state/model.pt2"
        return output_of("venv/bin/pumice-run", "--describe", archive, cwd=tmp_path)

    wheels = {"pumice-runtime": wheel, "pumice": dev("wheel", "--torch", *SERVED).strip()}
    run(sys.executable, "-m", "venv", "--without-pip", "venv", cwd=tmp_path)
    pip("install", "--no-deps", "--no-compile", "numpy")
    for name in (first, last):
        pip("install", "--no-deps", wheels[name])
        assert "positions" in describe()
    pip("uninstall", "--yes", last)
    pip("install", "--force-reinstall", "--no-deps", wheels[first])
    assert "positions" in describe()
