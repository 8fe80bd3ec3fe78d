"""Entry points that must be able to run without importing `pumice`, which registers the device."""

import os
import sys
import warnings
from pathlib import Path

from pumice_launch._exec import become
from pumice_launch._process import is_launched

# A native program, which a wheel keeps beside its library.
RUNNER = Path(__file__).parents[1] / "pumice" / f"pumice-run{'.exe' * (sys.platform == 'win32')}"


def autoload() -> None:
    """Called by `import torch`. Registering makes Vulkan the accelerator, so it is opt-in."""
    typed = os.environ.get("PUMICE_AUTOLOAD", "").strip().strip("'\"").lower()
    if is_launched() or typed in ("1", "true", "yes", "on"):
        import pumice  # noqa: F401
    elif typed not in ("", "0", "false", "no", "off"):
        warnings.warn(f"PUMICE_AUTOLOAD must be 0 or 1, not '{typed}'; it is ignored", stacklevel=1)


def run() -> None:
    become([str(RUNNER), *sys.argv[1:]])


def main() -> int:
    # That warning is for programs that also train on CUDA.
    warnings.filterwarnings("ignore", "importing pumice makes Vulkan")
    from pumice._cli import main as run

    return run()
