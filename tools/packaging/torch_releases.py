"""The PyTorchs that a release of Pumice serves.

`torch_releases.py FOLDER` unpacks them there, and prints the value for PUMICE_TORCH_DIR.
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

# The first of each minor version; its later patches keep its C++ interface.
VERSIONS = ["2.11.0", "2.12.0", "2.13.0", "2.14.0", "2.15.0", "2.16.0"]
PARTS = "include/ version.py lib/libtorch_cpu. lib/libc10. lib/torch_cpu.lib lib/c10.lib"


def unpack(python: Path, version: str, folder: Path, *options: str) -> None:
    """The headers and CPU libraries of PyPI's wheel, which is enough to build against."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        download = ["download", "--quiet", "--no-deps", "--dest", scratch, f"torch=={version}"]
        subprocess.run([python, "-m", "pip", *download, *options], stdout=sys.stderr, check=True)
        wanted = tuple(f"torch/{name}" for name in PARTS.split())
        with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
            wheel.extractall(scratch, [n for n in wheel.namelist() if n.startswith(wanted)])
        Path(scratch, "torch").rename(folder)


def main(parent: Path) -> None:
    folders = [parent / version for version in VERSIONS]
    for folder in folders:
        unpack(Path(sys.executable), folder.name, folder)
    print(";".join(folder.as_posix() for folder in folders))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
