"""Entry points that must be able to run without importing `pumice`, which registers the device."""

import os


def autoload() -> None:
    """Called by `import torch`. Registering makes Vulkan the accelerator, so it is opt-in."""
    if os.environ.get("PUMICE_AUTOLOAD") == "1":
        import pumice  # noqa: F401


def main() -> int:
    from pumice._cli import main as run

    return run()
