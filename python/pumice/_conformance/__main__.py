"""Runs a family of checks on a device, with a line before and after each."""

from __future__ import annotations

import sys
import warnings

from pumice._conformance import PASSED, STARTED
from pumice._conformance.checks import FAMILIES

warnings.filterwarnings("ignore", message=".*a software device")
family, index = sys.argv[1:]
device = f"vulkan:{index}"
for check in FAMILIES[family]:
    for dtype in check.dtypes_on(device):
        name = f"{check.name} in {dtype}"
        print(name, STARTED, sep="\t", flush=True)
        print(
            name, " ".join(check.find_fault(dtype, device).split()) or PASSED, sep="\t", flush=True
        )
