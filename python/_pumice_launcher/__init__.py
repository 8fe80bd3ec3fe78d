"""Entry points that must be able to run without importing `pumice`, which registers the device."""

import os
import warnings


def autoload() -> None:
    """Called by `import torch`. Registering makes Vulkan the accelerator, so it is opt-in."""
    if os.environ.get("PUMICE_AUTOLOAD") == "1":
        import pumice  # noqa: F401


def main() -> int:
    # That warning is for programs that also train on CUDA.
    warnings.filterwarnings("ignore", "importing pumice makes Vulkan")
    from pumice._cli import main as run

    return run()
