"""List the Vulkan devices, and run a short self-test on each."""

from __future__ import annotations

import argparse
import warnings
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F

from pumice import _C, __version__

# Each takes an image batch and a bank of filters.
SELF_TESTS: dict[str, Callable[[torch.Tensor, torch.Tensor], torch.Tensor]] = {
    "transfer": lambda x, w: x,
    "elementwise": lambda x, w: (x * x).exp().log(),
    "reduction": lambda x, w: x.sum(1),
    "matmul": lambda x, w: x.flatten(0, 2) @ x.flatten(0, 2).T,
    "convolution": lambda x, w: F.conv2d(x, w, padding=1),
    "pooling": lambda x, w: F.max_pool2d(x, 3, 2, 1),
    "upsampling": lambda x, w: F.interpolate(x, scale_factor=2, mode="bilinear"),
}
ERROR_BOUNDS = {torch.float32: 1e-5, torch.float16: 2e-3, torch.bfloat16: 2e-2}


def add_options(parser: argparse.ArgumentParser) -> None:
    """There are none."""


def _describe(device: dict[str, Any]) -> list[str]:
    lines = [f"{device['kind']} device; Vulkan {device['vulkan_version']}; {device['driver']}"]
    if device["unusable_because"]:
        return [*lines, f"unusable: {device['unusable_because']}"]
    if device["kind"] == "software":
        lines.append("it runs on the processor: right for testing, but slow")
    tiers = ", ".join(f"{dtype} {tier}" for dtype, tier in device["matrix_tiers"].items())
    return [
        *lines,
        f"{device['total_memory'] / 2**30:.1f} GiB; subgroups of {device['warp_size']}; "
        f"float64 {'on the device' if device['float64'] else 'through the CPU'}",
        f"matrix tiers: {tiers}",
    ]


def _self_test(device: str) -> list[str]:
    """What went wrong, if anything."""
    generator = torch.Generator().manual_seed(0)
    inputs = [torch.rand(shape, generator=generator) for shape in ((2, 16, 32, 40), (8, 16, 3, 3))]
    failures: list[str] = []
    for dtype, bound in ERROR_BOUNDS.items():
        rounded = [x.to(dtype) for x in inputs]
        for name, test in SELF_TESTS.items():
            expected = test(*(x.float() for x in rounded))
            try:
                actual = test(*(x.to(device) for x in rounded)).cpu().float()
            except RuntimeError as error:
                return [*failures, f"{name} in {dtype}: {error}"]
            if not (difference := (actual - expected).norm() / expected.norm()) <= bound:
                failures.append(f"{name} in {dtype}: off by {difference:.2g}")
    return failures


def run(options: argparse.Namespace) -> int:
    warnings.filterwarnings("ignore", message=".*a software device")
    print(f"Pumice {__version__}, PyTorch {torch.__version__}")
    is_healthy = _C.device_count() > 0
    for index, device in enumerate(_C.devices()):
        is_usable = index < _C.device_count()
        print(f"\n{f'vulkan:{index}' if is_usable else 'not used'}  {device['name']}")
        for line in _describe(device):
            print(f"  {line}", flush=True)
        if is_usable:
            failures = _self_test(f"vulkan:{index}")
            print("  self-test:", "\n    ".join(["FAILED", *failures]) if failures else "passed")
            is_healthy &= not failures
    if _C.problem():
        print(f"\n{_C.problem()}")
    return 0 if is_healthy else 1
