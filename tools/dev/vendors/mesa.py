"""Sets up Mesa's hardware drivers, and drm-shim's stand-ins for their kernel drivers.

They come from Debian 13's backports, and nothing is installed on the system. Each library is
relinked to find the others beside it, and to load under Debian 12's C library, so any program can
use them, and so can its subprocesses.
"""

from __future__ import annotations

import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.dev.debian import is_debian, private_apt
from tools.dev.environment import HOME, locked, run_quietly, say

RELEASE = "trixie"
BACKPORTS = f"{RELEASE}-backports"
PACKAGES = ["mesa-vulkan-drivers", "mesa-drm-shim"]
PYTHON_TOOLS = ["mako", "patchelf"]

# Each Vulkan driver, and the kernel driver that it talks to.
SHIMS = {"radeon": "amdgpu", "intel": "intel", "freedreno": "freedreno", "asahi": "asahi"}

BRIDGE = "libglibc_bridge.so"
BRIDGED = {"libc.so.6", "libm.so.6"}
FROM_THE_SYSTEM = {*BRIDGED, "libgcc_s.so.1", "ld-linux-x86-64.so.2"}

# Debian leaves out Intel's shim. Mesa's own build would compile ten times as much as this.
INTEL_GENERATORS = [
    ("gen_wa_helpers.py", "mesa_defs.json", "intel_wa.h", "intel_wa.c"),
    ("intel_device_info_gen_h.py", "intel_device_info_gen.h"),
    ("intel_device_info_serialize_gen_c.py", "intel_device_info_serialize_gen.c"),
]
INTEL_SOURCES = """
    drm-shim/*.c intel/tools/intel_noop_drm_shim.c intel/dev/intel_device_info.c
    intel/dev/intel_device_info_serialize_gen.c
    intel/dev/intel_hwconfig.c intel/dev/intel_kmd.c intel/dev/intel_wa.c intel/dev/i915/*.c
    intel/dev/xe/*.c c11/impl/threads_posix.c util/anon_file.c util/futex.c util/hash_table.c
    util/log.c util/os_file.c util/os_misc.c util/parson.c util/ralloc.c util/set.c
    util/simple_mtx.c util/u_call_once.c util/u_debug.c util/u_printf.c util/u_process.c util/vma.c
""".split()  # noqa: SIM905
INTEL_DEFINES = """
    NDEBUG MESA_DEBUG=0 _GNU_SOURCE _FILE_OFFSET_BITS=64 ALLOW_KCMP USE_GCC_ATOMIC_BUILTINS
    HAVE_DIRENT_D_TYPE HAVE_ENDIAN_H HAVE_FUNC_ATTRIBUTE_PACKED HAVE_FUNC_ATTRIBUTE_VISIBILITY
    HAVE_LIBDRM HAVE_LINUX_FUTEX_H HAVE_MEMFD_CREATE HAVE_PROGRAM_INVOCATION_NAME HAVE_PTHREAD
    HAVE_SECURE_GETENV HAVE_STRUCT_TIMESPEC HAVE_SYSCONF HAVE_UINT128 HAVE___BUILTIN_FFS
    HAVE___BUILTIN_FFSLL
""".split()  # noqa: SIM905


def shim_name(driver: str) -> str:
    return f"lib{SHIMS[driver]}_noop_drm_shim.so"


def _download(scratch: Path) -> None:
    """Unpacks the packages, with all that they depend on, in root/, and Mesa's source in mesa/."""
    apt = private_apt(scratch, [("deb", RELEASE), ("deb", BACKPORTS), ("deb-src", BACKPORTS)])
    (scratch / "mesa").mkdir()
    wanted = ["--download-only", "--no-install-recommends", "--target-release", BACKPORTS]
    run_quietly([*apt, "install", *wanted, *PACKAGES])
    run_quietly([*apt, "download", "libdrm-dev"], folder=scratch / "archives")
    run_quietly([*apt, "source", *wanted, "mesa"], folder=scratch)
    for package in scratch.glob("archives/*.deb"):
        run_quietly(["dpkg-deb", "--extract", package, scratch / "root"])
    parts = ["include", "src/c11", "src/compiler", "src/drm-shim", "src/intel", "src/util"]
    archive = next(scratch.glob("mesa_*.orig.tar.?z"))
    only = ["--strip-components=1", "--wildcards", "--no-wildcards-match-slash"]
    run_quietly(["tar", "xf", archive, *only, *(f"*/{p}" for p in parts)], folder=scratch / "mesa")


