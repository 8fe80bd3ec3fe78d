"""Builds the runtime for aarch64 Linux, and tests it under qemu on Debian's lavapipe for Arm."""

from __future__ import annotations

import tempfile
from pathlib import Path

from tools.dev.debian import private_apt
from tools.dev.environment import HOME, locked, run_quietly, say
from tools.dev.systems.cross import cross_build, parse, require, run_tests
from tools.dev.vendors.mesa import BACKPORTS, RELEASE

TARGET = "aarch64-linux-gnu"
PACKAGES = ["mesa-vulkan-drivers", "libvulkan1", "zlib1g-dev"]


def _download(scratch: Path) -> None:
    suites = [("deb", RELEASE), ("deb", BACKPORTS)]
    apt = private_apt(scratch / "arm64", suites, "arm64")
    wanted = ["--download-only", "--no-install-recommends", "--target-release", BACKPORTS]
    run_quietly([*apt, "install", *wanted, *PACKAGES])
    # Debian 13's is static, and is the one that this lavapipe has been seen to run on.
    apt = private_apt(scratch / "host", suites[:1])
    run_quietly([*apt, "download", "qemu-user"], folder=scratch / "host/archives")
    (ready := scratch / "ready").mkdir()
    for name in ("arm64", "host"):
        for package in scratch.glob(f"{name}/archives/*.deb"):
            run_quietly(["dpkg-deb", "--extract", package, ready / name])
    (ready / "arm64/lib").symlink_to("usr/lib")
    for manifest in ready.glob("arm64/usr/share/vulkan/*/*.json"):
        if not manifest.name.startswith("lvp_"):
            manifest.unlink()
    # The compiler has a C library of its own, and must not see this newer one.
    for part in ("include/z*.h", f"lib/{TARGET}/libz.a"):
        for file in ready.glob(f"arm64/usr/{part}"):
            (folder := ready / "zlib" / part.partition("/")[0]).mkdir(parents=True, exist_ok=True)
            file.rename(folder / file.name)


def _provide_system() -> Path:
    """A folder with arm64's libraries in arm64/, qemu in host/, and zlib/ to build against."""
    folder = HOME / "aarch64"
    with locked(folder), tempfile.TemporaryDirectory(dir=HOME) as scratch:
        if not folder.exists():
            say(f"unpacking qemu and arm64's lavapipe in {folder} (once)")
            _download(Path(scratch))
            Path(scratch, "ready").rename(folder)
    return folder


def aarch64(words: list[str]) -> None:
    builds_only, arguments = parse("aarch64", words)
    require([f"{TARGET}-g++"], f"g++-{TARGET}")
    system = _provide_system()
    options = {
        "CMAKE_SYSTEM_NAME": "Linux",
        "CMAKE_SYSTEM_PROCESSOR": "aarch64",
        "CMAKE_C_COMPILER": f"{TARGET}-gcc",
        "CMAKE_CXX_COMPILER": f"{TARGET}-g++",
    }
    made = cross_build("aarch64", system / "zlib", options)
    say(f"the library and pumice-run are in {made.site / 'pumice'}")
    if builds_only:
        return
    qemu: list[str | Path] = [system / "host/usr/bin/qemu-aarch64", "-L", system / "arm64"]
    driver = next(system.glob("arm64/usr/share/vulkan/icd.d/*.json"))
    qemu += ["-cpu", "neoverse-n1", "-E", f"VK_ADD_DRIVER_FILES={driver}"]
    programs = [made.site / "pumice/pumice-run", *made.folder.glob("bin/*_*")]
    run_tests("aarch64", {path.name: [*qemu, path] for path in programs}, arguments)
