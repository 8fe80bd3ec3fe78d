"""How long a first step waits for its kernels, with no cache of Pumice's or of the driver's."""

import sys
from pathlib import Path

import pytest

from support.process import run

NO_DRIVER_CACHE = {"__GL_SHADER_DISK_CACHE": "0", "MESA_SHADER_CACHE_DISABLE": "true"}


@pytest.mark.parametrize("model", ["unet", "resnet"])
def test_first_step(model, tmp_path, request):
    if not request.config.getoption("--full-size"):
        pytest.skip("it needs --full-size, and a GPU")
    command = (sys.executable, Path(__file__).with_name("first_step.py"), model)
    (cold, first), (warm, second) = (
        map(float, run(*command, PUMICE_CACHE_DIR=str(tmp_path), **NO_DRIVER_CACHE).stdout.split())
        for _ in range(2)
    )
    print(f"{model}: {cold:.2f} s with an empty cache, and {warm:.2f} s with a full one")
    assert warm < cold and first == pytest.approx(second, rel=1e-3)