def _build_intel_shim(python: Path, scratch: Path, libraries: Path) -> None:
    source, headers = scratch / "mesa/src", scratch / "root/usr/include"
    variables = {**os.environ, "PYTHONPATH": str(scratch / "tools")}
    for generator in INTEL_GENERATORS:
        run_quietly([python, *generator], variables, source / "intel/dev")
    folders = [source, source / "intel", source / "intel/dev", scratch / "mesa/include"]
    options = ["-w", "-fPIC", "-fvisibility=hidden", "-ffunction-sections", "-fdata-sections"]
    options += [f"-I{folder}" for folder in (*folders, headers, headers / "libdrm")]
    options += [f"-D{name}" for name in INTEL_DEFINES]
    files = [file for pattern in INTEL_SOURCES for file in source.glob(pattern)]
    objects = [file.with_suffix(".o") for file in files]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda c, o: run_quietly(["cc", *options, "-c", c, "-o", o]), files, objects))
    linking = ["-shared", "-Wl,--gc-sections,--no-undefined", "-lm"]
    shim = libraries / shim_name("intel")
    run_quietly(["cc", *objects, libraries / "libdrm.so.2", *linking, "-o", shim])


def _relink(patchelf: Path, names: Iterable[str], libraries: Path, folder: Path) -> set[str]:
    """Copies libraries, and those that they need. Returns the versions of glibc that they name."""
    versions: set[str] = set()
    waiting = list(names)
    while waiting:
        library = folder / waiting.pop()
        if library.name in FROM_THE_SYSTEM or library.exists():
            continue
        shutil.copy(libraries / library.name, library)
        headers = subprocess.check_output(["objdump", "--private-headers", library], text=True)
        waiting += re.findall(r"NEEDED +(\S+)", headers)
        versions.update(re.findall(r"\bGLIBC_\S+", headers))
        bridging = [word for name in BRIDGED for word in ("--replace-needed", name, BRIDGE)]
        run_quietly([patchelf, *bridging, library])
        run_quietly([patchelf, "--set-rpath", "$ORIGIN", library])
    return versions


def _build_bridge(versions: set[str], scratch: Path, folder: Path) -> None:
    """It claims every version, and the system's C library, which it loads, supplies the rest."""
    script = scratch / "versions.map"
    empty = "".join(f"{version} {{}};\n" for version in sorted(versions - {"GLIBC_2.38"}))
    script.write_text(f"{empty}GLIBC_2.38 {{ global: __isoc23_*; fmod; fmodf; local: *; }};\n")
    options = ["-std=c11", "-fno-builtin", "-fPIC", "-shared", f"-Wl,--version-script={script}"]
    source = Path(__file__).with_name("glibc_bridge.c")
    run_quietly(["cc", *options, source, "-lm", "-o", folder / BRIDGE])


def _set_up(python: Path, scratch: Path, folder: Path) -> None:
    if not is_debian() or platform.machine() != "x86_64":
        sys.exit("dev: vendor needs Debian 12 or later on x86-64, for which a container will do")
    _download(scratch)
    run_quietly([python, "-m", "pip", "install", "--target", scratch / "tools", *PYTHON_TOOLS])
    libraries = scratch / "root/usr/lib/x86_64-linux-gnu"
    _build_intel_shim(python, scratch, libraries)
    folder.mkdir()
    drivers = {driver: f"libvulkan_{driver}.so" for driver in SHIMS}
    names = [*drivers.values(), *map(shim_name, SHIMS)]
    versions = _relink(scratch / "tools/bin/patchelf", names, libraries, folder)
    _build_bridge(versions, scratch, folder)
    for driver, library in drivers.items():
        manifest = json.loads(next(scratch.glob(f"root/**/icd.d/{driver}_icd*.json")).read_text())
        manifest["ICD"]["library_path"] = f"./{library}"
        (folder / f"{driver}.json").write_text(json.dumps(manifest))


def provide_mesa(prefix: Path) -> Path:
    """The folder of the libraries, and of a manifest for each driver."""
    folder = HOME / "vendors/mesa"
    with locked(folder):
        if not folder.exists():
            say(f"setting up Mesa's drivers in {folder} (once)")
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                _set_up(prefix / "bin/python", Path(scratch), Path(scratch, "ready"))
                Path(scratch, "ready").rename(folder)
    return folder
