"""libpumice as another project meets it: installed, and found by find_package."""

import sys
from pathlib import Path

import pytest
import torch

import pumice
from support.process import output_of

ROOT = Path(__file__).parents[3]
BUILD = Path(pumice.__file__).parents[2]


@pytest.mark.skipif(not (BUILD / "CMakeCache.txt").exists(), reason="it needs the build's folder")
def test_the_example_builds_against_the_installed_package(tmp_path):
    prefix, folder = tmp_path / "prefix", tmp_path / "build"
    output_of("cmake", "--install", BUILD, "--prefix", prefix)
    # conda's libraries need its C++ runtime, which may be newer than the compiler's.
    runtime = f"-DCMAKE_EXE_LINKER_FLAGS=-L{sys.prefix}/lib -Wl,-rpath,{sys.prefix}/lib"
    example = ROOT / "examples/libpumice"
    output_of("cmake", "-S", example, "-B", folder, f"-DCMAKE_PREFIX_PATH={prefix}", runtime)
    output_of("cmake", "--build", folder)

    model = torch.nn.Linear(5, 4)
    pumice.export(model, (torch.ones(1, 5),), tmp_path / "model.pt2")
    printed = [*map(float, output_of(folder / "run_model", tmp_path / "model.pt2").split())]
    assert printed == pytest.approx(model(torch.ones(5)).tolist(), abs=1e-5)
    assert "output" in output_of(prefix / "bin/pumice-run", "--describe", tmp_path / "model.pt2")
    if sys.platform == "linux":
        libraries = [
            line.split()[0] for line in output_of("ldd", folder / "run_model").splitlines()
        ]
        assert "libpumice.so" in libraries
        assert not [
            name for name in libraries if name.startswith(("libtorch", "libc10", "libpython"))
        ]
