"""Other people's programs, unedited, under `pumice launch`. `./dev applications` runs these."""

import os
from pathlib import Path

import pytest
import skimage
from PIL import Image

pytest.register_assert_rewrite("support")


def checkout(variable, of):
    @pytest.fixture(scope="session")
    def fixture():
        if not os.environ.get(variable):
            pytest.skip(f"{variable} does not name a checkout of {of}")
        return Path(os.environ[variable]).expanduser().resolve()

    return fixture


comfyui = checkout("PUMICE_TEST_COMFYUI", "ComfyUI")
comfyui_gguf = checkout("PUMICE_TEST_COMFYUI_GGUF", "ComfyUI-GGUF")
examples = checkout("PUMICE_TEST_EXAMPLES", "PyTorch's examples")
timm = checkout("PUMICE_TEST_TIMM", "timm")


@pytest.fixture
def photographs(tmp_path):
    """Two classes of two images each, under train and val."""
    for part in ("train", "val"):
        for number, name in enumerate(["astronaut", "chelsea", "coffee", "rocket"]):
            folder = tmp_path / "photographs" / part / "ab"[number % 2]
            folder.mkdir(parents=True, exist_ok=True)
            Image.fromarray(getattr(skimage.data, name)()).save(folder / f"{name}.png")
    return tmp_path / "photographs"


def pytest_addoption(parser):
    parser.addoption("--full-size", action="store_true", help="also time models of real sizes")
