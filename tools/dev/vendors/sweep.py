"""What the sweep of tests/vendors must show on every device."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from tools.dev.environment import ROOT
from tools.dev.vendors.devices import DEVICES
from tools.dev.vendors.report import Kernel

FOLDER = ROOT / "tests/vendors"
FAMILIES = sorted(file.stem for file in FOLDER.glob("sweep/families/[!_]*.py"))
DTYPES = ["float32", "float16", "bfloat16"]

# With fewer, a SIMD of AMD's has nothing to run while its waves wait for memory.
MIN_MAIN_WAVES = 4


class RareSpill(NamedTuple):
    kernel: str  # a regular expression, for its name
    devices: str
    reason: str


RARE_SPILLS: list[RareSpill] = []

WITH_MATRIX_UNITS = "navi31 gfx1201 dg2 bmg"

# Shaders that not every device runs, and those that do.
OPTIONAL_SHADERS = {
    "ops/attention/exponent_ranges.comp": "navi31",
    "ops/attention/flash_backward.comp": "navi21 navi31 gfx1201 m1 a750",  # the rest lack registers
    "ops/convolution/depthwise/strip_wgrad.comp": "navi21 navi31 gfx1201 tgl dg2 bmg m1 a750",
    "ops/core/matrix_units/fragment_layout.comp": "navi31 gfx1201",
    "ops/gemm/kernels/gemm_cooperative.comp": WITH_MATRIX_UNITS,
    "ops/gemm/kernels/gemm_skinny.comp": "",  # it needs NVIDIA's fragment layout
    "ops/gemm/scaling/find_row_scales.comp": "navi31",  # the rest have bfloat16 matrices, or none
}


def excuse_for(device: str, kernel: Kernel) -> str | None:
    for rare in RARE_SPILLS:
        if device in rare.devices.split() and re.fullmatch(rare.kernel, kernel.module.name):
            return rare.reason
    return None


def crowded_kernels(device: str, kernels: list[Kernel]) -> Iterator[str]:
    if DEVICES[device].driver != "radeon":
        return
    for kernel in kernels:
        if kernel.is_in_main_case and kernel.usage.waves < MIN_MAIN_WAVES:
            waves = f"{kernel.usage.waves} waves a SIMD, and needs {MIN_MAIN_WAVES}"
            yield f"{kernel.title} has {waves} ({kernel.case})"


def missed_shaders(device: str, families: list[str], kernels: list[Kernel]) -> Iterator[str]:
    """A sweep of every family also answers for folders that have none."""
    reached = {kernel.module.shader for kernel in kernels}
    for file in sorted(ROOT.glob("src/**/*.comp")):
        shader = str(file.relative_to(ROOT / "src"))
        is_swept = shader.split("/")[1] in families or set(families) == set(FAMILIES)
        is_due = device in OPTIONAL_SHADERS.get(shader, device).split()
        if is_swept and is_due and shader not in reached:
            yield f"no case of the sweep runs {shader}"
