"""Choosing the adapter for the installed PyTorch, and what a wheel says that it serves."""

from pathlib import Path

import pytest
import torch
from packaging.requirements import Requirement

import pumice
from pumice._adapter import folder_in
from support.process import run_python
from tools.packaging import torch_pin, torch_releases


@pytest.fixture
def package(tmp_path):
    for version in ("2.11", "2.9", "2.16"):
        (tmp_path / f"torch-{version}").mkdir()
    return tmp_path


@pytest.mark.parametrize(
    ("installed", "chosen"),
    [("2.11.0", "2.11"), ("2.16.1+cpu", "2.16"), ("2.16.0a0+git1f2e3d4", "2.16")],
)
def test_the_adapter_is_that_of_the_minor_version(package, monkeypatch, installed, chosen):
    monkeypatch.setattr(torch, "__version__", installed)
    assert folder_in(package) == package / f"torch-{chosen}"


@pytest.mark.parametrize("installed", ["2.1.0", "2.12.0", "3.11.0"])
def test_another_pytorch_is_told_what_is_served(package, monkeypatch, installed):
    monkeypatch.setattr(torch, "__version__", installed)
    wanted = f"PyTorch 2.9, 2.11, 2.16, but PyTorch {installed} .*torch==2.16.* --no-cache-dir"
    with pytest.raises(ImportError, match=wanted):
        folder_in(package)


def test_sources_that_were_never_built_say_so(tmp_path):
    with pytest.raises(ImportError, match="nothing built"):
        folder_in(tmp_path)


def test_the_extension_comes_from_the_chosen_folder():
    assert Path(pumice._C.__file__).parent == folder_in(Path(pumice.__file__).parent)


def test_another_pytorch_loads_no_adapter_and_still_works():
    code = """
        torch.__version__ = "2.99.0"
        try:
            import pumice
        except ImportError as error:
            print(error)
        assert torch._C._get_privateuse1_backend_name() == "privateuseone"
        assert torch.ones(2, requires_grad=True).sum().item() == 2
    """
    assert "PyTorch 2.99.0 is installed" in run_python(code, imports="import torch").stdout


@pytest.mark.parametrize("built_for", [["2.13.0"], ["2.16.0", "2.11.0"], torch_releases.VERSIONS])
def test_a_wheel_accepts_the_versions_that_it_serves_and_no_others(
    tmp_path, monkeypatch, built_for
):
    for version in built_for:
        (tmp_path / version).mkdir()
        (tmp_path / version / "version.py").write_text(f"__version__ = '{version}+cpu'")
    monkeypatch.setenv("PUMICE_TORCH_DIR", ";".join(str(tmp_path / each) for each in built_for))
    wanted = Requirement(torch_pin.dynamic_metadata({}, {})["dependencies"][0]).specifier
    for minor in range(8, 30):
        for version in (f"2.{minor}.0", f"2.{minor}.1+cpu"):
            assert (version in wanted) == (f"2.{minor}.0" in built_for), version


def test_a_build_from_source_pins_the_installed_pytorch(monkeypatch):
    monkeypatch.delenv("PUMICE_TORCH_DIR", raising=False)
    minor = ".".join(torch.__version__.split(".")[:2])
    assert f"torch=={minor}.*" in torch_pin.dynamic_metadata({}, {})["dependencies"]
