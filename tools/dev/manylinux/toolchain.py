"""A toolchain for manylinux_2_28 that needs no container: conda-forge's GCC 14, on glibc 2.28.

Strings and exceptions pass between Pumice and PyTorch, so both must use the system's libstdc++.
As in manylinux's own image, libraries are linked against an old one, and only what that lacks is
linked statically.
"""

from __future__ import annotations

import json
import os
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

from tools.dev.environment import conda_client, locked, provide, run_quietly

TAG = "manylinux_2_28_x86_64"
TRIPLE = "x86_64-conda-linux-gnu"
# Wheels hold code of these, and so their licences.
LINKED = ["glslang", "spirv-tools", "vulkan-memory-allocator", "nlohmann_json", "cli11", "pybind11"]
PACKAGES = [
    *LINKED,
    "glslang=16",
    "libvulkan-headers",
    "zlib",
    "gxx_impl_linux-64=14",
    "sysroot_linux-64=2.28",
    "python=3.12",
    "pip",
    "ccache",
    "cmake",
    "ninja",
    "patchelf",
]
PYTHON_PACKAGES = ["auditwheel", "lief", "scikit-build-core"]
# It has exactly the versions of symbols that the tag allows.
OLD_LIBSTDCXX = "libstdcxx-ng=7.5"
# The members of libstdc++.a that may be linked. A second copy of these shares nothing with the
# system's, as one of the locales, the error categories or the exceptions in flight would have to.
STATELESS = """
    condition_variable eh_ptr floating_from_chars floating_to_chars fs_dir fs_ops fs_path
    functexcept futex snprintf_lite sstream-inst string-inst wstring-inst
""".split()  # noqa: SIM905
# Its name has cmake/BundleCompiler.cmake put it in the wheel.
GLSLANG_SUPPLIER = "libglslang-nonshared.so"
HERE = Path(__file__).parent


def is_available() -> bool:
    return sys.platform == "linux" and platform.machine() == "x86_64" and bool(conda_client())


def tool(prefix: Path, name: str) -> Path:
    return prefix / f"bin/{TRIPLE}-{name}"


def old_libstdcxx() -> Path:
    return provide("manylinux-runtime", [OLD_LIBSTDCXX], [], []) / "lib/libstdc++.so.6"


def _compilers_file(prefix: Path, name: str) -> str:
    query: list[str | Path] = [tool(prefix, "g++"), f"-print-file-name={name}"]
    return subprocess.check_output(query, text=True).strip()


def _linker_flags(prefix: Path, folder: Path) -> list[str]:
    # conda's own specs would add an rpath into the environment.
    specs = _compilers_file(prefix, "builtin.specs")
    return [f"-specs={specs}", f"-L{folder}", "-Wl,--exclude-libs,ALL"]


def _write_libstdcxx(prefix: Path, folder: Path) -> None:
    archiver, archive = tool(prefix, "ar"), _compilers_file(prefix, "libstdc++.a")
    listed = subprocess.check_output([archiver, "t", archive], text=True).split()
    # libtool numbers the members of one name, of which each C++ standard may have its own.
    members = [name for name in listed if re.sub(r"^lt\d+-|\.o$", "", name) in STATELESS]
    run_quietly([archiver, "x", archive, *members], folder=folder)
    run_quietly([tool(prefix, "g++"), "-O2", "-fPIC", "-c", HERE / "nonshared.cpp"], folder=folder)
    run_quietly([archiver, "rcs", "nonshared.a", "nonshared.o", *members], folder=folder)
    # The members call the shared library in their turn.
    script = f'GROUP("{old_libstdcxx()}" "{folder}/nonshared.a")\n'
    (folder / "libstdc++.so").write_text(script)


