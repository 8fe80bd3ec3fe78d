"""Both ways of installing, each into a new venv. `./dev installs` runs these, in half an hour."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from support.process import output_of, run

ROOT = Path(__file__).parents[2]
OLDEST_TORCH = "2.11.0"
DEMO_NEEDS = ["timm", "scikit-image"]


def install(folder, *requirements):
    if not (folder / "venv").exists():
        run(sys.executable, "-m", "venv", "venv", cwd=folder)
    run("venv/bin/pip", "install", *requirements, cwd=folder, timeout=3600)


def assert_works(folder):
    shutil.copytree(ROOT / "examples", folder / "examples")
    assert "self-test: passed" in output_of("venv/bin/pumice", "doctor", cwd=folder)
    run("venv/bin/python", "examples/classify.py", cwd=folder, PUMICE_FALLBACK="error")
    assert (folder / "activation.png").exists()
    export = "import torch, pumice; pumice.export(torch.nn.Linear(2, 3), (torch.ones(2),), 'a.pt2')"
    run("venv/bin/python", "-c", export, cwd=folder)
    assert "output" in output_of("venv/bin/pumice-run", "--describe", "a.pt2", cwd=folder)
    for_cuda = "import torch; assert (torch.ones(1).cuda() + 1).is_vulkan"
    assert "never" not in run("venv/bin/pumice", "launch", "-c", for_cuda, cwd=folder).stderr
    assert "never" in run("venv/bin/pumice", "launch", "-c", "pass", cwd=folder).stderr
    if sys.platform == "linux":
        (package,) = folder.glob("venv/lib/*/site-packages/pumice")
        for library in (*package.glob("*.so*"), package / "pumice-run"):
            section = output_of("readelf", "--dynamic", library, cwd=folder)
            assert "[/" not in section and ":/" not in section, section
            assert "[libglslang" not in section and "[libSPIRV" not in section, section


def test_the_wheel(tmp_path):
    made = subprocess.check_output([ROOT / "dev", "wheel", "--torch", OLDEST_TORCH], text=True)
    with zipfile.ZipFile(wheel := made.strip()) as archive:
        assert {"pumice/py.typed", "pumice/_C.pyi"} <= set(archive.namelist())
    install(tmp_path, wheel, *DEMO_NEEDS)
    assert f"Version: {OLDEST_TORCH}" in output_of("venv/bin/pip", "show", "torch", cwd=tmp_path)
    assert_works(tmp_path)

    install(tmp_path, "torch==2.12.0")
    message = run("venv/bin/python", "-c", "import pumice", cwd=tmp_path, check=False).stderr
    assert "was built for PyTorch 2.11, but PyTorch 2.12" in message
    shutil.rmtree(tmp_path / "venv")


def test_straight_from_git(tmp_path):
    """The venv is empty, so this builds against the newest PyTorch."""
    install(tmp_path, f"git+file://{ROOT}")
    install(tmp_path, *DEMO_NEEDS)
    assert_works(tmp_path)
    shutil.rmtree(tmp_path / "venv")
