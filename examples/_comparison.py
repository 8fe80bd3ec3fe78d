"""What the examples share: loading a trained model, and holding the device against the CPU."""

from __future__ import annotations

import sys
import warnings
from pathlib import Path
from typing import Any

import torch
from PIL import Image, ImageOps

import pumice


def announce_device() -> None:
    try:
        device = torch.get_device_module("vulkan").get_device_properties()
    except RuntimeError as error:
        sys.exit(str(error))
    warnings.filterwarnings("ignore", message=".*a software device")  # said on the next line
    print(f"Device: {device.name} ({device.kind})")


def load(kind: Any, name: str, **options: Any) -> Any:
    """A model or processor of Transformers, from the hub or a folder."""
    try:
        return kind.from_pretrained(name, **options)
    except OSError as error:
        sys.exit(f"cannot load {name}: {error}")


def read_photograph(path: Path, output: Path) -> Image.Image:
    if path.resolve() == output.resolve():
        sys.exit(f"{output} is the photograph itself; choose another --output")
    try:
        return ImageOps.exif_transpose(Image.open(path)).convert("RGB")
    except OSError as error:
        sys.exit(f"cannot read {path} as an image: {error.strerror or error}")


def write_picture(picture: Image.Image, path: Path, subject: str) -> None:
    try:
        picture.save(path, format="PNG")
    except OSError as error:
        sys.exit(f"cannot write {path}: {error.strerror or error}")
    print(f"Wrote {subject} to {path}")


def compare(subject: str, on_device: torch.Tensor, on_cpu: torch.Tensor, allowed: float) -> None:
    """Reports the largest difference, and exits with an error if it is more than `allowed`."""
    same_shape = on_device.shape == on_cpu.shape
    difference = (on_device.cpu() - on_cpu).abs().max().item() if same_shape else torch.inf
    print(f"Largest difference from the CPU's {subject}: {difference:.1e}")
    print(f"Operators that fell back to the CPU: {sum(pumice.fallbacks().values())}")
    if not difference <= allowed:
        sys.exit("The device disagrees with the CPU; `pumice doctor` may say why.")