def _symbols(prefix: Path, library: Path, kind: str) -> set[str]:
    """Those of libstdc++, as name@version."""
    command: list[str | Path] = [tool(prefix, "nm"), "--dynamic", f"--{kind}-only", library]
    listing = subprocess.check_output(command, text=True).replace("@@", "@")
    return set(re.findall(r"\S+@(?:GLIBCXX|CXXABI)_\S+", listing))


def _relink_glslang(prefix: Path, folder: Path) -> None:
    """conda-forge's build is shared, and calls a few of the newer functions."""
    patterns = ("libglslang*.so", "libSPIRV-Tools.so", "libSPIRV-Tools-opt.so")
    libraries = [path.resolve() for each in patterns for path in (prefix / "lib").glob(each)]
    old = _symbols(prefix, old_libstdcxx(), "defined")
    newer = {library: _symbols(prefix, library, "undefined") - old for library in libraries}
    names = {symbol.partition("@")[0] for symbols in newer.values() for symbol in symbols}
    if not names:
        return
    (folder / "exports").write_text(f"{{ global: {'; '.join(names)}; local: *; }};")
    options = [*_linker_flags(prefix, folder)[:-1], *(f"-Wl,--undefined={name}" for name in names)]
    options += [f"-Wl,--no-undefined,--version-script=exports,-soname={GLSLANG_SUPPLIER}"]
    supplier = prefix / "lib" / GLSLANG_SUPPLIER
    run_quietly([tool(prefix, "g++"), "-shared", "-s", *options, "-o", supplier], folder=folder)
    for library, symbols in newer.items():
        if symbols:
            relink: list[str | Path] = [prefix / "bin/python", HERE / "relink.py"]
            run_quietly([*relink, library, GLSLANG_SUPPLIER, *symbols])


def _gather_licenses(prefix: Path, folder: Path) -> None:
    for file in prefix.glob("conda-meta/*.json"):
        if (record := json.loads(file.read_text()))["name"] in LINKED:
            texts = Path(record["extracted_package_dir"], "info/licenses")
            shutil.copytree(texts, folder / "licenses" / record["name"])


def _write_cmake_file(prefix: Path, folder: Path) -> None:
    flags = " ".join(_linker_flags(prefix, folder))
    settings = {
        "CMAKE_CXX_COMPILER": tool(prefix, "g++"),
        "CMAKE_EXE_LINKER_FLAGS_INIT": f"{flags} -Wl,--allow-shlib-undefined",
        "CMAKE_MODULE_LINKER_FLAGS_INIT": flags,
        # Or a symbol that is in neither half of libstdc++ would be missed until it is loaded.
        "CMAKE_SHARED_LINKER_FLAGS_INIT": f"{flags} -Wl,--no-undefined",
        "CMAKE_PREFIX_PATH": prefix,
        "CMAKE_IGNORE_PREFIX_PATH": "/;/usr;/usr/local",
    }
    lines = (f'set({name} "{value}")\n' for name, value in settings.items())
    (folder / "toolchain.cmake").write_text("".join(lines))


def provide_toolchain() -> tuple[Path, Path]:
    """Its environment, and its toolchain file for CMake."""
    prefix = provide("manylinux", PACKAGES, [], PYTHON_PACKAGES)
    folder = prefix / "pumice"
    stamp = folder / "recipe.txt"
    recipe = Path(__file__).read_text() + (HERE / "nonshared.cpp").read_text()
    with locked(folder):
        if not stamp.exists() or stamp.read_text() != recipe:
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            _write_libstdcxx(prefix, folder)
            _relink_glslang(prefix, folder)
            _gather_licenses(prefix, folder)
            _write_cmake_file(prefix, folder)
            stamp.write_text(recipe)
    return prefix, folder / "toolchain.cmake"


def variables() -> dict[str, str]:
    """Those that make pip build with it."""
    prefix, cmake_file = provide_toolchain()
    return {
        "PATH": f"{prefix / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "CMAKE_TOOLCHAIN_FILE": str(cmake_file),
        "CMAKE_CXX_COMPILER_LAUNCHER": "ccache",
    }
