"""Holds every C++ file to the layers of docs/architecture.md, through any chain of includes."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ENGINE = {"src/graph", "src/ops", "src/gpu", "src/system", "src/text", "src/zip", "include/pumice"}
# What each folder may reach. Beyond these there is only the standard library.
ALLOWED = {
    "include/pumice": {"include/pumice"},
    "src/text": {"src/text"},
    "src/zip": {"src/zip", "include/pumice"},
    "src/system": {"src/system", "the system"},
    "src/gpu": {"src/gpu", "src/system", "src/text", "include/pumice", "Vulkan", "glslang"},
    "src/ops": {"src/ops", "src/gpu", "src/system", "include/pumice"},
    "src/graph": ENGINE | {"JSON"},
    "src/api": ENGINE | {"src/api"},
    "src/aten": ENGINE | {"src/aten", "PyTorch"},
    "src/python": ENGINE | {"src/python", "src/aten", "Python"},
    "src/cli": {"src/cli", "src/system", "src/text", "src/zip", "include/pumice"}
    | {"CLI11", "JSON", "zlib"},
    "src/executorch": {"include/pumice", "ExecuTorch"},
}
LIBRARIES = {
    "Vulkan": ("vulkan/", "vk_mem_alloc.h"),
    "glslang": ("glslang/",),
    "PyTorch": ("ATen/", "c10/", "torch/"),
    "JSON": ("nlohmann/",),
    "CLI11": ("CLI/",),
    "zlib": ("zlib.h",),
    "ExecuTorch": ("executorch/",),
    "Python": ("pybind11/", "Python.h"),
    "the system": ("dlfcn.h", "fcntl.h", "io.h", "pthread.h", "sys/", "unistd.h", "windows.h"),
}
INCLUDE = re.compile(r'^\s*#\s*include\s*[<"]([^>"]+)[>"]', re.MULTILINE)


def _reached(root: Path, file: Path, seen: set[Path]) -> Iterator[tuple[str, str]]:
    """Each layer or library that `file` includes, with the chain of includes that leads there."""
    for name in INCLUDE.findall(file.read_text()):
        for library, prefixes in LIBRARIES.items():
            if name.startswith(prefixes):
                yield library, name
        for folder in (root / "src", root / "include", file.parent):
            header = (folder / name).resolve()
            if header.is_file() and header not in seen:
                seen.add(header)
                yield "/".join(header.relative_to(root).parts[:2]), name
                for layer, chain in _reached(root, header, seen):
                    yield layer, f"{name} > {chain}"


def violations(root: Path) -> Iterator[str]:
    for file in sorted([*root.glob("src/**/*"), *root.glob("include/**/*")]):
        if file.suffix not in (".cpp", ".h", ".comp", ".glsl"):
            continue
        path = file.relative_to(root)
        layer = "/".join(path.parts[:2])
        for reached, chain in _reached(root, file, set()):
            if reached not in ALLOWED.get(layer, ()):
                yield f"{path}: {layer} may not include {reached} ({chain})"


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path(__file__).resolve().parents[1])) or 0)
