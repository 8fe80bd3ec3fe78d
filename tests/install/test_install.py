"""Each way of installing, into new venvs. `./dev installs` runs these."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from support.process import output_of, run
from tools.dev.build import ccache_variables, unpacked_torch
from tools.dev.environment import main_prefix, torch_prefix
from tools.dev.manylinux import toolchain
from tools.packaging.torch_releases import VERSIONS

ROOT = Path(__file__).parents[2]
SERVED = [VERSIONS[0], VERSIONS[-1]]
DEMO_NEEDS = ["timm", "scikit-image"]
ALL_REDUCE = """
import torch, pumice, torch.distributed as dist
dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
dist.all_reduce(x := torch.ones(2, device="vulkan"))
assert x.tolist() == [1, 1]
dist.destroy_process_group()
"""

needs_manylinux = pytest.mark.skipif(
    not toolchain.is_available(), reason="it needs x86-64 Linux and a conda client"
)


@pytest.fixture(scope="module")
def wheel():
    command = [ROOT / "dev", "wheel", "--torch", *SERVED]
    return Path(subprocess.check_output(command, text=True).strip())


@pytest.fixture
def folder(tmp_path):
    run(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    yield tmp_path
    shutil.rmtree(tmp_path / "venv")


def site_of(venv):
    return next(venv.glob("lib/*/site-packages"))


def install(folder, *arguments, **variables):
    run("venv/bin/pip", "install", *arguments, cwd=folder, timeout=3600, **variables)


def add_torch(folder, version):
    """PyPI's, with the demo's packages. They are gigabytes, so they are installed only once."""
    shutil.rmtree(site := site_of(folder / "venv"))
    installed = site_of(torch_prefix(main_prefix(), version))
    is_one_disk = installed.stat().st_dev == folder.stat().st_dev
    shutil.copytree(installed, site, copy_function=os.link if is_one_disk else shutil.copy)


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
    # The build leaves the collectives out if it takes PyTorch to have none.
    run("venv/bin/python", "-c", ALL_REDUCE, cwd=folder)
    if sys.platform == "linux":
        package = site_of(folder / "venv") / "pumice"
        for library in (*package.rglob("*.so*"), package / "pumice-run"):
            section = output_of("readelf", "--dynamic", library, cwd=folder)
            assert "[/" not in section and ":/" not in section, section
            assert "[libglslang" not in section and "[libSPIRV" not in section, section


@pytest.mark.parametrize("version", SERVED)
def test_one_wheel_beside_each_pytorch(wheel, folder, version):
    add_torch(folder, version)
    install(folder, wheel, *DEMO_NEEDS)
    assert f"Version: {version}" in output_of("venv/bin/pip", "show", "torch", cwd=folder)
    assert_works(folder)
    # An exception and its message cross from the adapter through libtorch.
    fault = "import torch, pumice; torch.ones(2, device='vulkan:99')"
    assert "vulkan:99" in run("venv/bin/python", "-c", fault, cwd=folder, check=False).stderr


def test_beside_a_pytorch_that_it_does_not_serve(wheel, tmp_path):
    """This environment's."""
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", tmp_path, wheel)
    run(sys.executable, "-c", "import torch; torch.ones(1)", PYTHONPATH=str(tmp_path))
    served = ", ".join(version.rpartition(".")[0] for version in SERVED)
    for command in (["-c", "import pumice"], [tmp_path / "bin/pumice", "doctor"]):
        done = run(sys.executable, *command, check=False, PYTHONPATH=str(tmp_path))
        assert done.returncode == 1
        assert f"was built for PyTorch {served}, but PyTorch" in done.stderr


@needs_manylinux
def test_the_wheel_is_manylinux_and_whole(wheel, tmp_path):
    assert wheel.name.endswith(f"-{toolchain.TAG}.whl")
    # It fails unless every library that is not PyTorch's meets the tag.
    repair = ["auditwheel", "repair", "--plat", toolchain.TAG, "--wheel-dir", tmp_path, wheel]
    run(*repair, "--exclude=libtorch_cpu.so", "--exclude=libc10.so", **toolchain.variables())
    names = zipfile.ZipFile(wheel).namelist()
    assert {"pumice/py.typed", "pumice/_C.pyi"} <= set(names)
    assert [name for name in names if name.endswith("/libpumice.so")] == ["pumice/libpumice.so"]
    assert not [name for name in names if ".libs/" in name]
    for library in toolchain.LINKED:
        assert any(f".dist-info/licenses/{library}/LICENSE" in name for name in names), library


@needs_manylinux
def test_the_program_runs_on_the_oldest_c_and_cpp_libraries(wheel, tmp_path):
    zipfile.ZipFile(wheel).extractall(tmp_path)
    prefix, _ = toolchain.provide_toolchain()
    glibc = prefix / toolchain.TRIPLE / "sysroot/lib64"
    folders = ":".join(map(str, [glibc, toolchain.old_libstdcxx().parent, prefix / "lib"]))
    program = [glibc / "ld-2.28.so", "--library-path", folders, tmp_path / "pumice/pumice-run"]
    archive = ROOT / "tests/archives/set2_state/model.pt2"
    assert "output" in output_of(*program, "--describe", archive, LD_BIND_NOW="1")
    done = run(*program, "--describe", tmp_path / "absent.pt2", check=False)
    assert done.returncode == 1 and "absent.pt2" in done.stderr


@needs_manylinux
def test_from_git(wheel, folder):
    """With the wheel's compiler and PyTorch, so that its objects serve."""
    add_torch(folder, SERVED[-1])
    variables = {**toolchain.variables(), **ccache_variables(folder), "TMPDIR": str(folder)}
    variables["PUMICE_TORCH_DIR"] = str(unpacked_torch(main_prefix(), SERVED[-1]))
    install(folder, f"git+file://{ROOT}", "-Cbuild-dir=build", **variables)
    assert_works(folder)


@pytest.mark.skipif(not os.environ.get("PUMICE_TEST_BARE_INSTALL"), reason="it is a whole build")
def test_from_git_with_nothing_set_up(folder):
    """The venv is empty, so this builds against the newest PyTorch."""
    install(folder, f"git+file://{ROOT}")
    install(folder, *DEMO_NEEDS)
    assert_works(folder)
